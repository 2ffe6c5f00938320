// A launch as a `ptxlab run` command, which is also how a comment in the source keeps one.

/**
 * Its fields are as the user typed them.
 * @typedef {object} Launch
 * @property {string} kernel
 * @property {string} grid
 * @property {string} block
 * @property {string} shared
 * @property {string} maxRegisters
 * @property {boolean} fmad
 * @property {string[]} arguments
 */

export const LAUNCH_COMMENT = /^(\s*\/\/\s*)ptxlab run (.*)$/;

/** @type {Record<string, 'kernel' | 'grid' | 'block' | 'shared' | 'maxRegisters'>} */
const OPTIONS = {
  '--kernel': 'kernel',
  '--grid': 'grid',
  '--block': 'block',
  '--shared': 'shared',
  '--maxrregcount': 'maxRegisters',
};

/** @returns {Launch} */
export const blankLaunch = () => ({
  kernel: '',
  grid: '1',
  block: '32',
  shared: '',
  maxRegisters: '',
  fmad: false,
  arguments: [],
});

/** @param {string} word */
const quote = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`);

/**
 * The options that give the launch's shape, and then its arguments.
 * @param {Launch} launch
 * @param {boolean} namesKernel
 */
export function launchWords(launch, namesKernel) {
  const options = [
    ['--kernel', namesKernel ? launch.kernel : ''],
    ['--grid', launch.grid],
    ['--block', launch.block],
    ['--shared', launch.shared],
  ];
  const words = options
    .map(([name, value]) => [name, name === '--kernel' ? value : value.replace(/\s/g, '')])
    .filter(([, value]) => value)
    .flat();
  return [...words, ...(launch.arguments.some((word) => word.startsWith('--')) ? ['--'] : []), ...launch.arguments];
}

/**
 * @param {string} file
 * @param {Launch} launch
 * @param {boolean} namesKernel
 */
export function formatCommand(file, launch, namesKernel) {
  const compiling = [
    ...(launch.fmad ? ['--fmad'] : []),
    ...(launch.maxRegisters ? ['--maxrregcount', launch.maxRegisters] : []),
  ];
  return ['ptxlab', 'run', file.startsWith('-') ? `./${file}` : file, ...compiling, ...launchWords(launch, namesKernel)]
    .map(quote)
    .join(' ');
}

/** @param {string} text What follows "ptxlab run". */
export function parseCommand(text) {
  const words = (text.match(/('[^']*'|\\.|\S)+/g) || []).map((word) => word.replace(/'([^']*)'|\\(.)/g, '$1$2'));
  const launch = { ...blankLaunch(), block: '1' };
  const operands = [];
  while (words.length) {
    const word = String(words.shift());
    const [name, value] = word.split(/=(.*)/);
    if (!name.startsWith('--')) operands.push(word);
    else if (name === '--fmad') launch.fmad = true;
    else if (name in OPTIONS) launch[OPTIONS[name]] = value || words.shift() || '';
    else if (!value && !['--', '--no-cache'].includes(name)) words.shift();
  }
  return { ...launch, arguments: operands.slice(1) };
}
