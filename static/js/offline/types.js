// The data in an offline page. `app/sharing/offline/` defines each of these.

/** @import { Audit } from "anchorscope/audit/types.js" */
/** @import { Explanation, Item, Quad, Shape, Snippet } from "anchorscope/core/types.js" */

/** @typedef {{view: string, recipe: string, contents: string, images: (string | null)[]}} Offline */
/** @typedef {{window: Quad, verdict: string, cause: string | null, uses: string[]} & Record<string, any>} Facts */
/** @typedef {{assignment: any, taking_part: string | null, explanations: Explanation[]}} Lab */
/** @typedef {{item: Item, objects: Facts[], lab: Lab | null, flags: object[]}} Held */
/** @typedef {{held: Held, shape: Shape, facts: Facts}} Entry One object. */
/** @typedef {{low: number | null, high: number | null}} Range */

/**
 * @typedef {object} Contents
 * @property {Held[]} held In the order of the export.
 * @property {string[]} object_order The objects that passed its filter.
 * @property {Audit} audit
 * @property {Snippet} snippet
 * @property {Record<string, Record<string, Range>>} ranges The named ones, by filter.
 */

export {};
