// The window's own parts: icons, splitters, tabs, the theme, and which buttons are live.
import { byId, field, icon } from './dom.js';
import { recall, remember } from './storage.js';

const root = document.documentElement;
const activity = { running: false, debugging: false };

/** @param {string} selector */
export const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/** @param {Partial<typeof activity>} change */
export function showActivity(change) {
  Object.assign(activity, change);
  document.body.classList.toggle('debugging', activity.debugging);
  field('run').disabled = activity.running;
  field('stop').disabled = !activity.running && !activity.debugging;
}

/**
 * Shows a page, and hides those whose tabs stand beside its own.
 * @param {string} id
 */
export function showPage(id) {
  const [tab] = all(`[data-page="${id}"]`);
  for (const other of all('[data-page]').filter(({ parentElement }) => parentElement === tab.parentElement)) {
    other.setAttribute('aria-selected', String(other === tab));
    byId(String(other.dataset.page)).hidden = other !== tab;
  }
}

/** @param {HTMLElement} splitter It sizes the element before it. */
function startSplitter(splitter) {
  const property = String(splitter.dataset.size);
  const sized = /** @type {HTMLElement} */ (splitter.previousElementSibling);
  if (recall(property, '')) root.style.setProperty(property, recall(property, ''));
  splitter.onpointerdown = (event) => {
    event.preventDefault();
    splitter.setPointerCapture(event.pointerId);
  };
  splitter.onpointermove = ({ pointerId, clientX, clientY }) => {
    if (!splitter.hasPointerCapture(pointerId)) return;
    const share = splitter.classList.contains('across')
      ? clientX / innerWidth
      : (clientY - sized.offsetTop) / innerHeight;
    const size = `${(100 * Math.min(Math.max(share, 0.15), 0.82)).toFixed(2)}%`;
    root.style.setProperty(property, size);
    remember(property, size);
  };
}

/** @param {() => void} onThemeChange */
export function startLayout(onThemeChange) {
  root.dataset.theme = recall('theme', matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');
  byId('theme').onclick = () => {
    root.dataset.theme = root.dataset.theme === 'dark' ? 'light' : 'dark';
    remember('theme', root.dataset.theme);
    onThemeChange();
  };
  for (const button of all('[data-icon]')) button.prepend(icon(String(button.dataset.icon)));
  for (const tab of all('[data-page]')) tab.addEventListener('click', () => showPage(String(tab.dataset.page)));
  all('.splitter').forEach(startSplitter);
  showPage('output-page');
  showPage('lanes-page');
}
