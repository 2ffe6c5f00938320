// The breakpoints in the editor's gutter. They move with their lines, and outlast a debugging session.
import { documentKey } from './document.js';
import { ask, make } from './dom.js';
import { editor } from './editor.js';
import { recall, remember } from './storage.js';

/** @typedef {{line: number, condition: string}} Breakpoint */

/**
 * Each line's condition, or ''.
 * @type {Map<CodeMirror.LineHandle, string>}
 */
const conditions = new Map();

/** Sends "change", whose detail is the line, when the user has set or cleared one. */
export const breakpointEvents = new EventTarget();

/** @returns {Breakpoint[]} */
export function breakpoints() {
  return [...conditions].flatMap(([handle, condition]) => {
    const index = editor.getLineNumber(handle);
    return index === null ? [] : [{ line: index + 1, condition }];
  });
}

export const keepBreakpoints = () => remember(`breakpoints ${documentKey()}`, breakpoints());

/**
 * @param {number} line
 * @param {string | null} condition Null clears it.
 */
function place(line, condition) {
  const handle = editor.getLineHandle(line - 1);
  if (!handle) return;
  if (condition === null) conditions.delete(handle);
  else conditions.set(handle, condition);
  const title = condition ? `Stops if ${condition}` : 'Right-click to give it a condition';
  editor.setGutterMarker(
    handle,
    'breakpoints',
    condition === null ? null : make('div', { className: `breakpoint ${condition ? 'conditional' : ''}`, title }),
  );
}

/** @param {Breakpoint[]} list */
export function setBreakpoints(list) {
  editor.operation(() => {
    conditions.clear();
    editor.clearGutter('breakpoints');
    for (const { line, condition } of list) place(line, condition);
  });
  keepBreakpoints();
}

export const loadBreakpoints = () => setBreakpoints(recall(`breakpoints ${documentKey()}`, []));

/**
 * @param {number} line
 * @param {string | null} condition
 */
function change(line, condition) {
  place(line, condition);
  keepBreakpoints();
  breakpointEvents.dispatchEvent(new CustomEvent('change', { detail: line }));
}

/** @param {number} line */
export const toggleBreakpoint = (line) => change(line, conditions.has(editor.getLineHandle(line - 1)) ? null : '');

/** @param {number} line */
export async function askForCondition(line) {
  const condition = await ask(
    `Stop at line ${line} if, as in %tid.x == 5 && %f1 < 0`,
    conditions.get(editor.getLineHandle(line - 1)) || '',
  );
  if (condition !== null) change(line, condition);
}

editor.on('gutterClick', (_, index, gutter, event) => {
  if (gutter !== 'heat' && /** @type {MouseEvent} */ (event).button === 0) toggleBreakpoint(index + 1);
});
editor.on('gutterContextMenu', (_, index, gutter, event) => {
  event.preventDefault();
  askForCondition(index + 1);
});
