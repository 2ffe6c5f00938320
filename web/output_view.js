// A run's buffers, as a table, a plot or an image.
import { byId, field, fill, make, offer, plural } from './dom.js';
import { elementsOf, formatElement, rangeOf, sizeOf } from './elements.js';
import { extentOf, launch } from './launch.js';
import { drawImage, drawPlot } from './pictures.js';
import { Rows } from './rows.js';

/** @typedef {{name: string, type: string, size: number, bytes: Uint8Array}} Output `bytes` may be only the start. */

const VIEWS = ['Table', 'Plot', 'Image'];
const MOST_IMAGE_WIDTH = 16384;
const CHARACTER_PIXELS = 7.3;

const table = new Rows();
/** @type {Output[]} */
let outputs = [];
/** The user's choice for this document, or ''. */
let chosenView = '';

/** The threads across the launch, if it has rows of them; else 0. */
function launchWidth() {
  const [grid, block] = [extentOf(launch.grid), extentOf(launch.block)];
  return grid[1] * block[1] > 1 ? grid[0] * block[0] : 0;
}

/**
 * @param {ArrayLike<number | bigint>} values
 * @param {string} type
 */
function showTable(values, type) {
  const sample = Array.from(
    { length: Math.min(values.length, 512) },
    (_, i) => values[Math.floor((i * values.length) / Math.min(values.length, 512))],
  );
  const pixels = (/** @type {number} */ characters) => Math.ceil(characters * CHARACTER_PIXELS) + 24;
  const width = pixels(Math.max(4, ...sample.map((value) => formatElement(value, type).length)));
  const indexWidth = pixels(String(values.length).length);
  const columns =
    2 ** Math.min(Math.floor(Math.log2(Math.max((byId('output').clientWidth - indexWidth - 16) / width, 1))), 5);
  const cell = (/** @type {string} */ style, /** @type {number} */ size, /** @type {string} */ text) => {
    const element = make('span', style, text);
    element.style.minWidth = `${size}px`;
    return element;
  };
  fill(byId('output'), [table.element]);
  table.show(Math.ceil(values.length / columns), (row) => {
    const first = row * columns;
    const cells = Array.from({ length: Math.min(columns, values.length - first) }, (_, i) =>
      cell('cell', width, formatElement(values[first + i], type)),
    );
    return make('div', 'row', cell('cell index', indexWidth, String(first)), ...cells);
  });
}

export function drawOutput() {
  const output = outputs[Number(field('output-choice').value)];
  if (!output || !byId('output').clientWidth) return;
  const { type, size, bytes } = output;
  const values = elementsOf(bytes, type);
  const view = chosenView || (launchWidth() ? 'Image' : values.length > 256 ? 'Plot' : 'Table');
  const { low, high, others } = rangeOf(values);
  byId('output-summary').textContent = [
    `${(size / sizeOf(type)).toLocaleString('en')} × ${type}`,
    `from ${formatElement(low, type)} to ${formatElement(high, type)}`,
    others && `${others.toLocaleString('en')} not finite`,
    bytes.length < size && `only the first ${plural(values.length, 'element')} are shown`,
  ]
    .filter(Boolean)
    .join(', ');
  fill(
    byId('output-views'),
    VIEWS.map((name) => {
      const onclick = () => {
        chosenView = name;
        drawOutput();
      };
      const button = make('button', { onclick }, name);
      button.setAttribute('aria-pressed', String(name === view));
      return button;
    }),
  );
  byId('image-width-label').hidden = view !== 'Image';
  if (view === 'Table') {
    showTable(values, type);
    return;
  }
  const canvas = make('canvas', view.toLowerCase());
  const usualWidth = launchWidth() || Math.ceil(Math.sqrt(values.length)) || 1;
  field('image-width').placeholder = String(usualWidth);
  fill(byId('output'), [canvas]);
  if (view === 'Plot') drawPlot(canvas, values);
  else
    drawImage(
      canvas,
      values,
      Math.min(Math.max(Math.floor(Number(field('image-width').value)) || usualWidth, 1), MOST_IMAGE_WIDTH),
    );
}

/**
 * @param {Output[]} buffers
 * @param {HTMLElement} otherwise Shown if there are none.
 * @param {string} printed
 */
export function showOutputs(buffers, otherwise, printed) {
  outputs = buffers;
  offer(
    byId('output-choice'),
    outputs.map(({ name }, index) => [String(index), name]),
  );
  byId('output-bar').hidden = !outputs.length;
  byId('printed').textContent = printed;
  byId('printed').hidden = !printed;
  fill(byId('output'), [otherwise]);
  drawOutput();
}

const welcome = /** @type {HTMLElement} */ (byId('output').firstElementChild);

export function forgetOutputs() {
  chosenView = field('image-width').value = '';
  showOutputs([], welcome, '');
}

byId('output-choice').onchange = drawOutput;
byId('image-width').oninput = drawOutput;
new ResizeObserver(drawOutput).observe(byId('output'));
