// Joins the studio's parts, and gives them their buttons and keys.
import { analyse, offerChips, restartAnalysis } from './analysis.js';
import { getJson, messageOf } from './api.js';
import { startAssistance } from './assist.js';
import { askForCondition, keepBreakpoints, loadBreakpoints, toggleBreakpoint } from './breakpoints.js';
import { endDebugging, isDebugging, move, startDebugging, stopDebugging, valueOf } from './debugger.js';
import { documentEvents, save, saveAs, startDocuments } from './document.js';
import { byId, dialog, fill, hideBanner, make, showBanner } from './dom.js';
import { cursorLine, editor } from './editor.js';
import { describeMachine, machine, showEngines } from './engines.js';
import { showHistory } from './history.js';
import { keepLaunch, launchEvents, loadLaunch } from './launch.js';
import { startLayout } from './layout.js';
import { WELCOME, showOpenDialog } from './open_dialog.js';
import { drawOutput, forgetOutputs } from './output_view.js';
import { run, stopRun } from './run.js';

function debug() {
  hideBanner('edit');
  if (isDebugging()) move('continue');
  else startDebugging();
}

function runAfresh() {
  hideBanner('edit');
  endDebugging();
  run();
}

const stop = () => (isDebugging() ? stopDebugging() : stopRun());

/**
 * Those with no action are the editor's own.
 * @type {[string, string, (() => unknown)?][]}
 */
const SHORTCUTS = [
  ['Ctrl+O', 'Open a file or an example', showOpenDialog],
  ['Ctrl+S', 'Save', save],
  ['Ctrl+Shift+S', 'Save as', saveAs],
  ['Ctrl+Space', 'Complete'],
  ['Ctrl+/', 'Comment or uncomment'],
  ['Ctrl+F', 'Find'],
  ['Alt+G', 'Go to a line'],
  ['Ctrl+Enter', 'Run', runAfresh],
  ['F8', 'Debug, or continue', debug],
  ['Shift+F8', 'Pause, or stop', stop],
  ['F9', 'Set or clear a breakpoint', () => toggleBreakpoint(cursorLine())],
  ['Shift+F9', 'Give it a condition', () => askForCondition(cursorLine())],
  ['F10', 'Step over calls', () => move('next')],
  ['F11', 'Step', () => move('step')],
  ['Shift+F11', 'Step out', () => move('finish')],
  ['F7', 'Step back', () => move('back')],
  ['Shift+F7', 'Continue backwards', () => move('reverse-continue')],
];

/** @param {KeyboardEvent} event */
function pressKey(event) {
  const name =
    `${event.ctrlKey || event.metaKey ? 'Ctrl+' : ''}${event.shiftKey ? 'Shift+' : ''}${event.key}`.toLowerCase();
  const [, , action] = SHORTCUTS.find(([keys]) => keys.toLowerCase() === name) || [];
  if (!action || event.altKey || document.querySelector('dialog[open]')) return;
  event.preventDefault();
  event.stopPropagation();
  action();
}

function startControls() {
  const buttons = {
    open: showOpenDialog,
    save,
    run: runAfresh,
    debug,
    stop,
    help: () => dialog('help-dialog').showModal(),
  };
  for (const [id, action] of Object.entries(buttons)) byId(id).onclick = () => action();
  fill(
    byId('shortcuts'),
    SHORTCUTS.flatMap(([keys, meaning]) => [make('dt', '', make('kbd', '', keys)), make('dd', '', meaning)]),
  );
  addEventListener('keydown', pressKey, true);
  for (const act of [keepBreakpoints, stopRun]) addEventListener('pagehide', act);
  editor.on('changes', analyse);
  launchEvents.addEventListener('change', analyse);
  documentEvents.addEventListener('open', () => {
    endDebugging();
    stopRun();
    loadLaunch();
    loadBreakpoints();
    forgetOutputs();
    fill(byId('timings'), []);
    editor.focus();
  });
  documentEvents.addEventListener('rename', () => {
    keepLaunch();
    keepBreakpoints();
  });
  for (const name of ['open', 'rename']) {
    for (const update of [showEngines, showHistory, restartAnalysis]) documentEvents.addEventListener(name, update);
  }
}

async function start() {
  startLayout(drawOutput);
  offerChips(0);
  startControls();
  await startDocuments(await getJson('api/session'), WELCOME);
  startAssistance(valueOf);
  await describeMachine();
  if (machine.sm) offerChips(machine.sm);
}

start().catch((error) => showBanner('server', messageOf(error)));
