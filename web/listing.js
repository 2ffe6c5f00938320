// Listings as rows that know their source line.
import { difference } from './difference.js';

/**
 * @typedef {object} Row
 * @property {string} text With its control code, if it has one.
 * @property {number} line In the editor, or 0.
 * @property {number} number Its own line in the text that it came from.
 * @property {boolean} isInstruction
 * @property {'added' | 'removed'} [change]
 */
/** @typedef {(line: number) => number} LineMap From a line that a listing names to the editor's. */

/**
 * Takes off the branch to itself, and the NOPs, that end a function's code.
 * @param {Row[]} rows
 */
function dropPadding(rows) {
  const last = (back = 0) => (rows[rows.length - 1 - back] || { text: '' }).text;
  while (/^\s+NOP\b/.test(last()) || last().endsWith(':')) rows.pop();
  if (last(1).endsWith(':') && /^\s+BRA\b/.test(last()) && last().includes(last(1).slice(0, -1))) rows.length -= 2;
}

/**
 * The format of `ptxlab disasm`.
 * @param {string} text
 * @param {LineMap} toEditor
 */
export function parseSass(text, toEditor) {
  /** @type {Row[]} */
  const rows = [];
  let line = 0;
  text.split('\n').forEach((row, index) => {
    if (row.startsWith('.loc ')) {
      line = toEditor(Number(row.slice(row.lastIndexOf(' '))));
    } else if (row.endsWith(';')) {
      rows.push({
        text: row[0] === ' ' ? row : row.replace(/^\.at \w+/, ''),
        line,
        number: index + 1,
        isInstruction: true,
      });
    } else if (
      row.endsWith(':') ||
      /^\.(function|subroutine) /.test(row) ||
      (rows.length && row.startsWith('.kernel '))
    ) {
      if (/^\.(function|kernel)/.test(row)) dropPadding(rows);
      rows.push({ text: row, line: 0, number: index + 1, isInstruction: false });
    }
  });
  dropPadding(rows);
  return rows;
}

/**
 * @param {string} text
 * @param {string} kernel The one to keep.
 * @param {LineMap} toEditor
 */
export function parseNvdisasm(text, kernel, toEditor) {
  /** @type {Row[]} */
  const rows = [];
  let [line, isWanted] = [0, false];
  text.split('\n').forEach((row, index) => {
    const place = /^\s*\/\/## File .*?, line (\d+)/.exec(row);
    const instruction = /^\s*\/\*[\da-f]+\*\/\s*(.*?)\s*;/.exec(row);
    if (/^\s*\.section\s/.test(row)) isWanted = row.includes(`.text.${kernel},`);
    else if (place) line = toEditor(Number(place[1]));
    else if (isWanted && instruction)
      rows.push({ text: `    ${instruction[1]};`, line, number: index + 1, isInstruction: true });
    else if (isWanted && rows.length && row.endsWith(':'))
      rows.push({ text: row, line: 0, number: index + 1, isInstruction: false });
  });
  dropPadding(rows);
  return rows;
}

/**
 * @param {string} text
 * @param {LineMap} toEditor
 * @returns {Row[]}
 */
export function parsePtx(text, toEditor) {
  return text
    .split('\n')
    .map((row, index) => ({
      text: row.replace(/^\s+/, '    ').replace(/ *\t/g, ' '),
      line: toEditor(index + 1),
      number: index + 1,
      isInstruction: /^\s*[@a-z].*;/.test(row),
    }))
    .filter((row) => !/^\s*($|\/\/|\.loc\b|\.file\b)/.test(row.text));
}

/**
 * Gives assembled rows the lines of the SASS that they were written on, whose instructions each end with a semicolon.
 * @param {Row[]} rows
 * @param {string} source
 * @param {string} kernel The only one in the rows.
 */
export function linkToSass(rows, source, kernel) {
  /** @type {number[]} */
  const lines = [];
  let isListed = false;
  source
    .replace(/\/\/.*|\/\*[^]*?\*\//g, (comment) => comment.replace(/.+/g, ''))
    .split('\n')
    .forEach((text, index) => {
      const heading = /^\s*\.(kernel|function)\s+(?:\.\w+\s+)?(\S+)/.exec(text);
      if (heading) isListed = heading[1] === 'function' || heading[2] === kernel;
      if (isListed && !/^\s*(NOP\s*(\{.*\})?;|\.file)/.test(text))
        text
          .split(';')
          .slice(1)
          .forEach(() => lines.push(index + 1));
    });
  rows
    .filter((row) => row.isInstruction && !/^\s*NOP\b/.test(row.text))
    .forEach((row, index) => {
      row.line = lines[index] || 0;
    });
  return rows;
}

/**
 * An instruction and the words of its control code.
 * @param {string} text
 */
export function splitControl(text) {
  const parts = /^(.*?)\s+\{([a-z][^{}]*)\};$/.exec(text);
  return { instruction: parts ? parts[1] : text.replace(/;$/, ''), control: parts ? parts[2].split(' ') : [] };
}

/**
 * The newer rows, with those that have gone among them. One more register renumbers many, so numbers do not count.
 * @param {Row[]} before
 * @param {Row[]} after
 * @returns {Row[]}
 */
export function compareRows(before, after) {
  const shape = (/** @type {Row} */ row) =>
    splitControl(row.text).instruction.replace(/\b(U?[RPB]|L(?:_x_)?)\d+|(%[a-z]+)\d+|\.reuse/g, '$1$2');
  const { removed, added } = difference(before.map(shape), after.map(shape));
  /** @type {Row[]} */
  const rows = [];
  for (let old = 0, fresh = 0; old < before.length || fresh < after.length; ) {
    if (removed.has(old)) rows.push({ ...before[old++], line: 0, number: 0, change: 'removed' });
    else if (added.has(fresh)) rows.push({ ...after[fresh++], change: 'added' });
    else rows.push(after[(old++, fresh++)]);
  }
  return rows;
}
