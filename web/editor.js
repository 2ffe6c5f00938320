// The editor, and the marks that other parts put in it. Lines here count from 1, as they do everywhere but CodeMirror.
import { byId, make } from './dom.js';
import './syntax.js';

/** @type {CodeMirror.Editor} */
export const editor = CodeMirror(byId('editor'), {
  theme: 'studio',
  lineNumbers: true,
  gutters: ['breakpoints', 'CodeMirror-linenumbers', 'heat'],
  indentUnit: 4,
  cursorScrollMargin: 40,
  matchBrackets: true,
  extraKeys: {
    'Ctrl-/': 'toggleComment',
    'Cmd-/': 'toggleComment',
    Tab: () => editor.execCommand(editor.somethingSelected() ? 'indentMore' : 'insertSoftTab'),
    'Shift-Tab': 'indentLess',
    Esc: () => editor.getInputField().blur(),
  },
});
editor.getInputField().setAttribute('aria-label', 'Source');
new ResizeObserver(() => editor.refresh()).observe(byId('editor'));

/** A set of marks that come and go together. */
export class Marks {
  constructor() {
    /** @type {(() => void)[]} */
    this.removers = [];
  }

  /**
   * Removes them all, and lets `add` put in the next.
   * @param {() => void} add
   */
  replace(add = () => {}) {
    editor.operation(() => {
      this.removers.splice(0).forEach((remove) => remove());
      add();
    });
  }

  /**
   * @param {number} line
   * @param {string} name A class for its background.
   */
  shade(line, name) {
    const handle = editor.getLineHandle(line - 1);
    if (!handle) return;
    editor.addLineClass(handle, 'background', name);
    this.removers.push(() => editor.removeLineClass(handle, 'background', name));
  }

  /**
   * Underlines the word at a column, which counts bytes from 1, or the whole statement for 0.
   * @param {number} line
   * @param {number} column
   */
  underline(line, column) {
    const text = editor.getLine(line - 1) || '';
    const before = new TextDecoder().decode(new TextEncoder().encode(text).subarray(0, column - 1));
    const start = column ? Math.min(before.length, text.length - 1) : text.search(/\S/);
    const end = column ? start + Math.max(text.slice(start).search(/(?!^)[^\w$%]|$/), 1) : text.length;
    const mark = editor.markText({ line: line - 1, ch: start }, { line: line - 1, ch: end }, { className: 'problem' });
    this.removers.push(() => mark.clear());
  }

  /**
   * @param {number} line
   * @param {HTMLElement} element Shown below it.
   */
  note(line, element) {
    const widget = editor.addLineWidget(Math.min(line, editor.lineCount()) - 1, element, { noHScroll: true });
    this.removers.push(() => widget.clear());
  }

  /**
   * @param {number} line
   * @param {string} text Shown at its end.
   * @param {string} style
   */
  remark(line, text, style = '') {
    const mark = editor.setBookmark(
      { line: line - 1, ch: Infinity },
      { widget: make('span', `remark ${style}`, text), insertLeft: true },
    );
    this.removers.push(() => mark.clear());
  }
}

/**
 * A new document, with no marks and no history.
 * @param {string} text
 * @param {string} language
 */
export function loadText(text, language) {
  editor.swapDoc(new CodeMirror.Doc(text, language));
}

export const cursorLine = () => editor.getCursor().line + 1;

/** @param {number} line */
export function goToLine(line) {
  if (!line) return;
  const ch = Math.max((editor.getLine(line - 1) || '').search(/\S/), 0);
  editor.setCursor({ line: line - 1, ch }, undefined, { scroll: false });
  editor.scrollIntoView({ line: line - 1, ch: 0 }, Math.min(80, byId('editor').clientHeight / 3));
}

const cursorMarks = new Marks();

function showCursor() {
  cursorMarks.replace(() => editor.somethingSelected() || cursorMarks.shade(cursorLine(), 'cursor-line'));
  byId('cursor').textContent = `Line ${cursorLine()}, column ${editor.getCursor().ch + 1}`;
}

editor.on('cursorActivity', showCursor);
editor.on('swapDoc', showCursor);
