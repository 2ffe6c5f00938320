// A file is saved in the encoding and with the line endings that it came in.

/** @typedef {{charset: string, marked: boolean, newline: string}} Encoding `marked`: it has a byte order mark. */

/** @type {Encoding} */
export const USUAL_ENCODING = { charset: 'UTF-8', marked: false, newline: '\n' };

/** @param {Uint8Array} bytes */
function charsetOf(bytes) {
  if ((bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] && bytes[1] === 0)) return 'UTF-16LE';
  if ((bytes[0] === 0xfe && bytes[1] === 0xff) || (bytes[0] === 0 && bytes[1])) return 'UTF-16BE';
  return 'UTF-8';
}

/**
 * Bytes that are not UTF-8 are taken one to a character, which keeps them whatever they meant.
 * @param {Uint8Array} bytes
 * @returns {{text: string, encoding: Encoding}}
 */
export function decode(bytes) {
  let charset = charsetOf(bytes);
  let text;
  try {
    text = new TextDecoder(charset, { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch (error) {
    charset = 'Latin-1';
    text = new TextDecoder('utf-16le').decode(Uint16Array.from(bytes));
  }
  if (/\0[^\0]/.test(text)) throw new Error('It is not a text file in UTF-8, UTF-16 or an 8-bit encoding.');
  const marked = text.startsWith('\ufeff');
  const [newline] = /\r\n|\r|\n/.exec(text) || ['\n'];
  return { text: text.slice(Number(marked)).replace(/\r\n?/g, '\n'), encoding: { charset, marked, newline } };
}

/**
 * Text that has outgrown Latin-1 becomes UTF-8.
 * @param {string} plain
 * @param {Encoding} encoding
 */
export function encode(plain, { charset, marked, newline }) {
  const text = (marked ? '\ufeff' : '') + plain.replace(/\n/g, newline);
  if (charset === 'UTF-8' || (charset === 'Latin-1' && /[\u0100-\uffff]/.test(text)))
    return new TextEncoder().encode(text);
  const width = charset === 'Latin-1' ? 1 : 2;
  const view = new DataView(new ArrayBuffer(text.length * width));
  for (let i = 0; i < text.length; i++) {
    if (width === 1) view.setUint8(i, text.charCodeAt(i));
    else view.setUint16(2 * i, text.charCodeAt(i), charset === 'UTF-16LE');
  }
  return new Uint8Array(view.buffer);
}

/** @param {Encoding} encoding */
export function describeEncoding({ charset, newline }) {
  return `${charset}${newline === '\n' ? '' : newline === '\r' ? ', CR' : ', CRLF'}`;
}
