// A debugging session. Every action is a command of `ptxlab debug`, and every answer is the whole state.
import { complaintOf, lineMapOf, listingTabs, sourceOptions } from './analysis.js';
import { request, stopWork, textOf, work } from './api.js';
import { breakpointEvents, breakpoints, setBreakpoints } from './breakpoints.js';
import { describeStop, showLanes, showMemory, showThreads, warpIndex } from './debug_view.js';
import { current } from './document.js';
import { byId, field, make, offer, showBanner } from './dom.js';
import { Marks, editor, goToLine } from './editor.js';
import { showCard } from './engines.js';
import { showHeat } from './heat.js';
import { TYPES, kernelParameters, launch, workerSeconds, wordsFor } from './launch.js';
import { all, showActivity, showPage } from './layout.js';
import { parsePtx, parseSass } from './listing.js';
import { offerTabs, panes } from './listing_view.js';
import { showOutputs } from './output_view.js';
import { showProblems } from './problems.js';

/** @typedef {import('./debug_view.js').State} State */
/**
 * @typedef {object} Session
 * @property {number} id
 * @property {State | null} state
 * @property {State | null} before The last state in which the warp stood elsewhere.
 * @property {import('./debug_view.js').Memory} [memory]
 * @property {import('./debug_view.js').Memory} [memoryBefore]
 * @property {number} pending Requests that have not been answered.
 * @property {boolean} isInterrupted
 * @property {number} around The line that the counts were asked for around.
 * @property {Promise<void>} queue
 * @property {import('./listing.js').LineMap} toEditor
 */

const COUNTED_LINES = 1500;
const MOST_LOG_ENTRIES = 400;

const marks = new Marks();
/** @type {Session | null} */
let session = null;
/** @type {string[]} */
const pinned = [];
/** @type {Map<string, Promise<string[]>>} */
const originFiles = new Map();

export const isDebugging = () => Boolean(session);

/**
 * @param {string} text
 * @param {string} style
 */
function log(text, style = '') {
  const element = byId('console-log');
  if (text.trim()) element.append(make('div', style, text.trimEnd()));
  while (element.children.length > MOST_LOG_ENTRIES) element.children[0].remove();
  element.scrollTop = element.scrollHeight;
}

/** What `.loc` says of a line of PTX, with its text if the file lies in the studio's folder. */
async function showOrigin(/** @type {State} */ state) {
  const { file, origin, line, editorLine } = state.place;
  const isForeign = file && line === editorLine && file !== current.place.name;
  byId('origin').textContent = isForeign ? `${file.replace(/.*\//, '')}:${origin}` : '';
  if (!isForeign) return;
  if (!originFiles.has(file)) {
    originFiles.set(
      file,
      request('api/file', { path: file }).then(
        async (response) => (await response.text()).split('\n'),
        () => [],
      ),
    );
  }
  const text = ((await originFiles.get(file)) || [])[origin - 1];
  if (text && session && session.state === state) byId('origin').append(`  ${text.trim()}`);
}

/**
 * Marks the line, and those at which the warp's other lanes wait.
 * @param {State} state
 */
function showPlace(state) {
  const { editorLine, line } = state.place;
  const { laneLines, active } = state.warps[warpIndex(state)];
  const waiting = laneLines.filter((_, lane) => !((active >>> lane) & 1));
  marks.replace(() => {
    if (editorLine) marks.shade(editorLine, 'current-line');
    for (const other of new Set(waiting.filter(Boolean))) {
      const count = waiting.filter((each) => each === other).length;
      marks.remark(other, count === 1 ? '1 lane waits here' : `${count} lanes wait here`, 'plain');
    }
  });
  panes.stepped.standAt(line);
  showOrigin(state);
}

/**
 * @param {Session} own
 * @param {import('./api.js').Answer} answer
 */
