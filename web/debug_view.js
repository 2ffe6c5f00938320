// What the debugger shows of a stop: the threads, the registers of every lane, and memory.
import { ask, byId, field, fill, make, plural, removeButton } from './dom.js';
import { goToLine } from './editor.js';

/** @typedef {{line: number, editorLine: number, file: string, origin: number}} Place */
/** @typedef {Record<'threads' | 'alive' | 'active' | 'enabled', number> & {place: Place, laneLines: number[]}} Warp */
/** @typedef {{name: string, type?: string, values?: (string | null)[], problem?: string}} Register */
/**
 * @typedef {object} State
 * @property {string} reason
 * @property {number} point
 * @property {number} block
 * @property {number} thread
 * @property {number} steps
 * @property {boolean} onGpu
 * @property {Place} place
 * @property {Warp[]} warps
 * @property {{name: string, place: Place}[]} frames
 * @property {{number: number, expression: string, place: Place}[]} points
 * @property {{message: string, place: Place}[]} findings
 * @property {number[][]} counts
 * @property {Register[]} rows The pinned expressions, and then the registers.
 */
/**
 * @typedef {object} Memory
 * @property {string} [problem] In place of the rest.
 * @property {string} address
 * @property {string} type
 * @property {number} size
 * @property {number} space
 * @property {string[]} values
 */
/** @typedef {(...commands: string[]) => void} Send */

const LANES = Array.from({ length: 32 }, (_, lane) => lane);
const FEW_ROWS = 16;
const SPACES = ['generic', 'global', 'shared', 'local', 'const', 'param'];

/**
 * @param {number} mask
 * @param {number} lane
 */
const has = (mask, lane) => Boolean((mask >>> lane) & 1);

/** @param {Place} place */
const nameLine = ({ editorLine, line }) => `line ${editorLine || line}`;

/** @param {State} state */
export const warpIndex = (state) => Math.floor(state.thread / 32);

/** @param {State} state */
export function describeStop({ reason, point, place, onGpu, steps }) {
  const line = nameLine(place);
  /** @type {Record<string, string>} */
  const words = {
    start: steps ? 'Nothing earlier is recorded' : 'Before the first instruction',
    step: place.line ? `Stopped at ${line}` : 'The warp has exited',
    breakpoint: `Breakpoint at ${line}${onGpu ? ', on the GPU' : ''}`,
    watchpoint: `Watchpoint ${point} has changed`,
    exited: 'The warp has exited',
    finished: 'The launch has finished',
    fault: `Fault at ${line}`,
    interrupted: `Paused at ${line}`,
    timeout: `Paused at ${line} by the timeout`,
  };
  return words[reason];
}

/**
 * @param {string} style
 * @param {Place} place
 * @param {string} text
 */
function placeEntry(style, place, text) {
  return make(
    'button',
    { className: `entry ${style}`, onclick: () => goToLine(place.editorLine) },
    make('span', 'spring', text),
    place.line > 0 && make('span', 'muted', nameLine(place)),
  );
}

/**
 * @param {State} state
 * @param {string[]} complaints
 * @param {Send} send
 */
export function showThreads(state, complaints, send) {
  const none = make('span', 'muted', 'None');
  field('chosen-block').value = String(state.block);
  field('chosen-thread').value = String(state.thread);
  fill(byId('findings'), [
    ...complaints.map((text) => make('div', 'entry bad', make('span', 'spring', text))),
    ...state.findings.map(({ message, place }) => placeEntry('', place, message)),
  ]);
  fill(
    byId('warps'),
    state.warps.map(({ threads, alive, active, place }, index) => {
      const lanes = LANES.map((lane) =>
        make('i', has(active, lane) ? 'active' : has(alive, lane) ? 'alive' : has(threads, lane) ? '' : 'absent'),
      );
      const entry = make(
        'button',
        { className: 'entry', title: `Warp ${index}`, onclick: () => send(`warp ${index}`) },
        make('span', '', index),
        make('span', 'mask', ...lanes),
        make('span', 'muted', !alive ? 'exited' : active ? nameLine(place) : 'waits'),
      );
      entry.setAttribute('aria-current', String(index === warpIndex(state)));
      return entry;
    }),
  );
  fill(
    byId('frames'),
    state.frames.length ? state.frames.map(({ name, place }) => placeEntry('', place, name)) : [none.cloneNode(true)],
  );
  fill(
    byId('points'),
    !state.points.length
      ? [none]
      : state.points.map(({ number, expression, place }) =>
          make(
            'div',
            '',
            placeEntry('', place, !place.line ? `watch ${expression}` : expression ? `if ${expression}` : 'always'),
            removeButton('Remove', () => send(`delete ${number}`)),
          ),
        ),
  );
}

/**
 * @param {State} state
 * @param {number} lane
 * @param {Send} send
 */
function laneHeading(state, lane, send) {
  const { alive, active, enabled, laneLines } = state.warps[warpIndex(state)];
  const thread = warpIndex(state) * 32 + lane;
  const [style, title] = has(enabled, lane)
    ? ['on', 'runs this line']
    : has(active, lane)
      ? ['guarded', 'is here, but its guard is false']
      : ['', has(alive, lane) ? `waits ${laneLines[lane] ? `at line ${laneLines[lane]}` : 'elsewhere'}` : 'has exited'];
  const className = `${style} ${thread === state.thread ? 'chosen' : ''}`;
  const heading = make(
    'th',
    { className, title: `Thread ${thread} ${title}`, onclick: () => send(`thread ${thread}`) },
    thread,
  );
  heading.dataset.lane = String(lane);
  return heading;
}

