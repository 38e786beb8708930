// The Findings page's JSON. `app/views/findings.py` defines each of these.

/** @import { Finding, Tile } from "anchorscope/core/types.js" */

/** @typedef {{finding: Finding, tiles: Tile[]}} Exhibit */

/**
 * @typedef {object} Kind
 * @property {string} code
 * @property {string} severity
 * @property {number} count
 * @property {number} images
 * @property {boolean} on_objects
 * @property {Exhibit[]} exhibits
 */

/** @typedef {{depth: string, counts: Record<string, number>}} Checked The counts are by severity. */
/** @typedef {Checked & {kinds: Kind[]}} Findings */

export {};