function showState(own, answer) {
  /** @type {State} */
  const state = answer.reply.state;
  const last = own.state;
  const isSameWarp = last && last.block === state.block && warpIndex(last) === warpIndex(state);
  const hasMoved = !last || !isSameWarp || last.steps !== state.steps || last.reason !== state.reason;
  if (hasMoved) Object.assign(own, { before: isSameWarp ? last : null, memoryBefore: own.memory });
  Object.assign(own, { state, memory: answer.reply.memory });
  const toEditor = (/** @type {string} */ line) => String(own.toEditor(Number(line)) || line);
  for (const finding of state.findings) finding.message = finding.message.replace(/(?<= on line )\d+/, toEditor);
  const faults = answer.problems.map(({ message }) => ({ message, place: state.place, isWarning: false }));
  showProblems(
    'launch',
    [...faults, ...state.findings.map((finding) => ({ ...finding, isWarning: true }))].map(
      ({ message, place, isWarning }) => ({
        message,
        isWarning,
        file: current.place.name,
        line: place.editorLine,
        column: 0,
      }),
    ),
  );
  byId('stop-reason').textContent = describeStop(state);
  showThreads(
    state,
    faults.length ? faults.map(({ message }) => message) : answer.errors.split('\n').filter(Boolean),
    send,
  );
  const remove = (/** @type {number} */ index) => pinned.splice(index, 1) && send();
  showLanes(state, own.before, { count: pinned.length, remove }, send);
  showMemory(own.memory, own.memoryBefore, send);
  showHeat(state.counts);
  showPlace(state);
  if (hasMoved) goToLine(state.place.editorLine);
}

/**
 * The gutter follows the debugger, which moves a breakpoint to a line with code.
 * @param {State} state
 */
function showPoints({ points }) {
  setBreakpoints(
    points
      .filter(({ place }) => place.editorLine)
      .map(({ place, expression }) => ({ line: place.editorLine, condition: expression })),
  );
}

/**
 * @param {Session} own
 * @param {() => object} makeJob Called once the requests before it have been answered.
 * @param {string} source
 */
function enqueue(own, makeJob, source = '') {
  own.pending++;
  own.queue = own.queue.then(async () => {
    if (session !== own) return;
    const timer = setTimeout(() => (byId('stop-reason').textContent = 'Running…'), 150);
    const { from, to } = editor.getViewport();
    own.around = (from + to) >> 1;
    const view = {
      pinned,
      around: own.around,
      hexadecimal: field('hexadecimal').checked,
      memory: field('memory-address').value.trim(),
      memoryType: field('memory-type').value,
    };
    const answer = await work(
      'debug',
      { kind: 'debug', session: own.id, ...view, ...makeJob() },
      source,
      workerSeconds(),
    );
    clearTimeout(timer);
    own.pending--;
    own.isInterrupted = false;
    if (session !== own) return;
    if (!answer.reply.state) {
      endDebugging();
      showPage('output-page');
      showOutputs(
        [],
        make('pre', 'failure', complaintOf(answer) || 'The debugging session was ended elsewhere.'),
        answer.output,
      );
      return;
    }
    if (answer.payload.length) {
      own.toEditor = lineMapOf(answer);
      showStepped(textOf(answer.payload), own.toEditor);
    }
    log(answer.output);
    log(answer.errors, 'bad');
    showState(own, answer);
    if (!own.pending) showPoints(answer.reply.state);
  });
}

/**
 * The PTX or SASS that is stepped in place of the editor's text.
 * @param {string} text
 * @param {import('./listing.js').LineMap} toEditor
 */
function showStepped(text, toEditor) {
  const isSass = field('debug-engine').value === 'quick-cpu';
  panes.stepped.language = isSass ? 'sass' : 'ptx';
  panes.stepped.show({ rows: isSass ? parseSass(text, toEditor) : parsePtx(text, toEditor) });
  offerTabs([...listingTabs(), 'Stepping'], 'Stepping');
}

/**
 * With no commands, it only asks for the state again.
 * @param {string[]} commands
 */
function send(...commands) {
  for (const command of commands) log(`(ptxlab) ${command}`, 'muted');
  if (session) enqueue(session, () => ({ commands }));
}

/** @param {import('./breakpoints.js').Breakpoint} breakpoint */
const breakCommand = ({ line, condition }) => `break ${line}${condition ? ` if ${condition}` : ''}`;

