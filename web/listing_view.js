// The listings beside the editor, linked to it line by line.
import { byId, duration, field, fill, make, onRest, plural, showTooltip } from './dom.js';
import { cursorLine, editor, goToLine } from './editor.js';
import { compareRows, splitControl } from './listing.js';
import { occupancy } from './occupancy.js';
import { Rows } from './rows.js';
import { explainControl, explainMnemonic } from './sass_help.js';
import { recall, remember } from './storage.js';
import { highlight } from './syntax.js';

/** @typedef {import('./listing.js').Row} Row */
/**
 * @typedef {object} Listing
 * @property {Row[]} rows
 * @property {{sm: number, registers: number, shared: number, stack: number}} [resources]
 * @property {number[]} [spills] Stores and loads.
 * @property {number} [seconds]
 * @property {{threads: number, shared: number}} [launch]
 */

/* A version that lasted less than this was only a moment of typing, and is not worth comparing with. */
const SETTLED_MILLISECONDS = 1200;
const WIDE_PIXELS = 860;

/** @param {string[]} words */
function controlChips(words) {
  const chips = words
    .filter((word) => /^(wait=|write=|read=|yield)/.test(word))
    .map((word) => make('span', word.split('=')[0], word.replace('=', ' ')));
  const stall = words.find((word) => word.startsWith('stall='));
  return make('span', 'control', ...chips, stall && make('span', 'stall', stall.replace('=', ' ')));
}

/**
 * @param {number} count
 * @param {string} noun
 */
const figure = (count, noun) =>
  make('span', '', make('b', '', count.toLocaleString('en')), ` ${noun}${count === 1 ? '' : 's'}`);

/** @param {Listing} listing */
function figuresOf({ rows, resources, spills, seconds, launch }) {
  const filled = resources && launch && occupancy(resources, launch);
  const title = filled
    ? `${filled.warps} of ${filled.most} warps on each multiprocessor, limited by ${filled.limit}`
    : '';
  const spilled =
    spills && spills[0] + spills[1] > 0 && `spills: ${plural(spills[0], 'store')}, ${plural(spills[1], 'load')}`;
  return [
    figure(
      rows.reduce((count, row) => count + Number(row.isInstruction), 0),
      'instruction',
    ),
    resources && figure(resources.registers, 'register'),
    spills && make('span', spilled ? 'warning' : '', spilled || 'no spills'),
    resources && resources.stack > 0 && make('span', '', `${plural(resources.stack, 'byte')} of stack`),
    filled && make('span', { title }, make('b', '', `${Math.round(filled.share * 100)}%`), ' occupancy'),
    seconds !== undefined && make('span', { title: 'Time to compile' }, `in ${duration(seconds)}`),
  ];
}

class Pane {
  /**
   * @param {string} name
   * @param {'ptx' | 'sass'} language
   */
  constructor(name, language) {
    this.name = name;
    this.language = language;
    /** @type {Listing | null} */
    this.listing = null;
    /** @type {Row[] | null} */
    this.previous = null;
    /** @type {Row[]} */
    this.shown = [];
    this.arrival = 0;
    this.currentNumber = 0;
    this.message = make('p', 'empty');
    this.figures = make('div', 'figures');
    this.rows = new Rows();
    this.element = make(
      'div',
      { className: 'listing', id: `listing-${name}`, hidden: true },
      this.message,
      this.figures,
      this.rows.element,
    );
    onRest(this.rows.element, (event) => this.explain(event));
    byId('listings').append(this.element);
  }

  /** @param {MouseEvent} event */
  explain(event) {
    const element = /** @type {HTMLElement | null} */ (/** @type {Element} */ (event.target).closest('.row'));
    const row = element && this.shown[Number(element.dataset.index)];
    if (!row || !row.isInstruction || this.language !== 'sass') return;
    const { instruction, control } = splitControl(row.text);
    const [mnemonic] = instruction.replace(/^\s*(@\S+\s+)?/, '').split(' ');
    const details = control.map(explainControl).map((text) => text && make('span', 'muted', text));
    showTooltip(event, instruction.trim(), [explainMnemonic(mnemonic), ...details]);
  }

  /** @param {number} index */
  makeRow(index) {
    const row = this.shown[index];
    const { instruction, control } =
      this.language === 'sass' ? splitControl(row.text) : { instruction: row.text, control: [] };
    const isCurrent = this.currentNumber > 0 && row.number === this.currentNumber;
    const style = isCurrent ? 'current' : row.change || (row.line === cursorLine() ? 'linked' : '');
    const element = make(
      'div',
      { className: `row ${style}`, onmousedown: () => goToLine(row.line) },
      make('span', 'source-line', row.change === 'removed' ? '−' : `${row.change ? '+ ' : ''}${row.line || ''}`),
      make('span', 'instruction', ...highlight(instruction.replace(/^ {4}/, '  '), this.language)),
      controlChips(control),
    );
    element.dataset.index = String(index);
    return element;
  }

