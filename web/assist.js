// Completion and hover help, from the server's op table.
import { textOf, work } from './api.js';
import { current } from './document.js';
import { fill, make, onRest, showTooltip } from './dom.js';
import { editor } from './editor.js';
import { explainControl, explainMnemonic } from './sass_help.js';
import { CUDA_WORDS } from './syntax.js';

/** @typedef {{text: string, help?: string}} Suggestion */

const DIRECTIVES = {
  ptx:
    '.address_size .align .const .entry .extern .file .func .global .loc .local .maxnreg .maxntid .param .pragma ' +
    '.reg .reqntid .shared .target .version .visible .pred .b8 .b16 .b32 .b64 ' +
    '.u8 .u16 .u32 .u64 .s8 .s16 .s32 .s64 .f16 .f32 .f64',
  sass: '.kernel .function .param .reg .shared .const .global .registers .subroutine .u32 .u64 .f32 .f64 .b32 .b64',
};
const NEARBY_LINES = 3000;
const MOST_SUGGESTIONS = 60;

const table = {
  /** @type {Record<string, string>} */
  help: {},
  /** @type {string[]} */
  variants: [],
  /** @type {string[]} */
  specials: [],
  /** @type {string[]} */
  mnemonics: [],
};

/** @param {string} typed Such as "fma.r". Each suggestion adds one modifier. */
function completeMnemonic(typed) {
  const names = Object.entries(table.help)
    .filter(([name]) => name.startsWith(typed))
    .map(([text, help]) => ({ text, help }));
  const longer = new Set();
  for (const variant of typed.includes('.') ? table.variants : []) {
    if (variant.startsWith(typed)) longer.add(variant.slice(0, `${variant}.`.indexOf('.', typed.length)));
  }
  return [...names, ...[...longer].filter((text) => !(text in table.help)).map((text) => ({ text }))];
}

/**
 * The names that stand near a line.
 * @param {number} line
 */
function nearbyWords(line) {
  const text = editor.getRange({ line: Math.max(line - NEARBY_LINES, 0), ch: 0 }, { line: line + NEARBY_LINES, ch: 0 });
  return new Set(text.replace(/\/\/.*/g, '').match(/(?<![\w.$%])[%$a-z_][\w$]*(?![\w$]*<)/gi));
}

/**
 * @param {string} before The line up to the word.
 * @param {string} typed
 * @param {number} line
 * @returns {Suggestion[]}
 */
function suggest(before, typed, line) {
  const { language } = current;
  const matching = (/** @type {Iterable<string>} */ words) =>
    [...new Set(words)]
      .filter((word) => word.startsWith(typed) && word !== typed)
      .sort()
      .map((text) => ({ text }));
  if (language === 'cuda')
    return matching([...`${CUDA_WORDS.keywords} ${CUDA_WORDS.builtins}`.split(' '), ...nearbyWords(line)]);
  if (typed.startsWith('.')) return matching(DIRECTIVES[language].split(' '));
  const beginsStatement = /(^|[;{}:])\s*(@\S+\s+)?$/.test(before) && /^[a-z]/i.test(typed);
  if (!beginsStatement) return matching([...nearbyWords(line), ...(language === 'ptx' ? table.specials : [])]);
  if (language === 'ptx') return completeMnemonic(typed);
  return matching(table.mnemonics).map(({ text }) => ({ text, help: explainMnemonic(text) }));
}

function hint() {
  const to = editor.getCursor();
  const text = editor.getLine(to.line).slice(0, to.ch);
  const ch = text.search(current.language === 'cuda' ? /\w*$/ : /[\w$%.]*$/);
  const suggestions = ch === text.length ? [] : suggest(text.slice(0, ch), text.slice(ch), to.line);
  /* Once the word is whole, Enter and Tab are the editor's again. */
  const isWhole = suggestions.length === 1 && suggestions[0].text === text.slice(ch);
  const list = suggestions.slice(0, isWhole ? 0 : MOST_SUGGESTIONS).map(({ text: word, help }) => ({
    text: word,
    render: (/** @type {HTMLElement} */ row) => fill(row, [word, help && make('span', 'muted', help)]),
  }));
  return { list, from: { line: to.line, ch }, to };
}

const complete = () => editor.showHint({ hint, completeSingle: false });

/**
 * @param {string} mnemonic
 * @returns {Promise<import('./dom.js').Child[]>}
 */
async function describePtx(mnemonic) {
  const { reply } = await work('check', { kind: 'explain', mnemonic });
  if (!reply.help) return [];
  return [
    reply.help,
    reply.operands.length > 0 && make('span', 'muted', reply.operands.join(', ')),
    reply.sm > 0 && `It needs sm_${reply.sm}.`,
    reply.nativeOnly && 'Only the native engine runs this variant.',
  ];
}

/**
 * @param {(name: string) => string | undefined} valueOf What the debugger knows of a register.
 */
export async function startAssistance(valueOf) {
  editor.addKeyMap({ 'Ctrl-Space': complete });
  editor.on('inputRead', (_, change) => {
    const isWord = change.origin === '+input' && /^[\w%.]$/.test(change.text[0]);
    if (isWord && !/comment|string|number/.test(editor.getTokenTypeAt(editor.getCursor()) || '')) complete();
  });
  onRest(editor.getWrapperElement(), async (event, isCurrent) => {
    const place = editor.coordsChar({ left: event.clientX, top: event.clientY }, 'window');
    const text = editor.getLine(place.line);
    const start = text.slice(0, place.ch).search(/[\w$%.:=]*$/);
    const [word] = /^[\w$%.:]*(=[\d,]+)?/.exec(text.slice(start)) || [''];
    if (!word || current.language === 'cuda' || Math.abs(editor.charCoords(place, 'window').left - event.clientX) > 16)
      return;
    const isMnemonic = editor.getTokenTypeAt({ line: place.line, ch: start + 1 }) === 'keyword';
    let paragraphs = /** @type {import('./dom.js').Child[]} */ ([valueOf(word)]);
    if (isMnemonic) paragraphs = current.language === 'ptx' ? await describePtx(word) : [explainMnemonic(word)];
    else if (current.language === 'sass') paragraphs.push(explainControl(word));
    if (isCurrent() && paragraphs.some(Boolean)) showTooltip(event, word, paragraphs);
  });

  const { reply, payload } = await work('check', { kind: 'instructions' });
  if (!reply.help) return;
  Object.assign(table, { help: reply.help, specials: reply.specials, mnemonics: Object.keys(reply.mnemonics) });
  table.variants = textOf(payload).split('\n');
}
