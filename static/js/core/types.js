// The server's JSON. `app/views/` defines and documents each of these.

/** @import { Loaded, Predicted } from "anchorscope/predictions/types.js" */

/** @typedef {[number, number]} Pair */
/** @typedef {[number, number, number, number]} Quad */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{x: number, y: number, w: number, h: number}} Rect */
/** @typedef {[number, number, number]} Keypoint x, y and visibility. */

/**
 * @typedef {object} Category
 * @property {string} name
 * @property {string} supercategory
 * @property {string} colour
 * @property {number} count
 * @property {string[]} keypoints
 * @property {Pair[]} skeleton Places in `keypoints`, from 0.
 */

/**
 * @typedef {object} Dataset
 * @property {string} name
 * @property {string} format
 * @property {string} version
 * @property {number} items
 * @property {number} objects
 * @property {boolean} has_objects
 * @property {boolean} has_captions
 * @property {boolean} has_keypoints
 * @property {number[] | null} packed_shape
 * @property {string[]} splits
 * @property {Category[]} categories
 * @property {Record<string, number>} findings
 * @property {Loaded | null} predictions
 * @property {string[]} notices
 */

/**
 * The server's constants, which the page does not repeat.
 * @typedef {object} Setup
 * @property {string[]} query_keys
 * @property {string[]} object_keys
 * @property {string[]} audit_keys
 * @property {string[]} audit_sorts
 * @property {Record<string, string>} verdict_meanings
 * @property {Record<string, string>} cause_meanings
 * @property {number} aspect_steps
 * @property {number} sheet_columns
 * @property {number} tile_batch
 * @property {{positive: string, ignored: string, negative: string}} anchor_colours
 * @property {{positive: number, ignored: number, negative: number}} max_outlines
 * @property {Record<string, string>} outcome_colours
 * @property {string[]} heat_stops
 * @property {number} heat_opacity
 * @property {string} default_preset
 * @property {Record<string, Tables>} presets
 * @property {string[]} point_rules
 * @property {Record<string, unknown>[]} rules
 */

/**
 * @typedef {object} Selection
 * @property {number} items
 * @property {number} objects
 * @property {number} [false_positives]
 * @property {number[]} categories
 * @property {Record<string, Record<string, number>>} counts
 * @property {Int8Array} aspects
 */

/** @typedef {{can_write: boolean, share_token: string | null, share_origin?: string | null}} Access */
/** @typedef {{height: number, width: number, counts: string}} Mask */

/**
 * One annotated object.
 * @typedef {object} Shape
 * @property {string} id
 * @property {number} category
 * @property {Quad | null} box x, y, w, h in image pixels.
 * @property {number | null} area
 * @property {boolean} crowd
 * @property {boolean} matches Whether it passes the filter.
 * @property {Mask | null} mask
 * @property {string[]} mask_problems
 * @property {number} record
 * @property {Keypoint[] | null} keypoints
 * @property {string[]} keypoint_problems
 * @property {number | null} pose_record
 */

/**
 * @typedef {object} Tile
 * @property {string} item
 * @property {string | null} object
 * @property {string} title
 * @property {number | null} category
 * @property {Quad} window x, y, w, h in image pixels.
 * @property {Predicted | null} [predicted]
 * @property {string | null} [prediction]
 * @property {boolean} [flagged]
 * @property {Shape[]} shapes
 */

/** @typedef {{item: string, object: string | null, prediction?: string | null}} TileId What a tile shows. */
/** @typedef {{position: number | null, total: number, previous: TileId | null, next: TileId | null}} Place */
/** @typedef {{name: string, json: string}} RecordField */

/**
 * @typedef {object} Finding
 * @property {string} code
 * @property {string} severity
 * @property {string | null} item
 * @property {string | null} object
 * @property {string} message
 * @property {string} file
 * @property {number | null} line
 * @property {string | null} other_item
 * @property {string | null} other_object
 * @property {number | null} record
 */

/**
 * @typedef {object} Item
 * @property {string} id
 * @property {string} split
 * @property {string[]} also_in
 * @property {string[]} captions
 * @property {string | null} file_name
 * @property {number} width
 * @property {number} height
 * @property {number | null} category
 * @property {string | null} licence
 * @property {string | null} licence_url
 * @property {string | null} credit_url
 * @property {number} record
 * @property {string[]} image_problems
 * @property {Finding[]} findings
 * @property {Predicted | null} predicted
 * @property {Shape[]} shapes
 */

/**
 * @typedef {object} Level
 * @property {number} stride
 * @property {Pair} stride_xy
 * @property {Pair} origin_xy
 * @property {number} rows
 * @property {number} columns
 * @property {number} first
 * @property {boolean} shape_major
 * @property {Pair[]} shapes_wh
 * @property {number[][]} counts For each shape: positive, ignored, negative.
 */

/**
 * @typedef {object} Outcome
 * @property {string} id
 * @property {string} verdict
 * @property {number | null} best_iou
 * @property {number} positives
 * @property {Quad | null} box_xyxy In input pixels.
 */

/**
 * @typedef {object} Positives
 * @property {Int32Array} anchors
 * @property {Int32Array} objects
 * @property {Uint8Array} by_fallback
 * @property {Float32Array} ious
 * @property {Float32Array} targets
 * @property {string[]} target_names
 */

/** @typedef {{rows: number, columns: number, extent_xyxy: Quad, values: Uint16Array}} Heatmap */
/** @typedef {{resized_wh: Pair, padded_wh: Pair, scale_xy: Pair, pad_xy: Pair}} Frame */

/**
 * @typedef {object} Assignment
 * @property {Frame} frame
 * @property {string} pixels
 * @property {number[]} thresholds
 * @property {boolean} uses_iou
 * @property {Level[]} levels
 * @property {Int8Array} labels
 * @property {Positives} positives
 * @property {Outcome[]} objects
 * @property {Heatmap} heatmap
 * @property {string[]} warnings
 * @property {string[]} recipe_notes
 * @property {Explanation | null} explanation
 */

/** @typedef {{title: string, effect: string, changes: Record<string, unknown>}} Fix */

/**
 * @typedef {object} Explanation
 * @property {string} object
 * @property {string} verdict
 * @property {string | null} cause
 * @property {string | null} rival
 * @property {number | null} best_anchor
 * @property {number} positives
 * @property {string} text
 * @property {string[]} warnings
 * @property {Fix[]} fixes
 */

/** @typedef {{level: number | null, shape: number | null}} Scope */
/** @typedef {{level: number, shape: number | null, heatmap: Heatmap}} Facet */
/** @typedef {{objects: number[], left_out: number}} MatrixRows */
/** @typedef {MatrixRows & Record<"ious" | "anchors" | "positives", number[][]>} ShapeMatrix */
/** @typedef {MatrixRows & {ious: (number | null)[][]}} OverlapMatrix */

/** @typedef {Record<string, Record<string, any>>} Tables A recipe, by TOML table and field. */
/** @typedef {{recipe: string, set: string[], unhonoured: string[]}} RecipeLink */
/** @typedef {{framework: string, language: string, text: string, unhonoured: string[]}} Snippet */

export {};
