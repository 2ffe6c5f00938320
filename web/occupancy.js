// How much of a multiprocessor a kernel can fill, by the limits in CUDA's programming guide.

/**
 * The most warps, blocks and KiB of shared memory.
 * @type {Record<number, number[]>}
 */
const LIMITS = {
  75: [32, 16, 64],
  80: [64, 32, 164],
  86: [48, 16, 100],
  89: [48, 24, 100],
  90: [64, 32, 228],
  100: [64, 32, 228],
  120: [48, 24, 100],
};
const REGISTERS_PER_SCHEDULER = 16384;
const SCHEDULERS = 4;
const RESERVED_SHARED = 1024;

export const CHIPS = Object.keys(LIMITS).map(Number);

/**
 * @param {number} value
 * @param {number} unit
 */
const roundUp = (value, unit) => Math.ceil(value / unit) * unit;

/**
 * @param {{sm: number, registers: number, shared: number}} resources A cubin's shared bytes, which from sm_90 on
 *   include the reserved KiB unless they are 0.
 * @param {{threads: number, shared: number}} launch
 * @returns {{share: number, warps: number, most: number, limit: string} | null}
 */
export function occupancy({ sm, registers, shared }, launch) {
  if (!(sm in LIMITS) || !(launch.threads > 0)) return null;
  const [most, mostBlocks, kibibytes] = LIMITS[sm];
  const blockWarps = Math.ceil(launch.threads / 32);
  const reserved = sm >= 80 && !(sm >= 90 && shared) ? RESERVED_SHARED : 0;
  const warpsByRegisters = SCHEDULERS * Math.floor(REGISTERS_PER_SCHEDULER / roundUp(registers * 32, 256));
  const blocksBy = {
    'the size of a block': Math.min(Math.floor(most / blockWarps), mostBlocks),
    registers: Math.floor(warpsByRegisters / blockWarps),
    'shared memory': Math.floor((kibibytes * 1024) / roundUp(shared + reserved + launch.shared, sm >= 80 ? 128 : 256)),
  };
  const [limit, blocks] = Object.entries(blocksBy).reduce((least, next) => (next[1] < least[1] ? next : least));
  return { share: (blocks * blockWarps) / most, warps: blocks * blockWarps, most, limit };
}
