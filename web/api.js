// Requests to the server, whose token is in the page's base URL.

/** @typedef {{message: string, file: string, line: number, column: number, declined?: boolean}} Problem */
/**
 * @typedef {object} Answer
 * @property {any} reply What the job gave.
 * @property {Problem[]} problems
 * @property {string} failure Why there is no reply, or ''.
 * @property {Uint8Array} payload
 * @property {string} output The worker's standard output.
 * @property {string} errors Its standard error.
 */

const decoder = new TextDecoder();

/** @param {Uint8Array} bytes */
export const textOf = (bytes) => decoder.decode(bytes);

export class RequestError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if the server did not answer.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {RequestInit} options
 */
export async function request(path, query = {}, options = {}) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch(() => {
    throw new RequestError('The studio’s server does not answer.', 0);
  });
  if (!response.ok) throw new RequestError(await response.text(), response.status);
  return response;
}

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
export const getJson = async (path, query) => (await request(path, query)).json();

/**
 * Gives a job to one of the server's child processes. It never throws.
 * @param {'check' | 'ptxas' | 'run' | 'debug'} worker
 * @param {object} job
 * @param {string} source
 * @param {number} seconds After which the process is ended.
 * @returns {Promise<Answer>}
 */
export async function work(worker, job, source = '', seconds = 60) {
  try {
    const body = `${JSON.stringify(job)}\n${source}`;
    const response = await request('api/work', { worker, seconds: String(seconds) }, { method: 'POST', body });
    const bytes = new Uint8Array(await response.arrayBuffer());
    const [replySize, outputSize] = String(response.headers.get('X-Sizes')).split(' ').map(Number);
    const lineEnd = bytes.indexOf(10);
    const reply = JSON.parse(textOf(bytes.subarray(0, lineEnd)));
    return {
      reply,
      problems: reply.problems || [],
      failure: reply.failure || '',
      payload: bytes.subarray(lineEnd + 1, replySize),
      output: textOf(bytes.subarray(replySize, replySize + outputSize)),
      errors: textOf(bytes.subarray(replySize + outputSize))
        .replace(/^ptxlab: (error: )?/gm, '')
        .trim(),
    };
  } catch (error) {
    return { reply: {}, problems: [], failure: messageOf(error), payload: new Uint8Array(), output: '', errors: '' };
  }
}

/**
 * Ends the worker's job: gently, as Ctrl-C does, or else with its process.
 * @param {string} worker
 * @param {boolean} gently
 */
export function stopWork(worker, gently = false) {
  return request('api/stop', gently ? { worker, gently: '1' } : { worker }, { method: 'POST', keepalive: true }).catch(
    () => null,
  );
}
