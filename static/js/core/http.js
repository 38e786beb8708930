// Requests to the server, which fail with messages that can be shown. A read outlasts a lost
// connection: it waits until the server is back, so no screen needs its own way to recover.

import { h } from "anchorscope/core/dom.js";

const NEEDS_A_NAME = 428;
const GATEWAY_ERRORS = [502, 503]; // what a proxy says of a server that is down
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 2000;
const NO_ANSWER = "The server does not answer. Is anchorscope still running?";
const notice = h(
  "div",
  { class: "toast disconnected", role: "alert", popover: "manual" },
  NO_ANSWER,
  " This page goes on when it is back.",
);
/** @type {Set<object>} The reads that have failed more than once. */
const waiting = new Set();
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

class Disconnected extends Error {}

/**
 * Fetch, and fail with a message that can be shown. If the server needs the visitor's name, ask.
 * A GET is repeated until the server answers. A write is not, since it may have been carried out.
 * @template [T=Response]
 * @param {string} url
 * @param {RequestInit} options
 * @param {(response: Response) => Promise<T>} [read] Reads the body, which may break off too.
 * @returns {Promise<T>}
 */
export async function request(url, options, read) {
  const self = {};
  try {
    for (let delay = FIRST_RETRY_MS; ; delay = Math.min(2 * delay, LONGEST_RETRY_MS)) {
      try {
        const response = await answerTo(url, options);
        return await (read?.(response).catch(lost) ?? /** @type {T} */ (response));
      } catch (error) {
        if (!(error instanceof Disconnected) || (options.method ?? "GET") !== "GET") throw error;
      }
      if (delay > FIRST_RETRY_MS) {
        waiting.add(self);
        if (!notice.isConnected) document.body.append(notice);
        notice.togglePopover(true);
      }
      await new Promise((resolve) => {
        setTimeout(resolve, delay);
        options.signal?.addEventListener("abort", resolve);
      });
    }
  } finally {
    if (waiting.delete(self) && !waiting.size) notice.remove();
  }
}

/**
 * A failure of the network is a `TypeError`.
 * @param {unknown} error
 * @returns {never}
 */
function lost(error) {
  throw error instanceof TypeError ? new Disconnected(NO_ANSWER) : error;
}

/**
 * @param {string} url
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
async function answerTo(url, options) {
  // The grid's requests have no method, and must stay as the page preloaded them.
  const headers = { ...(options.method ? visitor.headers : {}), ...options.headers };
  const response = await fetch(url, { ...options, headers }).catch(lost);
  if (response.ok) return response;
  if (response.status === NEEDS_A_NAME) {
    const { askName } = await import("anchorscope/saved/name.js");
    if (await askName()) return answerTo(url, options);
    throw new Error("Nothing was saved, since that needs your name.");
  }
  const reply = await response.json().catch(() => ({}));
  if (GATEWAY_ERRORS.includes(response.status) && !reply.detail) throw new Disconnected(NO_ANSWER);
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
