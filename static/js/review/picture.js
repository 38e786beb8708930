// A card's picture: its box, large and in its surroundings, and the box that the model suggests.

import { colourOf, dataset, source } from "anchorscope/core/context.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { messageOf } from "anchorscope/core/http.js";
import { clamp } from "anchorscope/core/numbers.js";
import { DARK, smoothsAt, strokeWith } from "anchorscope/draw/canvas.js";
import { drawPose } from "anchorscope/draw/keypoints.js";
import { canvasFont } from "anchorscope/draw/labels.js";
import { rectOf } from "anchorscope/draw/rect.js";
import { boxPath, drawMasks } from "anchorscope/draw/shapes.js";
import { ALL_CHANNELS } from "anchorscope/viewer/pixels.js";
import { hasTiles, TiledPixels } from "anchorscope/viewer/tiles.js";

/** @import { Card, Shape } from "anchorscope/api.js" */
/** @import { Viewport } from "anchorscope/viewer/pixels.js" */
/** @typedef {{x: number, y: number, scale: number}} Camera The image's corner in CSS pixels. */

const AHEAD = 5; // images that are loaded before they are needed
const CONTEXT = 2.2; // the shown side over the box's
const LEAST_SIDE = 64; // in image pixels
const TINY_SIDE = 448; // CSS pixels, for MNIST's and CIFAR's images
const TAG = 20; // CSS pixels high
const SHADE = "rgb(0 0 0 / 0.2)"; // over the surroundings
const MASK_OPACITY = 0.15; // the object must stay easy to judge
const THUMBNAIL = 168;

/** The large picture. `show` takes the card on the screen, those after it, and the one before. */
export function stage(/** @type {() => void} */ loaded) {
  const canvas = h("canvas", { role: "img" });
  const failure = h("p", { class: "state", role: "status" });
  /** @type {Map<string, {stop: AbortController, bitmap?: ImageBitmap, tiles?: TiledPixels, shapes?: Shape[], error?: string}>} */
  const images = new Map();
  /** @type {Card | undefined} */
  let card;
  let isWhole = false;

  /** @param {string} item */
  async function load(item) {
    const image = { stop: new AbortController() };
    images.set(item, image);
    const { signal } = image.stop;
    const details = dataset.has_objects ? source.item(item, new URLSearchParams(), signal) : null;
    await Promise.all([source.image(item, signal), details?.catch(() => null)]).then(
      ([bitmap, own]) => Object.assign(image, { bitmap, shapes: own?.shapes }),
      (error) => Object.assign(image, { error: messageOf(error) }),
    );
    if (item === card?.question.item) loaded();
  }

  function draw() {
    const { clientWidth: width, clientHeight: height } = canvas;
    const ctx = sized(canvas, width, height);
    const image = card && images.get(card.question.item);
    failure.textContent = image?.error ?? "";
    if (!(card && image?.bitmap)) return;
    // The margin leaves room for the tags of a box at the image's edge.
    const margin = TAG + 4;
    const camera = cameraFor(card, width - margin, height - 2 * margin, isWhole);
    Object.assign(camera, { x: camera.x + margin / 2, y: camera.y + margin });
    const shape = image.shapes?.find(({ id }) => id === card?.question.object);
    const item = { id: card.question.item, width: card.size_wh[0], height: card.size_wh[1] };
    if (hasTiles(item)) {
      image.tiles ??= new TiledPixels(image.bitmap, item, (load) => load.then(draw, () => {}));
    }
    paint(ctx, card, image.tiles ?? image.bitmap, [0, 0, ...card.size_wh], camera, true, shape);
    canvas.ariaLabel = `${card.file_name}. ${card.evidence}`;
  }
  new ResizeObserver(draw).observe(canvas);

  return {
    element: h("div", { class: "picture" }, canvas, failure),
    /** Whether the card's image is there, or will never be. */
    get isReady() {
      const image = card && images.get(card.question.item);
      return Boolean(image?.bitmap || image?.error);
    },
    get isWhole() {
      return isWhole;
    },
    toggleWhole() {
      isWhole = !isWhole;
    },
    /**
     * @param {Card[]} cards
     * @param {Card} [last]
     */
    show(cards, last) {
      if (card !== cards[0]) isWhole = false;
      [card] = cards;
      const near = [...cards.slice(0, AHEAD + 1), ...(last ? [last] : [])];
      const wanted = new Set(near.map((each) => each.question.item));
      for (const [item, { stop, bitmap, tiles }] of images) {
        if (wanted.has(item)) continue;
        stop.abort();
        bitmap?.close();
        tiles?.close();
        images.delete(item);
      }
      for (const item of wanted) if (!images.has(item)) load(item);
      draw();
    },
  };
}

