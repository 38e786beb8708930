// Changes to the URL that clear the viewer's keys.

/** Fits the image to the stage. */
export const FITTED = { zoom: null, x: null, y: null };
/** Clears all that makes sense for only one image. */
export const PER_IMAGE = {
  ...FITTED,
  object: null,
  prediction: null,
  other: null,
  anchor: null,
  trial: null,
  training_sample: null,
};
/** Closes the viewer. */
export const LEAVING_VIEWER = { ...PER_IMAGE, item: null };
