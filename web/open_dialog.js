// Choosing a file of the studio's folder, or an example.
import { getJson, messageOf } from './api.js';
import { current, tryToOpen } from './document.js';
import { byId, dialog, fill, icon, make } from './dom.js';

const EXAMPLES = {
  'block_sum.ptx': 'A reduction in shared memory, with barriers',
  'collatz.ptx': 'Threads that diverge, and a call',
  'transpose.ptx': 'Bank conflicts to find and mend',
  'saxpy.ptx': 'The smallest useful kernel',
  'mandelbrot.cu': 'CUDA C++ that draws a picture',
  'warp_sum.sass': 'Machine code written by hand',
};

/** @type {import('./document.js').Place} */
export const WELCOME = { kind: 'example', name: 'block_sum.ptx' };

/** @param {import('./document.js').Place} place */
function choose(place) {
  dialog('open-dialog').close();
  tryToOpen(place);
}

/** @param {string[]} parts The folder's path. */
async function showFolder(parts) {
  byId('folder-name').textContent = [current.folder.replace(/.*\//, ''), ...parts].join(' / ');
  /** @type {{folders: string[], files: string[], problem?: string}} */
  const { folders, files, problem } = await getJson('api/folder', { path: parts.join('/') }).catch((error) => ({
    folders: [],
    files: [],
    problem: messageOf(error),
  }));
  const entry = (/** @type {string} */ kind, /** @type {string} */ name, /** @type {() => void} */ onclick) =>
    make('button', { onclick }, icon(kind), name);
  fill(byId('entries'), [
    parts.length > 0 && entry('folder', '..', () => showFolder(parts.slice(0, -1))),
    ...folders.sort().map((name) => entry('folder', name, () => showFolder([...parts, name]))),
    ...files
      .sort()
      .map((name) => entry('file', name, () => choose({ kind: 'file', name: [...parts, name].join('/') }))),
    !files.length && make('p', 'empty', problem || 'No .ptx, .cu or .sass files here.'),
  ]);
}

export function showOpenDialog() {
  fill(
    byId('examples'),
    Object.entries(EXAMPLES).map(([name, summary]) =>
      make('button', { onclick: () => choose({ kind: 'example', name }) }, name, make('span', 'muted', summary)),
    ),
  );
  byId('new-file').onclick = () => tryToOpen({ kind: 'new', name: 'untitled.ptx' });
  showFolder(current.place.kind === 'file' ? current.place.name.split('/').slice(0, -1) : []);
  if (!dialog('open-dialog').open) dialog('open-dialog').showModal();
}