/**
 * A small picture for a list.
 * @param {Card} card
 */
export function thumbnail(card) {
  const canvas = h("canvas", { "aria-busy": true });
  const ctx = sized(canvas, THUMBNAIL, THUMBNAIL);
  const [left, top, width, height] = card.window;
  const scale = THUMBNAIL / Math.max(width, height);
  const x = (THUMBNAIL - width * scale) / 2 - left * scale;
  const y = (THUMBNAIL - height * scale) / 2 - top * scale;
  const tile = {
    item: card.question.item,
    object: null,
    prediction: null,
    box: card.around && String(card.around),
  };
  source
    .thumbnail(tile, canvas.width)
    .then((bitmap) => paint(ctx, card, bitmap, card.window, { x, y, scale }, false))
    .catch((error) => canvas.setAttribute("title", messageOf(error)))
    .finally(() => canvas.removeAttribute("aria-busy"));
  return canvas;
}

/**
 * Clear a canvas, and return a context in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function sized(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const ctx = context2d(canvas);
  ctx.scale(devicePixelRatio, devicePixelRatio);
  return ctx;
}

/**
 * @param {Card} card
 * @param {number} width
 * @param {number} height
 * @param {boolean} isWhole
 * @returns {Camera}
 */
function cameraFor({ around, size_wh: [w, h] }, width, height, isWhole) {
  let fit = Math.min(width / w, height / h);
  // Each pixel of a tiny image is a square of the same size.
  if (dataset.packed_shape && fit > 1) fit = Math.floor(Math.min(fit, Math.max(1, TINY_SIDE / h)));
  const [left, top, across, down] = (!isWhole && around) || [0, 0, w, h];
  const wanted = (/** @type {number} */ side) => Math.max(CONTEXT * side, LEAST_SIDE);
  const scale = around
    ? Math.max(fit, Math.min(width / wanted(across), height / wanted(down)))
    : fit;
  /** @type {(centre: number, side: number, room: number) => number} */
  const corner = (centre, side, room) => {
    const spare = room - side * scale;
    return Math.round(spare > 0 ? spare / 2 : clamp(room / 2 - centre * scale, spare, 0));
  };
  return { x: corner(left + across / 2, w, width), y: corner(top + down / 2, h, height), scale };
}

/** @param {string | null} name A category that has only just been made has no colour yet. */
const inkOf = (name) => colourOf(name ?? "") ?? "white";

/**
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Card} card
 * @param {ImageBitmap | TiledPixels} bitmap
 * @param {number[]} window The part of the image that the bitmap has.
 * @param {Camera} camera
 * @param {boolean} isLarge
 * @param {Shape} [shape] The label, with its mask and keypoints.
 */
