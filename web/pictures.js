// A buffer as a plot, or as an image.
import { rangeOf } from './elements.js';

/** @typedef {ArrayLike<number | bigint>} Values */

const PLOT_MARGINS = { left: 68, right: 18, top: 8, bottom: 26 };
/* From dark to light, so that the order survives any kind of colour vision. */
const RAMP = [
  [16, 18, 44],
  [48, 62, 134],
  [24, 138, 148],
  [112, 200, 112],
  [252, 240, 160],
];
const NOT_FINITE = [230, 50, 160];

/**
 * Round numbers that span a range.
 * @param {number} low
 * @param {number} high
 * @param {number} most
 */
function ticks(low, high, most) {
  const rough = (high - low) / Math.max(most, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * Number([1, 2, 5, 10].find((factor) => factor * power >= rough));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.min(Math.floor(high / step) - first + 1, 50) || 0 }, (_, i) => (first + i) * step);
}

/** @param {number} value */
const tickLabel = (value) =>
  value && (Math.abs(value) >= 1e7 || Math.abs(value) < 1e-4)
    ? value.toExponential(1)
    : String(Number(value.toPrecision(7)));

/**
 * Where many values share a column of pixels, the line passes through their least and greatest.
 * @param {CanvasRenderingContext2D} pen
 * @param {Values} values
 * @param {(index: number) => number} xOf
 * @param {(value: number) => number} yOf
 */
function traceValues(pen, values, xOf, yOf) {
  const together = Math.max(Math.floor(1 / (xOf(1) - xOf(0))), 1);
  pen.beginPath();
  for (let first = 0; first < values.length; first += together) {
    const group = Array.from({ length: Math.min(together, values.length - first) }, (_, i) => values[first + i]);
    const { low, high, others } = rangeOf(group);
    if (others === group.length) continue;
    pen.lineTo(xOf(first), yOf(low));
    pen.lineTo(xOf(first), yOf(high));
    if (values.length <= 128) pen.fillRect(xOf(first) - 2, yOf(low) - 2, 4, 4);
  }
  pen.stroke();
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Values} values
 */
export function drawPlot(canvas, values) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const { left, right, top, bottom } = PLOT_MARGINS;
  const style = getComputedStyle(canvas);
  const colour = (/** @type {string} */ name) => style.getPropertyValue(name);
  const range = rangeOf(values);
  const margin = (range.high - range.low) * 0.05 || Math.abs(range.low) * 0.1 || 1;
  const [low, high, last] = [range.low - margin, range.high + margin, Math.max(values.length - 1, 1)];
  const xOf = (/** @type {number} */ index) => left + (index / last) * (width - left - right);
  const yOf = (/** @type {number} */ value) => top + ((high - value) / (high - low)) * (height - top - bottom);

  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: `11px ${style.fontFamily}`, textBaseline: 'middle', textAlign: 'right' });
  for (const value of ticks(low, high, height / 40)) {
    pen.fillStyle = colour('--line');
    pen.fillRect(left, Math.round(yOf(value)), width - left - right, 1);
    pen.fillStyle = colour('--muted');
    pen.fillText(tickLabel(value), left - 8, yOf(value));
  }
  pen.textAlign = 'center';
  for (const index of ticks(0, last, width / 90).filter(Number.isInteger))
    pen.fillText(String(index), xOf(index), height - bottom / 2);
  Object.assign(pen, {
    strokeStyle: colour('--accent'),
    fillStyle: colour('--accent'),
    lineWidth: 1.5,
    lineJoin: 'round',
  });
  traceValues(pen, values, xOf, yOf);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Values} values
 * @param {number} width
 */
export function drawImage(canvas, values, width) {
  const MOST_ROWS = 16384;
  const { low, high } = rangeOf(values);
  const picture = new ImageData(width, Math.min(Math.max(Math.ceil(values.length / width), 1), MOST_ROWS));
  for (let i = 0; i < Math.min(values.length, width * MOST_ROWS); i++) {
    const position = ((Number(values[i]) - low) / (high - low || 1)) * (RAMP.length - 1);
    const stop = Math.min(Math.floor(position), RAMP.length - 2);
    for (let channel = 0; channel < 3; channel++) {
      const [from, to] = Number.isFinite(position) ? [RAMP[stop], RAMP[stop + 1]] : [NOT_FINITE, NOT_FINITE];
      picture.data[4 * i + channel] =
        from[channel] + (from === to ? 0 : (to[channel] - from[channel]) * (position - stop));
    }
    picture.data[4 * i + 3] = 255;
  }
  Object.assign(canvas, { width, height: picture.height });
  /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d')).putImageData(picture, 0, 0);
}
