// JSON about predictions. `app/views/predictions.py` and `evaluation.py` define each of these.

/** @import { Mask, Quad } from "anchorscope/core/types.js" */

/** @typedef {{name: string, key: string, count: number, has_masks: boolean, only_masks: boolean, is_dropped: boolean, best_score: number, split: string | null}} Loaded */

/**
 * @typedef {object} Prediction
 * @property {string} id
 * @property {number} category
 * @property {Quad} box
 * @property {number} score
 * @property {string} outcome
 * @property {string | null} partner
 * @property {number | null} iou
 * @property {boolean} matches
 * @property {Mask | null} mask
 */

/** @typedef {{predictions: Prediction[], missed: string[], ignored: string[], under_score: number, left_out: number}} Predicted */
/** @typedef {Record<string, {by: string, iou: number}>} Suppressed */
/** @typedef {{predictions: string[], objects: string[], ious: number[][], suppressed: Suppressed}} Overlaps */
/** @typedef {{true_positives: number, false_positives: number, missed: number}} Counts */
/** @typedef {Counts & {name: string, ap: number | null, precisions: number[]}} CategoryResult */

/**
 * @typedef {object} Figures
 * @property {number | null} map
 * @property {string} protocol
 * @property {string} rules
 * @property {Record<string, number>} figures
 * @property {number[]} stats
 * @property {string | null} beside
 * @property {string} reading
 * @property {number} ignored
 * @property {Record<string, number>} kinds
 * @property {number} iou
 * @property {number} curve_iou
 * @property {number | null} score
 * @property {number} best_score
 * @property {number} items
 * @property {string[]} splits
 * @property {CategoryResult[]} categories
 * @property {{truth: string, predicted: string, count: number}[]} confusions
 * @property {{severity: string, message: string}[]} findings
 */

/** @typedef {Counts & Figures} Evaluation */
/** @typedef {{objects: number, found: number, low: number, high: number}} Recall */
/** @typedef {Record<"by_verdict" | "by_best_iou", Record<string, Recall>> & {overall: Recall, answer: string}} SizeRecall */

export {};
