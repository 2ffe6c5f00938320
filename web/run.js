// Run: the launch on each chosen engine in turn, with their times and whether they agree.
import { complaintOf, problemsOf, sourceOptions } from './analysis.js';
import { stopWork, work } from './api.js';
import { launchWords } from './command_line.js';
import { documentKey } from './document.js';
import { byId, duration, fill, make } from './dom.js';
import { editor } from './editor.js';
import { chosenEngines, deviceOf, labelOf } from './engines.js';
import { describeChange, lastRunOf, recordRun } from './history.js';
import { kernelParameters, launch, workerSeconds, wordsFor } from './launch.js';
import { showActivity, showPage } from './layout.js';
import { showOutputs } from './output_view.js';
import { showProblems } from './problems.js';

/** @typedef {import('./api.js').Answer} Answer */
/** @typedef {{index: number, type: string, size: number, shown: number, digest: string}} Buffer */

let isRunning = false;
let isStopping = false;

/**
 * '' if the launch failed.
 * @param {Answer} answer
 */
function digestOf({ reply }) {
  return reply.seconds ? `=${reply.outputs.map((/** @type {Buffer} */ { digest }) => digest).join()}` : '';
}

/** @param {Answer} answer */
function outputsOf({ reply, payload }) {
  let offset = 0;
  return reply.outputs.map((/** @type {Buffer} */ { index, type, size, shown }) => {
    offset += shown;
    return {
      name: (kernelParameters()[index] || { label: `param ${index}` }).label,
      type,
      size,
      bytes: payload.subarray(offset - shown, offset),
    };
  });
}

/**
 * @param {string} engine
 * @param {Answer | null} answer Null while it runs.
 * @param {import('./dom.js').Child} change Since the last run.
 * @param {import('./dom.js').Child} agreement
 */
function timingCard(engine, answer, change = null, agreement = null) {
  const { seconds, launches, prepareSeconds } = answer ? answer.reply : { seconds: 0, launches: 0, prepareSeconds: 0 };
  const isDeclined = answer && answer.problems.some((problem) => problem.declined);
  const state = !answer ? 'running…' : answer.reply.stopped ? 'stopped' : isDeclined ? 'declined' : 'failed';
  const title = !answer ? '' : seconds ? `The best of ${launches}, from launch to completion` : complaintOf(answer);
  return make(
    'div',
    { className: 'timing', title },
    make(
      'header',
      '',
      make('b', '', labelOf(engine)),
      seconds
        ? make('span', '', change, ' ', make('strong', '', duration(seconds)))
        : make('span', answer ? 'bad' : 'muted', state),
    ),
    make(
      'div',
      'muted detail',
      make('span', 'device', `on ${deviceOf(engine)}`),
      seconds > 0 && make('span', '', `ready in ${duration(prepareSeconds)}`),
    ),
    agreement,
  );
}

/**
 * @param {Answer} answer
 * @param {{engine: string, digest: string} | undefined} first The first engine that gave a result.
 * @param {string | undefined} earlier The last run's digest.
 */
function describeAgreement(answer, first, earlier) {
  const digest = digestOf(answer);
  if (!digest) return first && make('div', 'bad', complaintOf(answer));
  if (first)
    return make(
      'div',
      digest === first.digest ? 'good' : 'warning',
      `${digest === first.digest ? 'same bits as' : 'differs from'} ${labelOf(first.engine)}`,
    );
  return (
    earlier &&
    make(
      'div',
      digest === earlier ? 'good' : 'warning',
      digest === earlier ? 'same result as last run' : 'the result has changed',
    )
  );
}

/** @param {string[]} engines */
async function runOn(engines) {
  const [source, key, options] = [editor.getValue(), documentKey(), sourceOptions()];
  const launches = engines.map(wordsFor);
  const run = {
    source,
    launch: launchWords(launch, true).join(' '),
    digest: '',
    seconds: /** @type {Record<string, number>} */ ({}),
  };
  const before = lastRunOf(run.launch);
  const cards = [];
  let first;
  for (const [index, engine] of engines.entries()) {
    fill(byId('timings'), [...cards, timingCard(engine, null)]);
    const answer = await work('run', { kind: 'run', ...options, words: launches[index] }, source, workerSeconds());
    if (key !== documentKey()) return;
    const change = describeChange(answer.reply.seconds, before && before.seconds[engine]);
    cards.push(timingCard(engine, answer, change, describeAgreement(answer, first, before && before.digest)));
    fill(byId('timings'), cards);
    if (!first && digestOf(answer)) {
      first = { engine, digest: (run.digest = digestOf(answer)) };
      showOutputs(outputsOf(answer), make('p', 'empty', 'The launch changed no buffer.'), answer.output);
    } else if (!first) {
      showOutputs([], make('pre', 'failure', complaintOf(answer)), answer.output);
    }
    if (digestOf(answer)) run.seconds[engine] = answer.reply.seconds;
    const faults = answer.reply.prepareSeconds ? problemsOf(answer) : [];
    if (faults.length && source === editor.getValue()) showProblems('launch', faults);
    /* What stops one engine would stop the rest, unless that one only declined. */
    if (isStopping || (!digestOf(answer) && !answer.problems.some((problem) => problem.declined))) break;
  }
  recordRun(run);
}

export async function run() {
  const engines = chosenEngines();
  if (isRunning) return;
  if (byId('history-page').hidden) showPage('output-page');
  if (!engines.length) {
    showOutputs([], make('p', 'empty', 'Choose an engine under “Run on”.'), '');
    return;
  }
  [isRunning, isStopping] = [true, false];
  showProblems('launch', []);
  showActivity({ running: true });
  try {
    await runOn(engines);
  } finally {
    isRunning = false;
    showActivity({ running: false });
  }
}

export function stopRun() {
  isStopping = true;
  if (isRunning) stopWork('run');
}
