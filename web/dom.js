// Building elements, and the few things that float over the page. Text always goes in as text, never as markup.

/** @typedef {Node | string | number | false | null | undefined} Child */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/**
 * An input or a select.
 * @param {string} id
 */
export const field = (id) => /** @type {HTMLInputElement} */ (byId(id));
/** @param {string} id */
export const dialog = (id) => /** @type {HTMLDialogElement} */ (byId(id));

/**
 * @param {Element} parent
 * @param {Child[]} children Those that are false, null or undefined are left out.
 */
export function fill(parent, children) {
  const present = children.filter((child) => child || child === 0);
  parent.replaceChildren(...present.map((child) => (child instanceof Node ? child : String(child))));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties A string is the class.
 * @param {Child[]} children
 */
export function make(tag, properties = '', ...children) {
  const element = document.createElement(tag);
  if (properties) Object.assign(element, typeof properties === 'string' ? { className: properties } : properties);
  if (children.length) fill(element, children);
  return element;
}

/**
 * Keeps the choice if it is still there, unless another is given.
 * @param {HTMLElement} element A select.
 * @param {string[][]} options Each is a value, and its label if that differs.
 * @param {string} [chosen]
 */
export function offer(element, options, chosen) {
  const select = /** @type {HTMLSelectElement} */ (element);
  const wanted = chosen === undefined ? select.value : chosen;
  fill(
    select,
    options.map(([value, label]) => make('option', { value }, label || value)),
  );
  if (options.some(([value]) => value === wanted)) select.value = wanted;
  return select;
}

/** @type {Record<string, string>} */
const ICONS = {
  folder: 'M2 4.5v8h12V5.5H8L6.5 3.5H2z',
  file: 'M4 2h5l3 3v9H4zM9 2v3h3',
  save: 'M8 2.5v7.5M5 7l3 3 3-3M3 13.5h10',
  run: 'M4.5 3v10l8.5-5z',
  stop: 'M4 4h8v8H4z',
  bug: 'M5 7a3 3 0 0 1 6 0v3.5a3 3 0 0 1-6 0zM6 4.5 5 2.5M10 4.5l1-2M2 8.5h3M11 8.5h3M2.5 13 5 11.5M13.5 13 11 11.5',
  resume: 'M3.5 3v10M6.5 3v10l7-5z',
  rewind: 'M12.5 3v10M9.5 3v10l-7-5z',
  into: 'M8 2v7.5M5 6.5l3 3 3-3M7.5 13.5h1',
  out: 'M8 10V2.5M5 5.5l3-3 3 3M7.5 13.5h1',
  over: 'M2.5 9a5.5 5.5 0 0 1 10.5-1.5M13.5 4v4h-4M7.5 12.5h1',
  back: 'M13.5 9A5.5 5.5 0 0 0 3 7.5M2.5 4v4h4M7.5 12.5h1',
  restart: 'M3.2 9.5A5 5 0 1 0 3.5 6M3 2.5V6h3.5',
  theme: 'M13.5 9.5A5.7 5.7 0 1 1 6.5 2.5a4.8 4.8 0 0 0 7 7z',
  help: 'M1.5 4h13v8.5h-13zM4.5 7h.100M8 7h.100M11.5 7h.100M5.5 10h5',
  copy: 'M6 6h7.5v7.5H6zM3.5 10.5h-1v-8h8v1',
  close: 'M4.5 4.5l7 7M11.5 4.5l-7 7',
};

/** @param {string} name */
export function icon(name) {
  const space = 'http://www.w3.org/2000/svg';
  const picture = document.createElementNS(space, 'svg');
  picture.setAttribute('viewBox', '0 0 16 16');
  picture.appendChild(document.createElementNS(space, 'path')).setAttribute('d', ICONS[name]);
  return picture;
}

/**
 * @param {string} label What it removes.
 * @param {() => void} onclick
 */
export const removeButton = (label, onclick) =>
  make('button', { className: 'quiet', title: label, onclick }, icon('close'));

/**
 * Shows a heading and paragraphs near the pointer.
 * @param {MouseEvent} event
 * @param {string} heading
 * @param {Child[]} paragraphs
 */
export function showTooltip(event, heading, paragraphs) {
  const tooltip = byId('tooltip');
  fill(tooltip, [make('code', '', heading), ...paragraphs.map((text) => text && make('p', '', text))]);
  tooltip.hidden = false;
  tooltip.style.left = '0';
  const fitsBelow = event.clientY + 18 + tooltip.offsetHeight < innerHeight;
  tooltip.style.top = `${fitsBelow ? event.clientY + 16 : event.clientY - tooltip.offsetHeight - 10}px`;
  tooltip.style.left = `${Math.max(4, Math.min(event.clientX, innerWidth - tooltip.offsetWidth - 8))}px`;
}

function hideTooltip() {
  byId('tooltip').hidden = true;
}

/**
 * Calls `show` once the pointer has rested on the element.
 * @param {HTMLElement} element
 * @param {(event: MouseEvent, isCurrent: () => boolean) => void} show
 */
export function onRest(element, show) {
  let timer = 0;
  const leave = () => {
    clearTimeout(timer);
    timer = 0;
    hideTooltip();
  };
  element.addEventListener('mousemove', (event) => {
    leave();
    const own = window.setTimeout(() => show(event, () => timer === own), 300);
    timer = own;
  });
  for (const name of ['mouseleave', 'mousedown', 'keydown', 'wheel'])
    element.addEventListener(name, leave, { passive: true });
}

/**
 * A strip under the toolbar. A newer message replaces an older one.
 * @param {string} topic
 * @param {string} message
 * @param {Record<string, () => void>} actions
 */
export function showBanner(topic, message, actions = {}) {
  const banner = byId('banner');
  const buttons = Object.entries(actions).map(([label, action]) => {
    const onclick = () => {
      hideBanner(topic);
      action();
    };
    return make('button', { onclick }, label);
  });
  fill(banner, [make('span', '', message), ...buttons, removeButton('Dismiss', () => hideBanner(topic))]);
  banner.dataset.topic = topic;
  banner.hidden = false;
}

/** @param {string} topic */
export function hideBanner(topic) {
  if (byId('banner').dataset.topic === topic) byId('banner').hidden = true;
}

/**
 * Asks for a line of text.
 * @param {string} question
 * @param {string} initial
 * @returns {Promise<string | null>} Null if it was cancelled.
 */
export function ask(question, initial) {
  const box = dialog('question');
  const input = field('question-input');
  byId('question-text').textContent = question;
  input.value = initial;
  box.returnValue = '';
  box.showModal();
  input.select();
  return new Promise((resolve) => {
    box.addEventListener('close', () => resolve(box.returnValue ? input.value.trim() : null), { once: true });
  });
}

/** @param {number} seconds */
export function duration(seconds) {
  const [unit, value] = seconds >= 1 ? ['s', seconds] : seconds >= 1e-3 ? ['ms', seconds * 1e3] : ['µs', seconds * 1e6];
  return `${value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0)} ${unit}`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const plural = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
