// Mouse, pen and touch on the stage, as hovers, clicks, drags and zooms.

/** @import { Point } from "anchorscope/draw/rect.js" */

/**
 * All points are in the element's CSS pixels.
 * @typedef {object} Handlers
 * @property {(point: Point | null) => void} hover
 * @property {(point: Point) => void} click
 * @property {(point: Point) => void} doubleClick
 * @property {(start: Point, event: PointerEvent) => Drag} drag Chooses what a drag from here does.
 * @property {(factor: number, about: Point) => void} zoom
 */
/** @typedef {(to: Point, from: Point) => void} Drag Called with each step of the pointer. */

const CLICK_SLACK = 4; // CSS pixels that a click may move before it is a drag
const TAP_SLACK = 10;
const LINE_PIXELS = 32; // for a wheel that counts in lines
// The logarithm of the zoom changes by this much for each pixel that the wheel turns.
const WHEEL_RATE = 0.002;
const PINCH_RATE = 0.01;

/** @type {(a: Point, b: Point) => number} */
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
/** @param {PointerEvent} event */
const isFinger = ({ pointerType }) => pointerType === "touch";

/**
 * Turn an element's pointer and wheel events into calls of the handlers. Two pointers pinch. A
 * finger cannot hover, so the point that it taps stays hovered until it drags or taps again.
 * @param {HTMLElement} element
 * @param {Handlers} handlers
 */
export function listenForGestures(element, handlers) {
  /** @type {Map<number, Point>} */
  const down = new Map();
  /** @type {Drag | null} */
  let drag = null;
  let moved = false;
  /** @type {Point | null} Where the last press ended, unless it moved. */
  let clicked = null;

  /** @param {MouseEvent} event */
  const at = ({ clientX, clientY }) => {
    const { left, top } = element.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  };

  element.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    element.setPointerCapture(event.pointerId);
    down.set(event.pointerId, at(event));
    moved = down.size > 1;
    drag = moved ? null : handlers.drag(at(event), event);
  });
  element.addEventListener("pointermove", (event) => {
    const from = down.get(event.pointerId);
    const to = at(event);
    if (!from) return handlers.hover(to);
    if (!moved && distance(from, to) < (isFinger(event) ? TAP_SLACK : CLICK_SLACK)) return;
    if (!moved && isFinger(event)) handlers.hover(null);
    moved = true;
    down.set(event.pointerId, to);
    const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
    if (other) handlers.zoom(distance(to, other) / (distance(from, other) || 1), other);
    else drag?.(to, from);
  });
  element.addEventListener("pointerup", (event) => {
    clicked = down.delete(event.pointerId) && !moved ? at(event) : null;
    if (clicked && isFinger(event)) handlers.hover(clicked);
  });
  // A tap's click comes after its release, and would land on whatever the release had opened.
  element.addEventListener("click", () => {
    if (clicked) handlers.click(clicked);
    clicked = null;
  });
  element.addEventListener("pointercancel", (event) => down.delete(event.pointerId));
  element.addEventListener("pointerleave", (event) => isFinger(event) || handlers.hover(null));
  element.addEventListener("dblclick", (event) => handlers.doubleClick(at(event)));
  element.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels =
        event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LINE_PIXELS);
      // A pinch on a trackpad arrives as small turns with Ctrl held.
      handlers.zoom(Math.exp(-pixels * (event.ctrlKey ? PINCH_RATE : WHEEL_RATE)), at(event));
      handlers.hover(at(event));
    },
    { passive: false },
  );
}
