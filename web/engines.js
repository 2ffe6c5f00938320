// The machine that the server is on, and the engines that it offers for the editor's language.
import { work } from './api.js';
import { current } from './document.js';
import { byId, fill, make, offer } from './dom.js';
import { recall, remember } from './storage.js';

export const machine = { gpu: '', sm: 0, isKnown: false };

/** @param {string} engine */
const runsOnGpu = (engine) => engine !== 'cpu' && engine !== 'quick-cpu';

/** @param {string} engine */
export const labelOf = (engine) => (engine === 'quick-cpu' && current.language === 'sass' ? 'emulator' : engine);

/** @param {string} engine */
export const deviceOf = (engine) => (runsOnGpu(engine) ? machine.gpu : 'the CPU');

function available() {
  const onGpu =
    current.language === 'sass' ? ['native'] : ['interp', ...(machine.sm === 90 ? ['quick'] : []), 'native'];
  return [...(machine.gpu ? onGpu : []), ...(current.language === 'sass' ? [] : ['cpu']), 'quick-cpu'];
}

const settingName = () => `engines ${available().join(' ')}`;

/** By default those on the GPU, or with none all. */
export function chosenEngines() {
  return recall(
    settingName(),
    available().filter((engine) => runsOnGpu(engine) || !machine.gpu),
  );
}

/** @param {string} [debugging] The engine of a debugging session. */
export function showCard(debugging) {
  const engines = debugging ? [debugging] : chosenEngines();
  const card = machine.gpu ? `${machine.gpu}, sm_${machine.sm}` : 'No GPU';
  const names = engines.map(labelOf).join(', ') || 'no engine';
  const place = machine.gpu && !engines.some(runsOnGpu) ? ', without the GPU' : '';
  byId('card').textContent = machine.isKnown
    ? `${card} · ${debugging ? 'debugging' : 'running'} on ${names}${place}`
    : 'Looking for a GPU…';
}

export function showEngines() {
  const chosen = chosenEngines();
  fill(
    byId('engines'),
    available().map((engine) => {
      const onchange = () => {
        remember(
          settingName(),
          available().filter((other) => (other === engine) !== chosenEngines().includes(other)),
        );
        showCard();
      };
      return make(
        'label',
        { title: `On ${deviceOf(engine)}` },
        make('input', { type: 'checkbox', checked: chosen.includes(engine), onchange }),
        labelOf(engine),
      );
    }),
  );
  offer(
    byId('debug-engine'),
    current.language === 'sass'
      ? [['quick-cpu', 'the emulator']]
      : [
          ['cpu', 'cpu: checks races and counts lines'],
          ...(machine.gpu ? [['interp', 'interp: finds breakpoints on the GPU']] : []),
          ['quick-cpu', 'quick-cpu: steps quick’s SASS'],
        ],
    byId('debug-engine').children.length > 1 ? undefined : 'cpu',
  );
  showCard();
}

/** It also opens the GPU, so that the first run need not. */
export async function describeMachine() {
  const { reply } = await work('run', { kind: 'machine' });
  Object.assign(machine, { gpu: reply.gpu || '', sm: reply.sm || 0, isKnown: true });
  showEngines();
}
