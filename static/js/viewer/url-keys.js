// The keys of the URL that belong to the viewer.

export const FITTED = { zoom: null, x: null, y: null };
export const PER_IMAGE = {
  ...FITTED,
  object: null,
  prediction: null,
  other: null,
  anchor: null,
  trial: null,
};
export const LEAVING_VIEWER = { ...PER_IMAGE, item: null };
