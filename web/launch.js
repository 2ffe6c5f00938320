// The launch form, made from the kernel's parameters.
import { LAUNCH_COMMENT, blankLaunch, formatCommand, launchWords, parseCommand } from './command_line.js';
import { current, documentKey } from './document.js';
import { byId, field, fill, make, offer } from './dom.js';
import { editor } from './editor.js';
import { recall, remember } from './storage.js';

/** @typedef {{name: string, type: string, size: number, label: string}} Parameter */
/** @typedef {{name: string, title: string, parameters: Parameter[]}} Kernel */

export const TYPES = ['u8', 's8', 'u16', 's16', 'u32', 's32', 'u64', 's64', 'f16', 'bf16', 'f32', 'f64'];
const KINDS = [
  ['out', 'output'],
  ['iota', '0, 1, 2…'],
  ['rand', 'random'],
  ['list', 'list'],
  ['in', 'file'],
  ['', 'value'],
];
/** @type {['grid' | 'block' | 'shared' | 'maxRegisters', string][]} */
const FIELDS = [
  ['grid', 'grid'],
  ['block', 'block'],
  ['shared', 'shared'],
  ['maxRegisters', 'max-registers'],
];
const COMMENT_LINES = 100;
const USUAL_SECONDS = 10;
const COMPILING_SECONDS = 300;
const MOST_SECONDS = 3600;

export const launch = blankLaunch();

/** Sends "change" when a field that the machine code depends on has changed. */
export const launchEvents = new EventTarget();

/** @type {Kernel[]} */
let kernels = [];
let shownSignature = '';
/**
 * The arguments that are still guesses, which follow the launch's shape.
 * @type {Set<number>}
 */
const guessed = new Set();
/** The launch comment as it was last read. */
let comment = '';

/** @param {string} extent */
export const extentOf = (extent) => [...extent.split(','), '1', '1'].slice(0, 3).map((size) => Number(size) || 1);
/** @param {string} extent */
const countOf = (extent) => extentOf(extent).reduce((product, size) => product * size);

/** @param {string} size As `--shared` takes it: 4096 or 48K. */
const bytesOf = (size) => (Number.parseInt(size) || 0) * (/k/i.test(size) ? 1024 : 1);

export const launchShape = () => ({ threads: countOf(launch.block), shared: bytesOf(launch.shared) });
const timeout = () => field('timeout').value.trim() || String(USUAL_SECONDS);
/** The launch's own timeout does not count compiling, and says where the kernel was. This one ends the process. */
export const workerSeconds = () => Math.min(Math.max(Number(timeout()) || 0, 0) + COMPILING_SECONDS, MOST_SECONDS);

/** @param {string} engine */
export const wordsFor = (engine) => ['--engine', engine, '--timeout', timeout(), ...launchWords(launch, true)];

export function kernelParameters() {
  const kernel = kernels.find(({ name }) => name === launch.kernel);
  return kernel ? kernel.parameters : [];
}

/**
 * Compilers number the parameters, so CUDA's names are taken from its source where that is plain enough.
 * @param {Kernel} kernel
 * @param {string} source
 */
