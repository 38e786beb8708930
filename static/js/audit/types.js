// The JSON about a whole dataset's anchors. `app/views/` defines and documents each of these.

/** @import { Pair, RecipeLink, Snippet } from "anchorscope/core/types.js" */

/** @typedef {Record<string, number>} Tally Objects by verdict. */
/** @typedef {Record<string, Tally>} Breakdown By the value of a filter. */

/**
 * @typedef {object} Figures
 * @property {number} objects
 * @property {Tally} verdicts
 * @property {number | null} mean_positives
 * @property {number | null} mean_best_iou
 * @property {number} anchors_per_image
 * @property {number} pixels_per_image
 */

/** @typedef {{objects: number, positives: number}} Use */
/** @typedef {Use & {size_wh: Pair}} ShapeUse */
/** @typedef {Use & {stride: number, anchors_per_image: number, shapes: ShapeUse[]}} LevelUse */
/** @typedef {{column: number, row: number, verdicts: Tally}} BoxCell */

/**
 * @typedef {object} Details
 * @property {number} items
 * @property {Breakdown} cause_verdicts
 * @property {Breakdown} categories
 * @property {Breakdown} sizes
 * @property {number[]} thresholds
 * @property {Breakdown} best_iou
 * @property {Breakdown} positives
 * @property {LevelUse[]} levels
 * @property {{edges: number[], ranges: string[], cells: BoxCell[]}} boxes
 * @property {boolean} only_points
 * @property {number | null} side_ratio_limit
 * @property {string[]} notes
 */
/** @typedef {Figures & Details} Audit */

/** @typedef {{gained: number, lost: number}} Change */
/** @typedef {{field: string, versus: string, recipe: string}} Difference */
/** @typedef {Change & {recipe: Figures, versus: Figures, same_test: boolean, moves: Breakdown, categories: Record<string, Change>, differences: Difference[]}} Comparison */
/** @typedef {Change & {size: number, changes: Record<string, unknown>, verdicts: Tally}} SweepRow */
/** @typedef {{objects: number, varies: number, always_matched: number, sizes: SweepRow[], categories: Record<string, Pair>}} Sweep */

/** @typedef {Figures & {title: string, link: RecipeLink, shapes: [number, string][]}} Candidate */
/** @typedef {{name: string, objects: number, before: number, after: number}} GroupChange */

/**
 * @typedef {object} Fit
 * @property {boolean} improved
 * @property {boolean} clear
 * @property {string[]} notes
 * @property {string} conclusion
 * @property {string} caveat
 * @property {number} fitted_images
 * @property {number} held_out_images
 * @property {Candidate} present
 * @property {Candidate} kmeans
 * @property {Candidate} fitted
 * @property {Candidate[]} further
 * @property {GroupChange[]} sizes
 * @property {GroupChange[]} losers
 * @property {Snippet} snippet
 */

export {};
