// After each edit: the source's problems and quick's code at once, and ptxas's when the typing pauses.
import { stopWork, textOf, work } from './api.js';
import { current } from './document.js';
import { byId, field, offer } from './dom.js';
import { editor } from './editor.js';
import { launch, launchShape, showKernels } from './launch.js';
import { linkToSass, parseNvdisasm, parsePtx, parseSass } from './listing.js';
import { offerTabs, panes } from './listing_view.js';
import { CHIPS } from './occupancy.js';
import { describeProblem, showProblems } from './problems.js';

/** @typedef {import('./api.js').Answer} Answer */
/** @typedef {import('./listing.js').LineMap} LineMap */

const OUR_CHIP = 90;
const PTXAS_PAUSE = 350;
const PTXAS_SECONDS = 600;
/* Checking more than this would get in the way of typing, so it waits for a pause. */
const PROMPT_LINES = 30000;
const CHECK_PAUSE = 250;

let version = 0;
let checking = false;
let compiling = false;
let checkTimer = 0;
let ptxasTimer = 0;

/** @type {LineMap} */
let editorLineOf = (line) => line;

/**
 * From the lines of the PTX that a job loaded. For CUDA that depends on the chip, so each job has its own.
 * @param {Answer} answer
 * @returns {LineMap}
 */
export function lineMapOf({ reply }) {
  const origins = new Map(reply.origins);
  return (line) => (current.language === 'cuda' ? Number(origins.get(line)) || 0 : line);
}

/** What the server needs to load the editor's text. */
export function sourceOptions() {
  return {
    name: current.place.name,
    language: current.language,
    fmad: launch.fmad,
    maxRegisters: Number(launch.maxRegisters) || 0,
  };
}

const chip = () => Number(field('architecture').value);

/**
 * A problem in CUDA's PTX belongs to the line that that came from.
 * @param {Answer} answer
 */
export function problemsOf(answer, toEditor = lineMapOf(answer)) {
  return answer.problems.map((problem) => {
    const line = problem.file === `${current.place.name} (as PTX)` ? toEditor(problem.line) : 0;
    return line ? { ...problem, file: current.place.name, line, column: 0 } : problem;
  });
}

/**
 * Everything that went wrong, as lines of text.
 * @param {Answer} answer
 */
export function complaintOf(answer, toEditor = lineMapOf(answer)) {
  return [...problemsOf(answer, toEditor).map(describeProblem), answer.errors, answer.failure]
    .filter(Boolean)
    .join('\n');
}

export function listingTabs() {
  if (current.language === 'sass') return ['Assembled'];
  return [
    ...(current.language === 'cuda' ? ['PTX'] : []),
    ...(chip() === OUR_CHIP ? ['quick', 'ptxas', 'Both'] : ['ptxas']),
  ];
}

/** @param {import('./listing.js').Row[]} rows */
function countSpills(rows, pattern = /\bspill\b/) {
  const spills = rows.filter((row) => pattern.test(row.text));
  const stores = spills.filter((row) => row.text.includes('STL')).length;
  return [stores, spills.length - stores];
}

/**
 * @param {string} ptx
 * @param {number} wanted The version that it is of.
 */
async function compileWithPtxas(ptx, wanted) {
  const name = current.language === 'cuda' ? `${current.place.name} (as PTX)` : current.place.name;
  const job = {
    kind: 'ptxas',
    ...sourceOptions(),
    name,
    language: 'ptx',
    kernel: launch.kernel,
    architecture: `sm_${chip()}`,
  };
  compiling = true;
  const answer = await work('ptxas', job, ptx, PTXAS_SECONDS);
  if (wanted !== version) return;
  compiling = false;
  showProblems(
    'ptxas',
    problemsOf(answer, editorLineOf).filter((problem) => problem.line && !problem.declined),
  );
  if (!answer.payload.length) {
    panes.ptxas.say(complaintOf(answer, editorLineOf));
    return;
  }
  const text = textOf(answer.payload);
  const isOurs = chip() === OUR_CHIP;
  const rows = isOurs ? parseSass(text, editorLineOf) : parseNvdisasm(text, launch.kernel, editorLineOf);
  /* nvdisasm does not mark spills, but with no local variables nothing else uses local memory. */
  const spills = isOurs
    ? countSpills(rows)
    : /\.local\b|\bcall\b/.test(ptx)
      ? undefined
      : countSpills(rows, /\b(STL|LDL)\b/);
  panes.ptxas.show({
    rows,
    spills,
    resources: answer.reply.resources,
    seconds: answer.reply.seconds,
    launch: launchShape(),
  });
}

