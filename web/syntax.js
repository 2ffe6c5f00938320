// Highlighting for PTX, SASS and CUDA, in the editor and in listings.
import { make } from './dom.js';

/** @typedef {{inComment: boolean, atStart: boolean, inMnemonic: boolean}} State */

const NUMBER = /^(0[xfd][\da-f]+|\d+(\.\d*)?(e[+-]?\d+)?)u?/i;
const PTX_SPECIAL = /^%(n?(tid|ctaid)\.[xyz]|laneid|n?warpid|n?smid|gridid|lanemask_\w+|clock\w*|globaltimer\w*)\b/;

/**
 * @param {CodeMirror.StringStream} stream
 * @param {State} state
 */
function readComment(stream, state) {
  state.inComment = !stream.match(/^.*?\*\//);
  if (state.inComment) stream.skipToEnd();
  return 'comment';
}

/**
 * A label, a guard, a directive or a mnemonic.
 * @param {CodeMirror.StringStream} stream
 * @param {State} state
 */
function readStart(stream, state) {
  if (stream.match(/^[\w$.%]+:(?!:)/)) return 'tag';
  if (stream.match(/^@!?[%\w$]+/)) return 'builtin';
  if (stream.match(/^[{}]/)) return 'bracket';
  state.atStart = false;
  state.inMnemonic = Boolean(stream.match(/^[a-z]\w*(?![\w$]*\s*[,=[])/i));
  return state.inMnemonic ? 'keyword' : null;
}

/**
 * @param {boolean} isSass
 * @returns {CodeMirror.Mode<State>}
 */
function assemblyMode(isSass) {
  return {
    lineComment: '//',
    startState: () => ({ inComment: false, atStart: true, inMnemonic: false }),
    token(stream, state) {
      if (stream.sol()) state.atStart = true;
      if (state.inMnemonic && stream.match(/^\.[\w:]+/)) return 'qualifier';
      state.inMnemonic = false;
      if (state.inComment || stream.match('/*')) return readComment(stream, state);
      if (stream.eatSpace()) return null;
      if (stream.match(/^\/\/.*/)) return 'comment';
      const start = state.atStart && readStart(stream, state);
      if (start) return start;
      if (isSass && stream.match(/^\{(stall|wait|write|read|yield)[^}]*\}?/)) return 'comment';
      if (stream.match(/^"(\\.|[^"])*"?/)) return 'string';
      if (stream.match(NUMBER)) return 'number';
      if (stream.match(isSass ? /^(SR_[\w.]+|U?RZ\b|U?PT\b)/ : PTX_SPECIAL)) return 'builtin';
      if (stream.match(/^(\.L\w+|\$[\w$]+)/)) return 'tag';
      if (stream.match(isSass ? /^U?[RPB]\d+(\.\w+)*/ : /^%[\w$]+(\.[xyzw]\b)?/)) return 'variable-2';
      if (stream.match(/^\.([usbf]\d+(x2)?|pred|bf16(x2)?|v[248])\b/)) return 'type';
      if (stream.match(/^\.[a-z_]\w*/i)) return 'meta';
      if (stream.match(/^[\w$]+/)) return 'variable';
      if (stream.next() === ';') state.atStart = true;
      return null;
    },
  };
}

const MODES = { ptx: assemblyMode(false), sass: assemblyMode(true) };

/** @param {string} list */
const wordSet = (list) => Object.fromEntries(list.split(' ').map((word) => [word, true]));

export const CUDA_WORDS = {
  keywords: '__global__ __device__ __host__ __shared__ __constant__ __restrict__ __forceinline__ __launch_bounds__',
  builtins:
    'threadIdx blockIdx blockDim gridDim warpSize __syncthreads __syncwarp __shfl_sync __shfl_up_sync ' +
    '__shfl_down_sync __shfl_xor_sync __ballot_sync __activemask atomicAdd atomicMin atomicMax atomicCAS atomicExch',
};

CodeMirror.defineMode('ptx', () => MODES.ptx);
CodeMirror.defineMode('sass', () => MODES.sass);
CodeMirror.defineMode('cuda', (options) => {
  const plain = /** @type {any} */ (CodeMirror.mimeModes['text/x-c++src']);
  const keywords = { ...plain.keywords, ...wordSet(CUDA_WORDS.keywords) };
  return CodeMirror.getMode(options, { ...plain, keywords, builtin: wordSet(CUDA_WORDS.builtins) });
});

/**
 * One line, outside the editor.
 * @param {string} text
 * @param {'ptx' | 'sass'} language
 */
export function highlight(text, language) {
  const state = { inComment: false, atStart: true, inMnemonic: false };
  const stream = new CodeMirror.StringStream(text);
  const parts = [];
  for (; !stream.eol(); stream.start = stream.pos) {
    const style = MODES[language].token(stream, state);
    parts.push(style ? make('span', `cm-${style}`, stream.current()) : stream.current());
  }
  return parts;
}
