// Plain words for SASS instructions and their control codes.

/** @type {Record<string, string>} */
const MEANINGS = {
  'ATOM ATOMG ATOMS': 'Updates memory atomically, and gives the old value.',
  BAR: 'Arrives at one of the block’s barriers, and usually waits there.',
  BMSK: 'Makes a mask of bits from a position and a length.',
  BPT: 'Traps.',
  BRA: 'Branches.',
  BREAK: 'Takes these threads out of a convergence barrier.',
  BREV: 'Reverses the order of bits.',
  BRX: 'Branches to an offset in a register.',
  BSSY: 'Notes the active threads in a convergence barrier, to meet again at BSYNC.',
  BSYNC: 'Waits for the threads that BSSY noted.',
  CALL: 'Calls a subroutine or a function.',
  CCTL: 'Controls a cache.',
  'CS2R S2R S2UR': 'Reads a special register, such as the thread’s index or the clock.',
  'DADD FADD HADD2': 'Adds floats: F for 32 bits, D for 64, H for pairs of 16.',
  'DFMA FFMA HFMA2': 'Multiplies and adds floats with one rounding: F for 32 bits, D for 64, H for pairs of 16.',
  'DMUL FMUL HMUL2': 'Multiplies floats: F for 32 bits, D for 64, H for pairs of 16.',
  'DSETP FSETP HSETP2': 'Compares floats, and combines the answer with a predicate.',
  DEPBAR: 'Waits until a scoreboard has fallen to a count.',
  EXIT: 'Ends the thread.',
  'F2F F2FP': 'Converts between widths of float.',
  F2I: 'Converts a float to an integer.',
  FCHK: 'Tells whether a division needs the slow path.',
  FLO: 'Finds the highest bit that is set.',
  'FMNMX IMNMX VIMNMX': 'Gives the lesser value if the predicate is true, and the greater if not.',
  FRND: 'Rounds a float to a whole number.',
  'FSEL SEL': 'Gives the first value if the predicate is true, and the second if not.',
  'HGMMA HMMA IMMA DMMA': 'Multiplies and accumulates matrices on the tensor cores.',
  'I2F I2FP': 'Converts an integer to a float.',
  IABS: 'Gives an integer’s magnitude.',
  IADD3: 'Adds three integers. Predicates carry out, and with .X carry in.',
  IMAD: 'Multiplies integers and adds a third. .WIDE gives 64 bits; .MOV, .SHL and .IADD are simpler uses.',
  ISETP: 'Compares integers, and combines the answer with a predicate.',
  'LD LDG LDL LDS': 'Loads from memory: G global, L local, S shared, or else generic.',
  LDC: 'Loads from a constant bank. Bank 0 has the launch’s shape and, from 0x210, the parameters.',
  LDGSTS: 'Copies from global to shared memory, without waiting.',
  LEA: 'Shifts an integer left and adds another.',
  'LOP3 PLOP3': 'Computes any function of three inputs, bit by bit, from its truth table.',
  MATCH: 'Finds the lanes that have the same value.',
  MEMBAR: 'Orders this thread’s accesses to memory.',
  MOV: 'Copies a value.',
  MUFU: 'Approximates a reciprocal, root, logarithm, exponential, sine or cosine.',
  NOP: 'Does nothing.',
  'P2R R2P': 'Moves between the predicates and the bits of a register.',
  POPC: 'Counts the bits that are set.',
  PRMT: 'Picks four bytes from two registers.',
  R2UR: 'Copies a register to a uniform one.',
  'RED REDG': 'Updates memory atomically, with no result.',
  REDUX: 'Reduces a value across the warp.',
  RET: 'Returns to the address in a register.',
  SGXT: 'Extends the sign of the low bits.',
  SHF: 'Shifts a pair of registers, and keeps one half.',
  SHFL: 'Reads another lane’s register.',
  'ST STG STL STS': 'Stores to memory: G global, L local, S shared, or else generic.',
  VIADD: 'Adds two integers.',
  'VOTE VOTEU': 'Combines a predicate across the warp.',
  WARPSYNC: 'Waits for the lanes of a mask.',
  YIELD: 'Lets the warp’s other threads run.',
};

const meanings = new Map(
  Object.entries(MEANINGS).flatMap(([names, help]) => names.split(' ').map((name) => [name, help])),
);

/** @param {string} mnemonic */
export function explainMnemonic(mnemonic) {
  const [name] = mnemonic.split('.');
  const shared = name.startsWith('U') && meanings.get(name.slice(1));
  return meanings.get(name) || (shared ? `${shared} It runs once for the warp, on uniform registers.` : '');
}

/** @param {string} word Of a control code, such as "wait=0,2". */
export function explainControl(word) {
  const [name, value = ''] = word.split('=');
  const boards = `scoreboard${value.includes(',') ? 's' : ''} ${value.replace(/,/g, ', ')}`;
  /** @type {Record<string, string>} */
  const sentences = {
    stall: `The warp’s next instruction issues ${value} cycle${value === '1' ? '' : 's'} later, at the soonest.`,
    yield: 'Another warp is preferred next.',
    write: `Holds ${boards} until the result has been written.`,
    read: `Holds ${boards} until the sources have been read.`,
    wait: `First waits for whatever holds ${boards}.`,
    spill: 'It saves or restores a register that did not fit.',
  };
  return name in sentences ? `${word}: ${sentences[name]}` : '';
}
