// A long list of equal rows, of which only those in sight are elements.
import { fill, make } from './dom.js';

const ROW_HEIGHT = 19;
const MARGIN_ROWS = 8;
/* Browsers cannot lay out an element of much over 16 million pixels. */
const MOST_PIXELS = 8e6;

export class Rows {
  constructor() {
    this.count = 0;
    /** @type {(index: number) => HTMLElement} */
    this.makeRow = () => make('div');
    this.spacer = make('div');
    this.window = make('div');
    this.element = make('div', { className: 'rows', tabIndex: 0 }, this.spacer, this.window);
    this.element.addEventListener('scroll', () => this.draw(), { passive: true });
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /**
   * @param {number} count
   * @param {(index: number) => HTMLElement} makeRow
   * @param {number[]} wanted As for `reveal`.
   */
  show(count, makeRow, wanted = []) {
    this.count = count;
    this.makeRow = makeRow;
    this.spacer.style.height = `${Math.min(count * ROW_HEIGHT, MOST_PIXELS)}px`;
    this.window.replaceChildren();
    this.reveal(wanted);
  }

  /** Pixels of rows for each pixel scrolled. */
  get gearing() {
    const sight = this.element.clientHeight;
    return Math.max((this.count * ROW_HEIGHT - sight) / (MOST_PIXELS - sight), 1);
  }

  draw() {
    const { scrollTop, clientHeight } = this.element;
    const top = scrollTop * this.gearing;
    const first = Math.max(Math.floor(top / ROW_HEIGHT) - MARGIN_ROWS, 0);
    const end = clientHeight ? Math.min(Math.ceil((top + clientHeight) / ROW_HEIGHT) + MARGIN_ROWS, this.count) : 0;
    this.window.style.top = `${scrollTop - top + first * ROW_HEIGHT}px`;
    fill(
      this.window,
      Array.from({ length: Math.max(end - first, 0) }, (_, i) => this.makeRow(first + i)),
    );
  }

  /**
   * Scrolls only if none of these rows is in sight.
   * @param {number[]} indices
   */
  reveal(indices) {
    const { scrollTop, clientHeight } = this.element;
    const top = scrollTop * this.gearing;
    const inSight = indices.some(
      (index) => index * ROW_HEIGHT >= top && (index + 1) * ROW_HEIGHT <= top + clientHeight,
    );
    if (indices.length && !inSight)
      this.element.scrollTop = (indices[0] * ROW_HEIGHT - clientHeight / 3) / this.gearing;
    this.draw();
  }
}
