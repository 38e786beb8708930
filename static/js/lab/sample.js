// The training sample that the URL names, which the viewer shows in place of the plain image.

import { hasSamples, source, state } from "anchorscope/core/context.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";

/** @import { ItemView, SampleView } from "anchorscope/api.js" */

/** The keys that decide which samples a simulation makes. */
export const RUN_KEYS = [...RECIPE_KEYS, "epochs", "simulation_seed"];

/** Whether the URL asks for a sample. It may leave the choice to the object's list, as `first`. */
export function wantsSample() {
  return hasSamples && state.get("training_sample") !== null;
}

/**
 * A sample's epoch and place, such as `3-120`, without the number of a box in it.
 * @param {string | null} name
 */
export function sampleOf(name = state.get("training_sample")) {
  return (wantsSample() && name?.match(/^\d+-\d+/)?.[0]) || null;
}

/** The parameters that name the URL's sample, if it has one. */
export function sampleView() {
  const name = sampleOf();
  if (!name) return null;
  return new URLSearchParams([...state.pick(RUN_KEYS), ["training_sample", name]]);
}

/**
 * @param {URLSearchParams} params
 * @param {AbortSignal} signal
 * @returns {Promise<SampleView>}
 */
export function loadSample(params, signal) {
  return source.call("GET", "training-sample", { params, signal });
}

/**
 * An image's view with a sample's size and boxes in place of its own. The targets take the place of
 * the objects that pass the filter, and so they come first.
 * @param {ItemView} item
 * @param {SampleView} sample
 * @returns {ItemView}
 */
export function withSample(item, { width, height, boxes, images }) {
  const shapes = boxes.map(({ id, category, crowd, box, loss }) => ({
    ...{ id, category, crowd, box, passes_filter: loss === null },
    ...{
      area: null,
      mask: null,
      keypoints: null,
      record: -1,
      pose_record: null,
      corners: null,
      rotated: null,
    },
    ...{ mask_problems: [], keypoint_problems: [] },
  }));
  const licence = [...new Set(images.flatMap((image) => image.licence ?? []))].join(", ");
  const unrelated = { predicted: null, credit_url: null, findings: [], image_problems: [] };
  return { ...item, ...unrelated, width, height, shapes, licence };
}
