// The file in the editor: opening, saving, unsaved text, and changes made elsewhere.
import { RequestError, getJson, messageOf, request } from './api.js';
import { ask, byId, hideBanner, make, showBanner } from './dom.js';
import { editor, loadText } from './editor.js';
import { USUAL_ENCODING, decode, describeEncoding, encode } from './encoding.js';
import { loadDraft, recall, remember, storeDraft } from './storage.js';

/** @typedef {{kind: 'file' | 'example' | 'new', name: string}} Place */

const MISSING = 'none';
const POLL_MILLISECONDS = 1000;
const SMALL_LINES = 5000;
const TEMPLATE = `.version 8.0
.target sm_75
.address_size 64

.visible .entry kernel(.param .u64 result)
{
    .reg .u32 %i;
    .reg .u64 %address;

    mov.u32 %i, %tid.x;
    ld.param.u64 %address, [result];
    mad.wide.u32 %address, %i, 4, %address;
    st.global.u32 [%address], %i;
    ret;
}
`;

export const current = {
  folder: '',
  /** @type {Place} */
  place: { kind: 'new', name: 'untitled.ptx' },
  /** @type {'ptx' | 'cuda' | 'sass'} */
  language: 'ptx',
  encoding: USUAL_ENCODING,
  /** Of the version on disk that the text is based on, and of the last one that the user was told of. */
  stamp: MISSING,
  noticedStamp: MISSING,
  savedText: '',
  isDirty: false,
};

/** Sends "open" once another document is in the editor, and "rename" once this one is saved elsewhere. */
export const documentEvents = new EventTarget();

export const documentKey = (place = current.place) => `${current.folder} ${place.kind} ${place.name}`;

let draftTimer = 0;
let isSaving = false;
let isLost = false;

function showState() {
  const { kind, name } = current.place;
  const states = { file: current.stamp === MISSING ? 'new' : '', example: 'example', new: 'new' };
  byId('file-name').textContent = name;
  byId('file-state').textContent = current.isDirty ? 'unsaved' : states[kind];
  byId('format').textContent = `${current.language.toUpperCase()}, ${describeEncoding(current.encoding)}`;
  document.title = `${current.isDirty ? '• ' : ''}${name} · ptxlab studio`;
}

function keepDraft() {
  const text = editor.getValue();
  clearTimeout(draftTimer);
  draftTimer = 0;
  current.isDirty = text !== current.savedText;
  showState();
  storeDraft(documentKey(), current.isDirty ? { text, stamp: current.stamp } : null).catch(() => {
    showBanner('draft', 'This browser will not keep unsaved text, so a reload would lose it.');
  });
}

function noteEdit() {
  clearTimeout(draftTimer);
  if (editor.lineCount() < SMALL_LINES) keepDraft();
  else draftTimer = window.setTimeout(keepDraft, 400);
}

/** @param {Place} place */
function moveTo(place) {
  current.place = place;
  current.language = /\.cuh?$/i.test(place.name) ? 'cuda' : /\.sass$/i.test(place.name) ? 'sass' : 'ptx';
  editor.setOption('mode', current.language);
  remember('document', { folder: current.folder, place }, 'sessionStorage');
  remember(`document ${current.folder}`, place);
}

/** @param {Place} place */
async function read({ kind, name }) {
  const blank = { text: /\.ptx$/i.test(name) ? TEMPLATE : '', encoding: USUAL_ENCODING, stamp: MISSING };
  if (kind === 'new') return blank;
  try {
    const response = await (kind === 'file' ? request('api/file', { path: name }) : request(`examples/${name}`));
    return {
      ...decode(new Uint8Array(await response.arrayBuffer())),
      stamp: response.headers.get('X-Stamp') || MISSING,
    };
  } catch (error) {
    if (error instanceof RequestError && error.status === 404) return blank;
    throw error;
  }
}

/**
 * With any text that was left unsaved in it.
 * @param {Place} place
 */
async function openDocument(place) {
  if (draftTimer) keepDraft();
  const [file, draft] = await Promise.all([read(place), loadDraft(documentKey(place))]);
  const stamp = draft && draft.text !== file.text ? draft.stamp : file.stamp;
  const text = draft ? draft.text : file.text;
  Object.assign(current, {
    encoding: file.encoding,
    stamp,
    noticedStamp: stamp,
    savedText: file.text,
    isDirty: text !== file.text,
  });
  moveTo(place);
  loadText(text, current.language);
  showState();
  hideBanner('disk');
  hideBanner('draft');
  if (current.isDirty) showBanner('draft', 'Your unsaved text was restored.', { 'Discard it': () => reload() });
  documentEvents.dispatchEvent(new Event('open'));
}

/** @param {Place} place */
export function tryToOpen(place) {
  return openDocument(place).then(
    () => true,
    (error) => {
      showBanner('file', `Cannot open ${place.name}. ${messageOf(error)}`);
      return false;
    },
  );
}

