// Decoding the images and the packed arrays that come from the server or an exported file.

/** @import * as Api from "anchorscope/api.js" */
/** @typedef {Omit<Api.SelectionView, "aspects"> & {aspects: Int8Array}} Selection */
/** @typedef {Omit<Api.HeatmapView, "values"> & {values: Uint16Array}} Heatmap */
/** @typedef {Omit<Api.Facet, "heatmap"> & {heatmap: Heatmap}} Facet */
/** @typedef {Awaited<ReturnType<typeof unpackAssignment>>} Assignment */

/** The value in a heatmap that stands for an IoU of 1. */
export const FULL_SCALE = 10_000;

/**
 * Decode an image without its colour profile, so that it has the values that training sees.
 * @param {Blob | ImageData} image
 */
export function bitmapOf(image) {
  return createImageBitmap(image, { colorSpaceConversion: "none" });
}

/** @param {string} base64 */
export function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/** @param {string} packed Bytes in zlib's format, in base64. */
export function unpack(packed) {
  const deflated = new Response(bytesOf(packed)).body; // a Blob would go through another process
  return new Response(deflated?.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

/**
 * @param {Api.HeatmapView} heatmap
 * @returns {Promise<Heatmap>}
 */
export async function unpackHeatmap(heatmap) {
  return { ...heatmap, values: new Uint16Array(await unpack(heatmap.values)) };
}

/** @param {Api.AssignmentView} result */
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
