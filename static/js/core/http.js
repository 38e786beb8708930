// Reading what the server sends.

/** @import { Assignment, Heatmap } from "anchorscope/core/types.js" */

export const FULL_SCALE = 10_000; // an IoU of 1, in a heatmap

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
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server failed (${response.status}). Its terminal says why.`);
}

/** @param {Response} response Its whole lines, until it ends or breaks off. */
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

/** @param {Blob | ImageData} image It keeps its values, as training sees them. */
export function bitmapOf(image) {
  return createImageBitmap(image, { colorSpaceConversion: "none" });
}

/** @param {string} packed Deflated bytes in base64. */
export function unpack(packed) {
  const stream = new Blob([bytesOf(packed)])
    .stream()
    .pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).arrayBuffer();
}

/**
 * @param {Omit<Heatmap, "values"> & {values: string}} heatmap
 * @returns {Promise<Heatmap>}
 */
export async function unpackHeatmap(heatmap) {
  return { ...heatmap, values: new Uint16Array(await unpack(heatmap.values)) };
}

/** @param {string} base64 */
export function bytesOf(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

/**
 * @param {any} result With its arrays still packed.
 * @returns {Promise<Assignment>}
 */
export async function unpackAssignment(result) {
  const { positives } = result;
  return {
    ...result,
    labels: new Int8Array(await unpack(result.labels)),
    heatmap: await unpackHeatmap(result.heatmap),
    positives: {
      ...positives,
      anchors: new Int32Array(await unpack(positives.anchors)),
      objects: new Int32Array(await unpack(positives.objects)),
      by_fallback: new Uint8Array(await unpack(positives.by_fallback)),
      ious: new Float32Array(await unpack(positives.ious)),
      targets: new Float32Array(await unpack(positives.targets)),
    },
  };
}