/** It stands at the first instruction, unless there are breakpoints to run to. */
export function startDebugging() {
  const engine = field('debug-engine').value;
  const commands = breakpoints().map(breakCommand);
  const job = {
    ...sourceOptions(),
    words: wordsFor(engine),
    commands: [...commands, commands.length ? 'run' : ''],
  };
  const shared = /(?:\.shared|__shared__)\b[^;[]*?([\w$]+)\s*[[;]/.exec(editor.getValue());
  const output = launch.arguments.findIndex((argument) => /^(in)?out:/.test(argument));
  const { name = '' } = kernelParameters()[output] || {};
  field('memory-address').value =
    engine === 'quick-cpu' ? name : shared ? shared[1] : name.replace(/.*_(param_\d+)$/, '$1');
  for (const id of ['console-log', 'lanes-page', 'findings', 'warps', 'frames', 'points']) byId(id).replaceChildren();
  byId('stop-reason').textContent = 'Starting…';
  pinned.length = 0;
  originFiles.clear();
  session = {
    id: Math.random(),
    state: null,
    before: null,
    pending: 0,
    isInterrupted: false,
    around: 0,
    queue: Promise.resolve(),
    toEditor: (line) => line,
  };
  showActivity({ debugging: true });
  showCard(engine);
  editor.refresh();
  enqueue(session, () => job, editor.getValue());
}

export function endDebugging() {
  if (!session) return;
  if (session.pending) stopWork('debug');
  else work('debug', { kind: 'debug', session: session.id, end: true });
  session = null;
  marks.replace();
  showHeat([]);
  showActivity({ debugging: false });
  showCard();
  offerTabs(listingTabs());
  editor.refresh();
}

/** Pauses a session that is running, and ends one that is not, or that will not pause. */
export function stopDebugging() {
  if (session && session.pending && session.state && !session.isInterrupted) {
    session.isInterrupted = true;
    stopWork('debug', true);
  } else {
    endDebugging();
  }
}

/** @param {string} motion A command that moves. */
export function move(motion) {
  const scope = field('scope').value;
  if (session && session.pending < 3)
    send(scope && ['step', 'next', 'continue'].includes(motion) ? `${motion} ${scope}` : motion);
}

/**
 * For hover help.
 * @param {string} name
 */
export function valueOf(name) {
  const state = session && session.state;
  const row = state && state.rows.find((each) => each.name === name);
  if (!state || !row || !row.values) return undefined;
  return `In thread ${state.thread}: ${row.values[state.thread % 32] || 'not yet written'}`;
}

/**
 * @param {string} id An input.
 * @param {(text: string) => void} act
 */
function onEnter(id, act) {
  byId(id).addEventListener('keydown', ({ key }) => key === 'Enter' && act(field(id).value.trim()));
}

breakpointEvents.addEventListener('change', (event) => {
  const line = /** @type {CustomEvent<number>} */ (event).detail;
  const own = session;
  const wanted = breakpoints()
    .filter((breakpoint) => breakpoint.line === line)
    .map(breakCommand);
  const existing = () => (own && own.state ? own.state.points : []).filter(({ place }) => place.editorLine === line);
  if (own) enqueue(own, () => ({ commands: [...existing().map(({ number }) => `delete ${number}`), ...wanted] }));
});
editor.on('changes', () => {
  if (session)
    showBanner('edit', 'Debugging has ended, since the source has changed.', { 'Debug again': startDebugging });
  endDebugging();
});
editor.on('viewportChange', (_, from) => {
  if (session && session.state && !session.pending && Math.abs(from - session.around) > COUNTED_LINES) send();
});
for (const button of all('[data-command]')) button.onclick = () => move(String(button.dataset.command));
offer(byId('memory-type'), [['', 'its own type'], ...TYPES.map((type) => [type])]);
byId('memory-type').onchange = () => send();
byId('hexadecimal').onchange = () => {
  if (session) Object.assign(session, { before: null, memoryBefore: undefined });
  send();
};
onEnter('memory-address', () => send());
onEnter('chosen-block', (text) => send(`block ${text}`));
onEnter('chosen-thread', (text) => send(`thread ${text}`));
onEnter('pin', (text) => {
  field('pin').value = '';
  showPage('lanes-page');
  byId('lanes-page').scrollTop = 0;
  if (text && pinned.push(text)) send();
});
onEnter('console-input', (text) => {
  field('console-input').value = '';
  if (/^(q|quit|exit)$/.test(text)) endDebugging();
  else if (text) send(text);
});