/**
 * @param {Answer} answer
 * @param {string} source
 */
function showListings(answer, source) {
  const { reply } = answer;
  const isSass = current.language === 'sass';
  const pane = isSass ? panes.assembled : panes.quick;
  if (reply.ptx) panes.PTX.show({ rows: parsePtx(reply.ptx, editorLineOf) });
  if (answer.payload.length) {
    const rows = parseSass(textOf(answer.payload), editorLineOf);
    pane.show({ ...reply, rows: isSass ? linkToSass(rows, source, launch.kernel) : rows, launch: launchShape() });
  } else {
    pane.say(complaintOf(answer) || 'There is no kernel yet.');
  }
  if (isSass) return;
  if (!reply.kernels.length) panes.ptxas.say('There is no kernel yet.');
  else
    ptxasTimer = window.setTimeout(
      compileWithPtxas,
      PTXAS_PAUSE + editor.lineCount() / 50,
      reply.ptx || source,
      version,
    );
}

async function check() {
  if (checking) return;
  const [wanted, source] = [version, editor.getValue()];
  const architecture = current.language === 'cuda' ? `sm_${chip()}` : '';
  checking = true;
  const answer = await work(
    'check',
    { kind: 'check', ...sourceOptions(), kernel: launch.kernel, threads: launchShape().threads, architecture },
    source,
    120,
  );
  checking = false;
  if (wanted !== version) {
    if (!checkTimer) check();
    return;
  }
  const { kernels } = answer.reply;
  editorLineOf = lineMapOf(answer);
  const failures = answer.failure ? [{ message: answer.failure, file: '', line: 0, column: 0 }] : [];
  showProblems('check', [...problemsOf(answer).filter((problem) => !kernels || !problem.declined), ...failures]);
  if (kernels) {
    showKernels(kernels, source);
    showListings(answer, source);
  } else {
    for (const pane of Object.values(panes)) pane.fade('The machine code appears once the source has no errors.');
  }
}

/** The text, or something else that the code depends on, has changed. */
export function analyse() {
  version++;
  clearTimeout(checkTimer);
  clearTimeout(ptxasTimer);
  if (compiling) stopWork('ptxas');
  compiling = false;
  showProblems('ptxas', []);
  showProblems('launch', []);
  panes.ptxas.fade('Compiling…');
  const isSlow = current.language === 'cuda' || editor.lineCount() > PROMPT_LINES;
  const begin = () => {
    checkTimer = 0;
    check();
  };
  if (isSlow) checkTimer = window.setTimeout(begin, CHECK_PAUSE);
  else begin();
}

/** Another document is in the editor. */
export function restartAnalysis() {
  for (const pane of Object.values(panes)) {
    pane.forget();
    pane.fade('Compiling…');
  }
  byId('architecture').hidden = current.language === 'sass';
  offerTabs(listingTabs());
  analyse();
}

/** @param {number} sm The GPU's, or 0. */
export function offerChips(sm) {
  const before = chip();
  const chips = [...new Set([...CHIPS, sm || OUR_CHIP])].sort((a, b) => a - b);
  offer(
    byId('architecture'),
    chips.map((number) => [String(number), `sm_${number}`]),
    String(sm || OUR_CHIP),
  );
  byId('architecture').onchange = restartAnalysis;
  if (before && before !== chip()) restartAnalysis();
}