/**
 * As one edit, which can be undone.
 * @param {string} text
 */
export function replaceText(text) {
  const cursor = editor.getCursor();
  const { left, top } = editor.getScrollInfo();
  editor.replaceRange(text, { line: 0, ch: 0 }, { line: editor.lineCount(), ch: 0 });
  editor.setCursor(cursor);
  editor.scrollTo(left, top);
}

/** @param {boolean} onlyIfClean */
async function reload(onlyIfClean = false) {
  const { place } = current;
  const file = await read(place).catch((error) => showBanner('file', `Cannot read ${place.name}. ${messageOf(error)}`));
  if (!file || place !== current.place) return;
  if (onlyIfClean && editor.getValue() !== current.savedText) {
    reportConflict(file.stamp);
    return;
  }
  Object.assign(current, {
    encoding: file.encoding,
    stamp: file.stamp,
    noticedStamp: file.stamp,
    savedText: file.text,
  });
  replaceText(file.text);
  keepDraft();
}

/** @param {string} stamp The file's now. */
function reportConflict(stamp) {
  const { name } = current.place;
  current.noticedStamp = stamp;
  if (stamp === MISSING)
    showBanner('disk', `${name} has been removed from disk.`, { 'Save it again': () => write(name, stamp) });
  else
    showBanner('disk', `${name} has changed on disk, and you have unsaved edits.`, {
      'Load the file': () => reload(),
      'Overwrite it': () => write(name, stamp),
    });
}

/**
 * @param {string} path
 * @param {string} stamp What the file must have for the save to go ahead.
 */
async function write(path, stamp) {
  const text = editor.getValue();
  const { place } = current;
  isSaving = true;
  try {
    const saved = await (
      await request('api/file', { path, stamp }, { method: 'PUT', body: encode(text, current.encoding) })
    ).json();
    if (place !== current.place) return;
    Object.assign(current, { stamp: saved.stamp, noticedStamp: saved.stamp, savedText: text });
    if (place.kind !== 'file' || place.name !== saved.path) {
      storeDraft(documentKey(), null).catch(() => null);
      moveTo({ kind: 'file', name: saved.path });
      documentEvents.dispatchEvent(new Event('rename'));
    }
    keepDraft();
    for (const topic of ['disk', 'draft', 'file']) hideBanner(topic);
  } catch (error) {
    if (!(error instanceof RequestError && error.status === 409)) {
      showBanner('file', `Not saved. ${messageOf(error)}`);
      return;
    }
    const found = await getJson('api/stamp', { path });
    if (place.kind === 'file' && place.name === found.path) reportConflict(found.stamp);
    else showBanner('disk', `${path} exists already.`, { 'Replace it': () => write(path, found.stamp) });
  } finally {
    isSaving = false;
  }
}

export async function saveAs() {
  const path = await ask(`Save under ${current.folder} as`, current.place.name);
  if (path) await write(path, MISSING);
}

export const save = () => (current.place.kind === 'file' ? write(current.place.name, current.stamp) : saveAs());

function download() {
  const href = URL.createObjectURL(new Blob([encode(editor.getValue(), current.encoding)]));
  make('a', { href, download: current.place.name.replace(/.*\//, '') }).click();
}

async function poll() {
  const { place, noticedStamp } = current;
  try {
    const { stamp } = await getJson('api/stamp', { path: place.kind === 'file' ? place.name : '.' });
    isLost = false;
    hideBanner('server');
    const isSettled = place === current.place && noticedStamp === current.noticedStamp && !isSaving;
    if (place.kind !== 'file' || !isSettled || stamp === noticedStamp) return;
    if (stamp === MISSING) reportConflict(stamp);
    else await reload(true);
  } catch (error) {
    if (!isLost)
      showBanner('server', `${messageOf(error)} Your text is kept in this browser.`, { 'Download a copy': download });
    isLost = true;
  } finally {
    setTimeout(poll, POLL_MILLISECONDS);
  }
}

/**
 * Opens what this tab had, else the file that the command named, else what was last open in this folder.
 * @param {{folder: string, file: string}} session
 * @param {Place} welcome
 */
export async function startDocuments({ folder, file }, welcome) {
  current.folder = folder;
  const token = document.baseURI;
  const tab = recall('document', { folder: '', place: welcome }, 'sessionStorage');
  const isReload = tab.folder === folder && (!file || recall('token', '', 'sessionStorage') === token);
  remember('token', token, 'sessionStorage');
  const place = isReload
    ? tab.place
    : file
      ? { kind: /** @type {const} */ ('file'), name: file }
      : recall(`document ${folder}`, welcome);
  if (!(await tryToOpen(place))) await openDocument(welcome);
  editor.on('changes', noteEdit);
  addEventListener('beforeunload', () => draftTimer && keepDraft());
  setTimeout(poll, POLL_MILLISECONDS);
}
