// Beside each line, how often it has run and what it has cost.
import { make, plural } from './dom.js';
import { Marks, editor } from './editor.js';

const marks = new Marks();
/**
 * By line: executions, threads, divergences, bank conflicts and excess sectors.
 * @type {Map<number, number[]>}
 */
let counts = new Map();
let hottest = 1;

/** @param {number} count */
function abbreviate(count) {
  const [unit, suffix] = count >= 1e9 ? [1e9, 'G'] : count >= 1e6 ? [1e6, 'M'] : count >= 1e4 ? [1e3, 'k'] : [1, ''];
  return `${Math.round(count / unit)}${suffix}`;
}

/**
 * @param {number} line
 * @param {number[]} figures
 */
function drawLine(line, [executions, threads, divergences, conflicts, sectors]) {
  const lanes = (threads / executions).toFixed(1);
  const title = `${plural(executions, 'instruction')} run by warps, with ${lanes} lanes active on average`;
  const cell = make('div', { className: 'heat-cell', title }, abbreviate(executions));
  cell.style.background = `rgba(var(--heat), ${(0.08 + 0.5 * Math.sqrt(executions / hottest)).toFixed(2)})`;
  const handle = editor.setGutterMarker(line - 1, 'heat', cell);
  marks.removers.push(() => editor.setGutterMarker(handle, 'heat', null));
  if (divergences) marks.remark(line, `diverged ${plural(divergences, 'time')}`, 'plain');
  if (conflicts) marks.remark(line, plural(conflicts, 'bank conflict'));
  if (sectors) marks.remark(line, `uncoalesced: ${plural(sectors, 'extra sector')}`);
}

/** Only the lines in sight are marked. */
function draw() {
  const { from, to } = editor.getViewport();
  marks.replace(() => {
    for (let line = from + 1; line <= to; line++) {
      const figures = counts.get(line);
      if (figures) drawLine(line, figures);
    }
  });
}

/** @param {number[][]} rows Each is a line and its counts. Several may be for one line. */
export function showHeat(rows) {
  counts = new Map();
  for (const [line, ...figures] of rows) {
    const sums = counts.get(line);
    counts.set(
      line,
      figures.map((figure, index) => figure + (sums ? sums[index] : 0)),
    );
  }
  hottest = [...counts.values()].reduce((most, [executions]) => Math.max(most, executions), 1);
  draw();
}

editor.on('viewportChange', () => counts.size && requestAnimationFrame(draw));
