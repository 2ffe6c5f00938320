// A buffer's elements, as numbers and as text.

/** @param {number} bits */
function fromHalf(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const magnitude =
    exponent === 31
      ? fraction
        ? NaN
        : Infinity
      : exponent
        ? (1024 + fraction) * 2 ** (exponent - 25)
        : fraction * 2 ** -24;
  return bits >> 15 ? -magnitude : magnitude;
}

/** @type {Record<string, {new (buffer: ArrayBuffer): ArrayLike<number | bigint>, BYTES_PER_ELEMENT: number}>} */
const ARRAYS = {
  u8: Uint8Array,
  s8: Int8Array,
  u16: Uint16Array,
  s16: Int16Array,
  u32: Uint32Array,
  s32: Int32Array,
  u64: BigUint64Array,
  s64: BigInt64Array,
  f16: Uint16Array,
  bf16: Uint16Array,
  f32: Float32Array,
  f64: Float64Array,
};

/** @param {string} type */
export const sizeOf = (type) => ARRAYS[type].BYTES_PER_ELEMENT;

/**
 * @param {Uint8Array} bytes
 * @param {string} type
 * @returns {ArrayLike<number | bigint>}
 */
export function elementsOf(bytes, type) {
  const { buffer } = bytes.slice(0, bytes.length - (bytes.length % sizeOf(type)));
  if (type === 'f16') return Float32Array.from(new Uint16Array(buffer), fromHalf);
  if (type === 'bf16') return new Float32Array(Uint32Array.from(new Uint16Array(buffer), (bits) => bits << 16).buffer);
  return new ARRAYS[type](buffer);
}

/**
 * The shortest text that tells an f32 from its neighbours.
 * @param {number | bigint} value
 * @param {string} type
 */
export function formatElement(value, type) {
  if (typeof value === 'bigint' || !type.includes('f')) return String(value);
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'nan' : value < 0 ? '-inf' : 'inf';
  for (
    let digits = 1;
    type !== 'f64' && digits < 10 && !(Number.isInteger(value) && Math.abs(value) < 1e16);
    digits++
  ) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return Object.is(value, -0) ? '-0' : String(value);
}

/**
 * The least and greatest finite values, and how many others there are.
 * @param {ArrayLike<number | bigint>} values
 */
export function rangeOf(values) {
  let [low, high, others] = [Infinity, -Infinity, 0];
  for (let i = 0; i < values.length; i++) {
    const value = Number(values[i]);
    if (!Number.isFinite(value)) others++;
    else if (value < low) low = value;
    if (value > high && value < Infinity) high = value;
  }
  return low > high ? { low: 0, high: 0, others } : { low, high, others };
}
