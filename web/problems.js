// Errors and warnings: in the editor, in their list, and in the status bar.
import { current } from './document.js';
import { byId, fill, make, plural } from './dom.js';
import { Marks, goToLine } from './editor.js';

/** @typedef {import('./api.js').Problem & {isWarning?: boolean}} Problem */

const MOST_MARKED = 20;

const marks = new Marks();
/** @type {Map<string, Problem[]>} */
const bySource = new Map();

/**
 * The editor's line for a problem, or 0 if it lies in another file.
 * @param {Problem} problem
 */
const lineOf = ({ file, line }) => (file === current.place.name ? line : 0);

/** @param {Problem} problem */
const placeOf = (problem) =>
  lineOf(problem) ? `Line ${problem.line}` : problem.line ? `${problem.file}:${problem.line}` : '';

/** @param {Problem} problem */
export const describeProblem = (problem) => [placeOf(problem), problem.message].filter(Boolean).join(': ');

/** @param {Problem} problem */
function mark(problem) {
  const line = lineOf(problem);
  if (!line) return;
  marks.note(line, make('div', `problem-note ${problem.isWarning ? 'warning' : ''}`, problem.message));
  marks.shade(line, problem.isWarning ? 'warning-line' : 'problem-line');
  if (!problem.isWarning) marks.underline(line, problem.column);
}

/**
 * Replaces the problems that one source has found.
 * @param {'check' | 'ptxas' | 'launch'} source
 * @param {Problem[]} problems
 */
export function showProblems(source, problems) {
  if (JSON.stringify(bySource.get(source)) === JSON.stringify(problems) && source !== 'check') return;
  bySource.set(source, problems);
  const all = [...bySource.values()].flat();
  marks.replace(() => all.slice(0, MOST_MARKED).forEach(mark));
  const entries = all.map((problem) =>
    make(
      'button',
      { className: 'entry', onclick: () => goToLine(lineOf(problem)) },
      make('span', 'muted', placeOf(problem)),
      make('span', problem.isWarning ? 'warning' : 'bad', problem.message),
    ),
  );
  fill(byId('problems-page'), entries.length ? entries : [make('p', 'empty', 'No problems.')]);
  byId('problem-count').textContent = all.length ? String(all.length) : '';

  const verdict = byId('verdict');
  const [first] = all;
  const summary = first && describeProblem(first);
  verdict.textContent = !first
    ? 'No problems'
    : all.length > 1
      ? `${plural(all.length, 'problem')}. ${summary}`
      : summary;
  verdict.className = `quiet ${all.some(({ isWarning }) => !isWarning) ? 'bad' : first ? 'warning' : ''}`;
  verdict.onclick = () => first && goToLine(lineOf(first));
}
