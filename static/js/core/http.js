// Requests to the server, which fail with messages that can be shown.

/**
 * Fetch, and fail with a message that can be shown.
 * @param {string} url
 * @param {RequestInit} options
 */
export async function request(url, options) {
  const response = await fetch(url, options).catch((error) => {
    if (options.signal?.aborted) throw error;
    throw new Error("The server does not answer. Is anchorscope still running?");
  });
  if (response.ok) return response;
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