function labelParameters({ title, parameters }, source) {
  const definitions =
    current.language === 'cuda' ? [...source.matchAll(/__global__[^;{]*?(\w+)\s*\(([^()]*)\)\s*\{/g)] : [];
  const [, , list = ''] =
    definitions.find(([, name]) => name === title.replace(/[<(].*/, '').replace(/.*::/, '')) || [];
  const names = list.split(',').map((declaration) => (/(\w+)\s*(\[\w*\])?\s*$/.exec(declaration) || [])[1]);
  parameters.forEach((parameter, index) => {
    parameter.label =
      (names.length === parameters.length && names[index]) || parameter.name.replace(/.*_param_(\d+)$/, 'param $1');
  });
}

const command = () => formatCommand(current.place.name, launch, kernels.length > 1);

export function keepLaunch() {
  byId('command').textContent = byId('command').title = command();
  remember(`launch ${documentKey()}`, { launch, comment });
}

/** The comment's line, counted from 0, or -1. */
function findComment() {
  for (let line = 0; line < Math.min(editor.lineCount(), COMMENT_LINES); line++) {
    if (LAUNCH_COMMENT.test(editor.getLine(line))) return line;
  }
  return -1;
}

const readComment = () => (LAUNCH_COMMENT.exec(editor.getLine(findComment()) || '') || ['', '', ''])[2];

function writeComment() {
  const line = findComment();
  if (line < 0) editor.replaceRange(`// ${command()}\n`, { line: 0, ch: 0 });
  else editor.replaceRange(command(), { line, ch: editor.getLine(line).indexOf('ptxlab run') }, { line, ch: Infinity });
}

function showFields() {
  for (const [name, id] of FIELDS) field(id).value = launch[name];
  field('fmad').checked = launch.fmad;
  shownSignature = '';
}

/**
 * The last address is taken for the output, and the others for inputs.
 * @param {Parameter[]} parameters
 * @param {number} index
 * @param {string} source
 */
function guessArgument(parameters, index, source) {
  const isAddress = (/** @type {Parameter} */ { type, size }) => size === 8 && /^[ub]64$/.test(type);
  const count = countOf(launch.grid) * countOf(launch.block);
  const [, type = 'u32'] =
    /\bst(?:\.global)?(?:\.v\d)?\.([usf](?:8|16|32|64))\b/.exec(source) || /\b(float) *\*/.exec(source) || [];
  const parameter = parameters[index];
  if (!isAddress(parameter))
    return parameter.size > 8 ? 'bytes:FILE' : parameter.type.startsWith('f') ? '1' : String(count);
  return `${parameters.slice(index + 1).some(isAddress) ? 'iota' : 'out'}:${type.replace('float', 'f32')}:${count}`;
}

/**
 * @param {Parameter} parameter
 * @param {number} index
 * @returns {HTMLElement}
 */
function parameterRow(parameter, index) {
  const { label: name, size, type: declared } = parameter;
  const [, kind = '', type = '', rest] =
    /^(?:(out|iota|rand|list):(\w+):|in:)?(.*)$/s.exec(launch.arguments[index]) || [];
  const kindChoice = offer(make('select'), KINDS, launch.arguments[index].startsWith('in:') ? 'in' : kind);
  const typeChoice = offer(
    make('select'),
    TYPES.map((option) => [option]),
    type.replace(/^i/, 's') || 'f32',
  );
  const input = make('input', { value: rest });
  /** @type {Record<string, string>} */
  const hints = { '': `.${declared}`, in: 'file.npy', list: '1,2,3' };
  const update = () => {
    typeChoice.hidden = ['', 'in'].includes(kindChoice.value);
    input.placeholder = hints[kindChoice.value] || 'count';
    input.title = `.${declared}: ${input.placeholder}`;
    launch.arguments[index] = [kindChoice.value, typeChoice.hidden ? '' : typeChoice.value]
      .filter(Boolean)
      .concat(input.value.trim())
      .join(':');
  };
  kindChoice.hidden = (size !== 8 || declared === 'f64') && !kindChoice.value;
  kindChoice.setAttribute('aria-label', `Kind of ${name}`);
  typeChoice.setAttribute('aria-label', `Type of ${name}`);
  input.setAttribute('aria-label', name);
  update();
  const label = make('code', { title: `.${declared} ${parameter.name}` }, name);
  const oninput = () => {
    guessed.delete(index);
    update();
  };
  return make('div', { className: 'setting', oninput }, label, kindChoice, typeChoice, input);
}

/** @param {string} source */
function showParameters(source) {
  const parameters = kernelParameters();
  for (const index of guessed) {
    if (parameters[index]) launch.arguments[index] = guessArgument(parameters, index, source);
  }
  fill(byId('parameters'), parameters.map(parameterRow));
}

/**
 * After each check that found no errors.
 * @param {Kernel[]} found
 * @param {string} source
 */
export function showKernels(found, source) {
  kernels = found;
  if (readComment() !== comment) {
    comment = readComment();
    if (comment) Object.assign(launch, parseCommand(comment));
    if (comment) guessed.clear();
    showFields();
  }
  const kernel =
    kernels.find(({ name, title }) => name === launch.kernel || title.split('(')[0] === launch.kernel) || kernels[0];
  if (kernel) labelParameters(kernel, source);
  const signature = JSON.stringify([kernels.map(({ name }) => name), kernel]);
  if (signature === shownSignature) return;
  shownSignature = signature;
  if (kernel) {
    launch.kernel = kernel.name;
    launch.arguments = kernel.parameters.map((_, index) => launch.arguments[index]);
    launch.arguments.forEach((argument, index) => argument || guessed.add(index));
  }
  offer(
    byId('kernel'),
    kernels.map(({ name, title }) => [name, title]),
    launch.kernel,
  );
  showParameters(source);
  keepLaunch();
}

/** What the form last held for this document, unless its comment has changed since. */
export function loadLaunch() {
  comment = readComment();
  const kept = recall(`launch ${documentKey()}`, { launch: blankLaunch(), comment: '' });
  Object.assign(launch, comment && comment !== kept.comment ? parseCommand(comment) : kept.launch);
  kernels = [];
  guessed.clear();
  offer(byId('kernel'), []);
  fill(byId('parameters'), []);
  showFields();
  keepLaunch();
}

const announce = () => launchEvents.dispatchEvent(new Event('change'));

byId('launch-form').onsubmit = (event) => event.preventDefault();
byId('launch-form').oninput = ({ target }) => {
  for (const [name, id] of FIELDS) launch[name] = field(id).value.trim();
  launch.fmad = field('fmad').checked;
  if (guessed.size && ['grid', 'block'].some((id) => byId(id) === target)) showParameters(editor.getValue());
  keepLaunch();
  if (['block', 'shared', 'max-registers', 'fmad'].some((id) => byId(id) === target)) announce();
};
byId('kernel').onchange = () => {
  Object.assign(launch, { kernel: field('kernel').value, arguments: [] });
  announce();
};
byId('keep-launch').onclick = writeComment;
byId('copy').onclick = () => navigator.clipboard.writeText(command());
