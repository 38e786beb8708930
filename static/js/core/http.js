// Requests to the server, which fail with messages that can be shown.

const NEEDS_A_NAME = 428;
/** @type {Map<string, string>} A notebook's frame may be denied the browser's storage. */
const unstored = new Map();

/**
 * Read a value that this browser keeps, after setting it if one is given.
 * @param {string} key
 * @param {string} [value]
 */
function kept(key, value) {
  if (value) unstored.set(key, value);
  try {
    if (value) localStorage.setItem(`anchorscope-${key}`, value);
    return localStorage.getItem(`anchorscope-${key}`) ?? "";
  } catch {
    return unstored.get(key) ?? "";
  }
}

export const visitor = {
  /** Empty until it is given. */
  get name() {
    return kept("name");
  },
  set name(value) {
    kept("name", value);
  },
  /** The headers by which the server knows the visitor's name, and which work is their own. */
  get headers() {
    const secret =
      kept("secret") || kept("secret", crypto.getRandomValues(new Uint32Array(4)).join("-"));
    return { "Anchorscope-Author": encodeURIComponent(this.name), "Anchorscope-Secret": secret };
  },
};

/**
 * Fetch, and fail with a message that can be shown. If the server needs the visitor's name, ask.
 * @param {string} url
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
export async function request(url, options) {
  // The grid's requests have no method, and must stay as the page preloaded them.
  const headers = { ...(options.method ? visitor.headers : {}), ...options.headers };
  const response = await fetch(url, { ...options, headers }).catch((error) => {
    if (options.signal?.aborted) throw error;
    throw new Error("The server does not answer. Is anchorscope still running?");
  });
  if (response.ok) return response;
  if (response.status === NEEDS_A_NAME) {
    const { askName } = await import("anchorscope/saved/name.js");
    if (await askName()) return request(url, options);
    throw new Error("Nothing was saved, since that needs your name.");
  }
  const reply = await response.json().catch(() => ({}));
  const message =
    reply.detail ?? `The server failed (${response.status}). See its terminal for the cause.`;
  throw new Error(message, { cause: reply });
}

/**
 * Each whole line of a response, until it ends or breaks off.
 * @param {Response} response
 */
export async function* linesOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    yield* lines;
  }
}

/**
 * Post a file as the request's body, and return the JSON reply.
 * @param {string} url Without the file's name, which is added as `file_name`.
 * @param {File} file
 */
export async function upload(url, file) {
  const named = new URL(url, location.href);
  named.searchParams.set("file_name", file.name);
  return (await request(named.href, { method: "POST", body: file })).json();
}

/**
 * What to tell the user of something that was thrown.
 * @param {unknown} error
 */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
