// The runs of each document, so that one sees whether an edit helped, and whether it changed the result.
import { difference } from './difference.js';
import { documentKey, replaceText } from './document.js';
import { byId, duration, fill, make } from './dom.js';
import { labelOf } from './engines.js';

/**
 * @typedef {object} Run
 * @property {string} source
 * @property {string} launch
 * @property {string} digest Of its outputs; '' if it failed.
 * @property {Record<string, number>} seconds By engine.
 */
/** @typedef {Run & {number: number, time: Date, edit: string}} Entry */

const MOST_RUNS = 50;
/* Launch times vary by about this much from one run to the next. */
const NOISE = 0.05;

/** @type {Map<string, Entry[]>} */
const histories = new Map();
const welcome = byId('history-page').firstElementChild;

/**
 * @param {number | undefined} seconds
 * @param {number | undefined} before
 */
export function describeChange(seconds, before) {
  if (!seconds || !before) return null;
  const change = seconds / before - 1;
  const style = Math.abs(change) < NOISE ? 'muted' : change < 0 ? 'good' : 'bad';
  return make('span', style, `${change < 0 ? '−' : '+'}${Math.abs(Math.round(change * 100))}%`);
}

/** The latest run before `end` that gave a result for the same launch. */
export function lastRunOf(/** @type {string} */ launch, end = Infinity) {
  return (histories.get(documentKey()) || [])
    .filter((run) => run.number < end && run.digest && run.launch === launch)
    .pop();
}

/**
 * @param {Entry} run
 * @param {string[]} engines
 */
function rowOf(run, engines) {
  const before = lastRunOf(run.launch, run.number);
  const [style, result] = !run.digest
    ? ['bad', 'failed']
    : !before
      ? ['muted', 'first of this launch']
      : before.digest === run.digest
        ? ['good', 'same']
        : ['warning', 'changed'];
  const times = engines.map((engine) =>
    make(
      'td',
      '',
      run.seconds[engine] > 0 && make('span', '', duration(run.seconds[engine])),
      describeChange(run.seconds[engine], before && before.seconds[engine]),
    ),
  );
  return make(
    'tr',
    { title: run.launch },
    make('td', '', run.number),
    make('td', 'muted', run.time.toLocaleTimeString()),
    make('td', '', run.edit),
    ...times,
    make('td', style, result),
    make('td', '', make('button', { className: 'quiet', onclick: () => replaceText(run.source) }, 'Restore')),
  );
}

export function showHistory() {
  const runs = histories.get(documentKey()) || [];
  const engines = [...new Set(runs.flatMap((run) => Object.keys(run.seconds)))];
  const headings = ['Run', 'Time', 'Edit', ...engines.map(labelOf), 'Result', ''].map((text) => make('th', '', text));
  const body = make('tbody', '', ...runs.map((run) => rowOf(run, engines)).reverse());
  fill(byId('history-page'), [
    runs.length ? make('table', '', make('thead', '', make('tr', '', ...headings)), body) : welcome,
  ]);
}

/** @param {Run} run */
export function recordRun(run) {
  const runs = histories.get(documentKey()) || [];
  const last = runs[runs.length - 1];
  const { added, removed } = difference((last || run).source.split('\n'), run.source.split('\n'));
  const edit = added.size + removed.size ? `+${added.size} −${removed.size} lines` : 'none';
  histories.set(
    documentKey(),
    [...runs, { ...run, number: last ? last.number + 1 : 1, time: new Date(), edit }].slice(-MOST_RUNS),
  );
  showHistory();
}