function paint(ctx, card, bitmap, window, camera, isLarge, shape) {
  const { question, own_box: own, others, around } = card;
  const { x, y, scale } = camera;
  /** @type {(box: number[]) => [number, number, number, number]} */
  const placed = ([left, top, w, h]) => [x + left * scale, y + top * scale, w * scale, h * scale];
  const pathOf = (/** @type {number[][]} */ ...boxes) => {
    const path = new Path2D();
    for (const box of boxes) path.rect(...placed(box));
    return path;
  };
  const toScreen = new DOMMatrix([scale, 0, 0, scale, x, y]);
  /** @type {(box: number[], corners: number[] | null) => Path2D} */
  const turned = (box, corners) => {
    const path = new Path2D();
    path.addPath(boxPath(box, corners), toScreen);
    return path;
  };
  /** @type {(path: Path2D, colour: string, dash?: number[]) => void} */
  const outline = (path, colour, dash = []) => {
    strokeWith(ctx, path, DARK, 4.5);
    ctx.setLineDash(dash);
    strokeWith(ctx, path, colour, 2);
    ctx.setLineDash([]);
  };
  /** @type {(text: string, box: number[], colour: string, isBelow?: boolean) => void} */
  const tag = (text, box, colour, isBelow = false) => {
    const [left, top, , height] = placed(box);
    const [width, { clientWidth, clientHeight }] = [ctx.measureText(text).width + 12, ctx.canvas];
    const atX = clamp(left - 2, 0, clientWidth - width);
    const atY = clamp(isBelow ? top + height + 2 : top - TAG - 2, 0, clientHeight - TAG);
    ctx.fillStyle = colour;
    ctx.fillRect(atX, atY, width, TAG);
    ctx.fillStyle = DARK;
    ctx.fillText(text, atX + 6, atY + TAG / 2);
  };

  ctx.imageSmoothingQuality = "high";
  if (bitmap instanceof TiledPixels) {
    /** @type {Viewport} */
    const viewport = {
      zoom: scale,
      screen: rectOf([0, 0, ctx.canvas.clientWidth, ctx.canvas.clientHeight]),
      toImage: (point) => toScreen.inverse().transformPoint(point),
      toScreen: (rect) => rectOf(placed([rect.x, rect.y, rect.w, rect.h])),
    };
    bitmap.draw(ctx, viewport, rectOf(window), ALL_CHANNELS);
  } else {
    ctx.imageSmoothingEnabled = smoothsAt((window[2] * scale) / bitmap.width);
    ctx.drawImage(bitmap, ...placed(window));
  }
  Object.assign(ctx, { font: canvasFont(13), textBaseline: "middle" });
  if (isLarge && around) {
    ctx.save();
    ctx.clip(pathOf(window));
    ctx.fillStyle = SHADE;
    ctx.fill(pathOf(window, around), "evenodd");
    ctx.restore();
  }
  if (isLarge) {
    ctx.globalAlpha = around ? 0.55 : 1;
    for (const { label, box, corners } of others) {
      strokeWith(ctx, turned(box, corners), inkOf(label), around ? 1 : 2);
      if (!around) tag(label, box, inkOf(label));
    }
    ctx.globalAlpha = 1;
  }
  // It was loaded ahead, and edits may have renumbered the categories since.
  const category = dataset.categories.findIndex(({ name }) => name === question.label);
  if (shape && category >= 0) {
    const [labelled, line] = [{ ...shape, category }, 2 / scale];
    const style = { layers: new Set(["masks"]), opacity: MASK_OPACITY, line };
    ctx.save();
    ctx.transform(scale, 0, 0, scale, x, y);
    drawMasks(ctx, [labelled], { ...style, emphasis: () => "normal" });
    if (dataset.categories[category].keypoints.length) drawPose(ctx, labelled, line);
    ctx.restore();
  }
  // Accepting a class keeps the label's box, so the model's would only mislead.
  const suggested = question.kind === "wrong-class" ? null : question.box;
  if (own) outline(turned(own, card.own_corners), inkOf(question.label));
  if (suggested) outline(turned(suggested, card.suggested_corners), "white", [6, 4]);
  if (!(isLarge && around)) return;
  // Above and below both boxes, so that neither tag hides one.
  const beside = (/** @type {number[]} */ [left]) =>
    suggested ? around.with(0, left) : (own ?? around);
  if (own) tag(`Label: ${question.label}`, beside(own), inkOf(question.label));
  if (suggested) tag(`Model: ${question.suggested}`, beside(suggested), "white", true);
}
