// The JSON of the Stats page. `app/views/stats.py` and `app/analysis/stats/` define each of these.

/** @typedef {{count: number, mode: "images" | "objects", filter: Record<string, string[]> | null}} Mark */
/** @typedef {{name: string, images: Mark, objects: Mark | null}} Counted A category or a split. */
/** @typedef {{categories: Counted[], unused: string[], ratio: number | null}} Balance */
/** @typedef {{name: string, counts: Mark[], gap: number}} CategoryBySplit */
/** @typedef {{counts: Counted[], overlap: boolean, compared: {name: string, total: number}[], categories: CategoryBySplit[]}} Splits */
/** @typedef {{ranges: string[], bins: Mark[], median: number | null, left_out: number}} Histogram */
/** @typedef {{columns: string[], rows: string[], cells: Mark[][], left_out: number}} Grid */
/** @typedef {{width: number, height: number, images: Mark}} SizeCount */
/** @typedef {{distinct: number, commonest: SizeCount[], spread: Grid | null}} ImageSizes */
/** @typedef {{names: string[], images: Mark, lift: number}} Pair */
/** @typedef {{names: string[], matrix: Mark[][], pairs: Pair[], left_out: number}} Together */
/** @typedef {{name: string, png: string, images: Mark}} MeanImage */
/** @typedef {{channels: {means: number[], deviations: number[]}, classes: MeanImage[]}} Pixels */

/**
 * @typedef {object} Boxes
 * @property {Histogram} per_image
 * @property {Record<string, Mark>} size_classes
 * @property {Histogram} areas
 * @property {Histogram} aspects
 * @property {Grid} centres
 */

/**
 * @typedef {object} Stats
 * @property {Mark} images
 * @property {Mark | null} objects
 * @property {Balance} balance
 * @property {Splits} splits
 * @property {ImageSizes} image_sizes
 * @property {Boxes | null} boxes
 * @property {Together | null} together
 * @property {Pixels | null} pixels
 */

export {};