/**
 * A whole address or f64 would make every column wide.
 * @param {string} value
 * @param {string | undefined} type
 */
function abbreviate(value, type) {
  if (type === 'f64') return value.replace(/(\.\d{7})\d+/, '$1…');
  const digits = /^[us]64$/.test(type || '') && /^\d/.test(value) ? BigInt(value).toString(16) : '';
  return /^(.{12}|.0{4}.{10})$/.test(digits) ? `0x…${digits.slice(-5)}` : value;
}

/**
 * @param {State} state
 * @param {State | null} before What to mark changes against.
 * @param {{count: number, remove: (index: number) => void}} pinned
 * @param {Send} send
 */
export function showLanes(state, before, pinned, send) {
  const { threads, active } = state.warps[warpIndex(state)];
  const lanes = LANES.filter((lane) => has(threads, lane));
  const earlier = new Map(before ? before.rows.map(({ name, values }) => [name, values]) : []);
  /* A compiler uses each register once, so most of a long list are still to be written. */
  const shown = state.rows.filter(
    ({ values }, index) => index < pinned.count || state.rows.length <= FEW_ROWS || !values || values.some(Boolean),
  );
  const rows = shown.map(({ name, type, values, problem }, index) => {
    const old = earlier.get(name);
    const heading = make(
      'th',
      '',
      make(
        'span',
        '',
        name,
        index < pinned.count ? removeButton('Remove', () => pinned.remove(index)) : make('span', 'muted', type),
      ),
    );
    if (!values) return make('tr', '', heading, make('td', { className: 'bad', colSpan: lanes.length }, problem));
    const cells = lanes.map((lane) => {
      const style =
        old && old[lane] !== values[lane]
          ? 'changed'
          : !has(active, lane)
            ? 'off'
            : values[lane] === null
              ? 'unset'
              : '';
      const value = values[lane] || '';
      return make('td', { className: style, title: value }, abbreviate(value, type) || '·');
    });
    const ondblclick = async (/** @type {MouseEvent} */ { target }) => {
      const lane = cells.indexOf(/** @type {HTMLTableCellElement} */ (target));
      const thread = warpIndex(state) * 32 + lane;
      const value = lane >= 0 && (await ask(`Set ${name} in thread ${thread} to`, values[lane] || ''));
      if (value) send(`thread ${thread}`, `set ${name} = ${value}`);
    };
    return make('tr', { ondblclick }, heading, ...cells);
  });
  const page = byId('lanes-page');
  const head = make('tr', '', make('th', '', 'thread'), ...lanes.map((lane) => laneHeading(state, lane, send)));
  fill(page, [make('table', 'grid', make('thead', '', head), make('tbody', '', ...rows))]);
  const changed = rows.find((row) => row.querySelector('.changed'));
  if (changed && !pinned.count)
    page.scrollTop = Math.min(
      Math.max(page.scrollTop, changed.offsetTop + 2 * changed.offsetHeight - page.clientHeight),
      changed.offsetTop - 2 * head.offsetHeight,
    );
  const chosen = /** @type {HTMLElement} */ (head.querySelector('.chosen'));
  const fixed = head.cells[0].offsetWidth;
  page.scrollLeft = Math.min(
    Math.max(page.scrollLeft, chosen.offsetLeft + 2 * chosen.offsetWidth - page.clientWidth),
    chosen.offsetLeft - fixed,
  );
}

/**
 * @param {Memory | undefined} memory
 * @param {Memory | undefined} before
 * @param {Send} send
 */
export function showMemory(memory, before, send) {
  byId('memory-summary').textContent = '';
  if (!memory || memory.problem || !memory.values.length) {
    const reason = !memory
      ? 'Name a variable, a parameter or a register that holds an address.'
      : memory.problem || `There is no ${SPACES[memory.space]} memory at ${memory.address}.`;
    fill(byId('memory'), [make('p', 'empty', reason)]);
    return;
  }
  const { address, type, size, space, values } = memory;
  const old = before && before.address === address && before.type === type ? before.values : values;
  const longest = Math.max(6, ...values.map((value) => value.length));
  const columns =
    2 ** Math.min(Math.floor(Math.log2(Math.max((byId('state').clientWidth - 160) / (7 * longest + 18), 2))), 5);
  const addressOf = (/** @type {number} */ index) => `0x${(BigInt(address) + BigInt(index * size)).toString(16)}`;
  const cell = (/** @type {number} */ index) => {
    const ondblclick = async () => {
      const value = await ask(`Set element ${index} to`, values[index]);
      if (value) send(`set ${space ? `${SPACES[space]}.` : ''}${type}[${addressOf(index)}] = ${value}`);
    };
    return make(
      'td',
      { className: old[index] === values[index] ? '' : 'changed', title: `Element ${index}`, ondblclick },
      values[index],
    );
  };
  const rows = Array.from({ length: Math.ceil(values.length / columns) }, (_, row) =>
    make(
      'tr',
      '',
      make('th', 'muted', addressOf(row * columns)),
      ...values.slice(row * columns, (row + 1) * columns).map((__, column) => cell(row * columns + column)),
    ),
  );
  byId('memory-summary').textContent =
    `${plural(values.length, `${type} element`)} of ${space ? SPACES[space] : 'global'} memory`;
  fill(byId('memory'), [make('table', 'grid', make('tbody', '', ...rows))]);
}