  draw() {
    if (this.element.hidden || !this.listing) return;
    const { rows } = this.listing;
    this.element.classList.toggle('sass', this.language === 'sass');
    const compares = field('changes').checked && this.name !== 'stepped';
    this.shown = compares && this.previous ? compareRows(this.previous, rows) : rows;
    const count = (/** @type {string} */ change) => this.shown.filter((row) => row.change === change).length;
    fill(this.figures, [
      shownPanes().length > 1 && make('b', 'good', this.name),
      ...figuresOf(this.listing),
      compares &&
        make('span', '', make('b', 'good', `+${count('added')}`), ' ', make('b', 'bad', `−${count('removed')}`)),
    ]);
    this.rows.show(this.shown.length, (index) => this.makeRow(index), this.linkedRows());
  }

  /** Those of the editor's line, or the one that the debugger stands at. */
  linkedRows() {
    const line = cursorLine();
    /** @type {number[]} */
    const linked = [];
    this.shown.forEach(
      (row, index) =>
        (this.currentNumber ? row.number === this.currentNumber : row.line === line) && linked.push(index),
    );
    return linked;
  }

  follow() {
    if (!this.element.hidden) this.rows.reveal(this.linkedRows());
  }

  /** @param {Listing} listing */
  show(listing) {
    const old = this.listing && this.listing.rows;
    const { rows } = listing;
    if (!old || old.length !== rows.length || old.some((row, index) => row.text !== rows[index].text)) {
      if (!this.previous || performance.now() - this.arrival > SETTLED_MILLISECONDS) this.previous = old;
      this.arrival = performance.now();
    }
    this.listing = listing;
    this.say('');
    this.draw();
  }

  /**
   * In place of the listing.
   * @param {string} message
   */
  say(message) {
    this.message.textContent = message;
    this.element.classList.remove('stale');
  }

  /**
   * The listing is not of the text as it stands.
   * @param {string} message For when there is none.
   */
  fade(message) {
    if (!this.listing) this.say(message);
    this.element.classList.add('stale');
  }

  /** @param {number} number The row that the debugger stands at, or 0. */
  standAt(number) {
    this.currentNumber = number;
    this.follow();
  }

  forget() {
    Object.assign(this, { listing: null, previous: null, shown: [] });
    this.rows.show(0, () => make('div'));
    this.figures.replaceChildren();
    this.say('');
  }
}

export const panes = {
  PTX: new Pane('PTX', 'ptx'),
  quick: new Pane('quick', 'sass'),
  ptxas: new Pane('ptxas', 'sass'),
  assembled: new Pane('assembled', 'sass'),
  stepped: new Pane('stepped', 'sass'),
};

/**
 * The panes of each tab.
 * @type {Record<string, Pane[]>}
 */
const TABS = {
  PTX: [panes.PTX],
  quick: [panes.quick],
  ptxas: [panes.ptxas],
  Both: [panes.quick, panes.ptxas],
  Assembled: [panes.assembled],
  Stepping: [panes.stepped],
};

let tabNames = ['quick'];
let followedLine = 0;

const shownPanes = () => Object.values(panes).filter((pane) => !pane.element.hidden);

/** @param {string} name */
function selectTab(name) {
  fill(
    byId('listing-tabs'),
    tabNames.map((tab) => {
      const onclick = () => {
        if (tab !== 'Stepping') remember('listing', tab);
        selectTab(tab);
      };
      const button = make('button', { onclick }, tab);
      button.setAttribute('role', 'tab');
      button.setAttribute('aria-selected', String(tab === name));
      return button;
    }),
  );
  for (const pane of Object.values(panes)) pane.element.hidden = !TABS[name].includes(pane);
  for (const pane of shownPanes()) pane.draw();
}

/**
 * @param {string[]} names
 * @param {string} [wanted] Else the user's last choice, if it is among them.
 */
export function offerTabs(
  names,
  wanted = recall('listing', byId('machine').clientWidth > WIDE_PIXELS ? 'Both' : 'quick'),
) {
  tabNames = names;
  selectTab(names.includes(wanted) ? wanted : names[names.length - 1]);
}

byId('changes').onchange = () => shownPanes().forEach((pane) => pane.draw());
editor.on('cursorActivity', () => {
  if (followedLine !== cursorLine()) shownPanes().forEach((pane) => pane.follow());
  followedLine = cursorLine();
});
