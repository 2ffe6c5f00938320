// What the browser keeps: small settings, and unsaved text, which may be too large for localStorage.

/** @typedef {{text: string, stamp: string}} Draft The stamp is that of the file which the text began as. */

/**
 * @template T
 * @param {string} key
 * @param {T} usual
 * @param {'localStorage' | 'sessionStorage'} store
 * @returns {T}
 */
export function recall(key, usual, store = 'localStorage') {
  try {
    return JSON.parse(window[store].getItem(`ptxlab 1 ${key}`) || '');
  } catch (error) {
    return usual;
  }
}

/**
 * A setting that cannot be kept is no great loss, so this does not fail.
 * @param {string} key
 * @param {unknown} value
 * @param {'localStorage' | 'sessionStorage'} store
 */
export function remember(key, value, store = 'localStorage') {
  try {
    window[store].setItem(`ptxlab 1 ${key}`, JSON.stringify(value));
    return true;
  } catch (error) {
    return false;
  }
}

/** @type {Promise<IDBDatabase>} */
const database = new Promise((resolve, reject) => {
  const opening = indexedDB.open('ptxlab', 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore('drafts');
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => reject(opening.error);
});

/**
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => IDBRequest} operate
 */
async function transact(mode, operate) {
  const transaction = (await database).transaction('drafts', mode);
  const operation = operate(transaction.objectStore('drafts'));
  /* Left to itself, it would wait for the page, which may be closing. */
  transaction.commit();
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(operation.result);
    transaction.onabort = () => reject(transaction.error);
  });
}

/**
 * @param {string} key
 * @returns {Promise<Draft | undefined>}
 */
export const loadDraft = (key) => transact('readonly', (store) => store.get(key)).catch(() => undefined);

/**
 * @param {string} key
 * @param {Draft | null} draft Null removes it.
 */
export const storeDraft = (key, draft) =>
  transact('readwrite', (store) => (draft ? store.put(draft, key) : store.delete(key)));
