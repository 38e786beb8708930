// One change, as a crop of the old version beside a crop of the new one.

import { dataset, edits, root, source, state } from "anchorscope/core/context.js";
import { swatch, viewLink } from "anchorscope/core/controls.js";
import { bitmapOf } from "anchorscope/core/decode.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { size } from "anchorscope/core/format.js";
import { request } from "anchorscope/core/http.js";
import { DARK, smoothsAt, strokeWith } from "anchorscope/draw/canvas.js";
import { drawPoint } from "anchorscope/draw/keypoints.js";
import { maskPath } from "anchorscope/draw/mask.js";
import { boxPath } from "anchorscope/draw/shapes.js";
import { LEAVING_VIEWER } from "anchorscope/viewer/url-keys.js";

/** @import { ChangeList, ChangeView, Crop, Outline } from "anchorscope/api.js" */
/** @typedef {ChangeList["kind"]} Kind */

const SIDE = 176; // CSS pixels

/**
 * @param {Kind} kind
 * @param {ChangeView} change
 * @param {AbortSignal} signal Gives up its images, once the list is replaced.
 */
export function changeCard(kind, change, signal) {
  const name = (change.after ?? change.before)?.file_name ?? "";
  const sides = /** @type {const} */ (["before", "after"]).map((side) => {
    const crop = change[side];
    const title = side === "before" ? "Before" : "After";
    if (!crop) {
      const blank = h("span", { class: "absent" }, "No such image");
      return h("div", {}, blank, h("span", { class: "caption" }, h("span", {}, title)));
    }
    const against = side === "before" ? state.get("against") : null;
    const other = side === "before" ? change.after : change.before;
    const said = captionOf(kind, crop, change.part);
    const content = [
      cropCanvas(crop, kind === "relabelled" ? null : other, against, signal),
      h(
        "span",
        { class: "caption" },
        h("span", {}, title),
        crop.colour && kind !== "split-changed" && swatch(crop.colour),
        h("b", { class: "name" }, said),
      ),
    ];
    const attributes = {
      title: `Open ${crop.file_name} in the viewer`,
      "data-key": `${kind} ${side} ${crop.item} ${crop.opens?.object ?? other?.opens?.object}`,
    };
    return viewerLink(crop, side === "before", attributes, content);
  });
  const detail = detailOf(change);
  return h(
    "li",
    { class: "change" },
    sides,
    h(
      "p",
      { class: "hint" },
      h(
        "span",
        { class: "name", title: name },
        dataset.packed_shape ? `image ${name}` : name.replace(/^.*\//, ""),
      ),
      detail && h("span", {}, detail),
    ),
  );
}

/**
 * A crop opens in this page's viewer if that shows the same version, and else in another page.
 * @param {Crop} crop
 * @param {boolean} isOld
 * @param {Record<string, string>} attributes
 * @param {HTMLElement[]} content
 */
function viewerLink({ opens }, isOld, attributes, content) {
  if (!opens) return h("div", {}, content);
  const [{ item, object }, against] = [opens, state.get("against")];
  const name = (isOld && against) || dataset.name;
  const isOriginal = against ? Boolean(edits?.original) : isOld;
  if (name === dataset.name && isOriginal === Boolean(edits?.original)) {
    return viewLink({ ...LEAVING_VIEWER, item, object: object ?? null }, attributes, content);
  }
  const view = new URLSearchParams({ item });
  if (object) view.set("object", object);
  if (isOriginal) view.set("original", "true");
  return h("a", { href: `${root}/d/${encodeURIComponent(name)}?${view}`, ...attributes }, content);
}

/**
 * @param {Kind} kind
 * @param {Crop} crop
 * @param {string | null} part
 */
function captionOf(kind, { label, split }, part) {
  if (kind === "split-changed") return split;
  if (kind.startsWith("image")) return label ?? split;
  return label ?? (dataset.has_objects && !part ? "no object" : "no label");
}

/**
 * What has moved, and how far.
 * @param {ChangeView} change
 */
function detailOf({ before, after, part }) {
  const [was, now] = [before?.subject?.box, after?.subject?.box];
  if (part !== "box" || !(before && after && was && now)) return part && `${part} changed`;
  const [old, own] = [size(was[2], was[3]), size(now[2], now[3])];
  if (before.window[2] !== after.window[2]) return "box changed"; // in images of two sizes
  if (before.subject?.corners || after.subject?.corners) return "rotated box changed";
  if (old !== own) return `${old} → ${own}`;
  return `by ${size(Math.hypot(now[0] - was[0], now[1] - was[1]))} px`;
}

/**
 * @param {Crop} crop
 * @param {Crop | null} other The other side, whose box is shown dashed.
 * @param {string | null} against The dataset that has the image, if not this one.
 * @param {AbortSignal} signal
 */
function cropCanvas(crop, other, against, signal) {
  const side = Math.round(SIDE * devicePixelRatio);
  const canvas = h("canvas", { width: side, height: side, "aria-busy": true });
  const { item, window } = crop;
  const params = new URLSearchParams({ item, window: String(window), size: String(side) });
  if (against) params.set("against", against);
  request(source.address("changes/crop", params), { signal })
    .then(async (response) => {
      const bitmap = await bitmapOf(await response.blob());
      paint(context2d(canvas), side, bitmap, crop, other);
      bitmap.close();
    })
    .catch((error) => canvas.setAttribute("title", error.message))
    .finally(() => canvas.removeAttribute("aria-busy"));
  return canvas;
}

/**
 * @param {CanvasRenderingContext2D} ctx
 * @param {number} side Device pixels.
 * @param {ImageBitmap} bitmap
 * @param {Crop} crop
 * @param {Crop | null} other
 */
function paint(ctx, side, bitmap, { window, subject, others }, other) {
  const [left, top, width, height] = window;
  const scale = side / Math.max(width, height);
  const line = devicePixelRatio / scale;
  ctx.translate((side - width * scale) / 2, (side - height * scale) / 2);
  ctx.scale(scale, scale);
  ctx.translate(-left, -top);
  ctx.clip(boxPath(window));
  ctx.imageSmoothingEnabled = smoothsAt(side / Math.max(bitmap.width, bitmap.height));
  ctx.drawImage(bitmap, left, top, width, height);

  ctx.globalAlpha = subject || other?.subject ? 0.45 : 1;
  for (const { box, corners, colour } of others) {
    if (box) strokeWith(ctx, boxPath(box, corners), colour, line);
  }
  ctx.globalAlpha = 1;
  const [here, there] = [subject, other?.subject].map((each) => String(each?.corners ?? each?.box));
  if (other?.subject?.box && here !== there) {
    const [x, y, w, h] = other.window;
    const path = new Path2D();
    const toHere = new DOMMatrix().translate(left, top).scale(width / w, height / h);
    path.addPath(boxPath(other.subject.box, other.subject.corners), toHere.translate(-x, -y));
    ctx.setLineDash([3 * line, 3 * line]);
    strokeWith(ctx, path, DARK, 2 * line);
    strokeWith(ctx, path, "white", line);
    ctx.setLineDash([]);
  }
  if (subject) paintSubject(ctx, subject, line);
}

/**
 * @param {CanvasRenderingContext2D} ctx Transformed to image pixels.
 * @param {Outline} subject
 * @param {number} line Image pixels for each CSS pixel.
 */
function paintSubject(ctx, { box, corners, colour, mask, keypoints }, line) {
  if (mask) {
    Object.assign(ctx, { fillStyle: colour, globalAlpha: 0.45 });
    ctx.fill(maskPath(mask), "evenodd");
    ctx.globalAlpha = 1;
  }
  const path = mask ? maskPath(mask) : box && boxPath(box, corners);
  if (path) {
    strokeWith(ctx, path, DARK, 3.5 * line);
    strokeWith(ctx, path, colour, 2 * line);
  }
  for (const [x, y, visibility] of keypoints ?? []) {
    if (visibility) drawPoint(ctx, x, y, 3 * line, visibility === 1);
  }
}
