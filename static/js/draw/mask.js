// COCO's compressed RLE as a path along pixel edges, which is exact at every zoom.
// The loops read past no array's end, which would make the browser compile them again.

/** @import { Mask } from "anchorscope/api.js" */
/** @import { Point } from "anchorscope/draw/rect.js" */

/** @type {WeakMap<Mask, {edges: number[], bounds?: ReturnType<typeof boundsOf>, paths: Map<number, Path2D>}>} */
const decoded = new WeakMap();

/** @param {Mask} mask */
function decode(mask) {
  let known = decoded.get(mask);
  if (!known) {
    known = { edges: runEdges(mask.counts), paths: new Map() };
    decoded.set(mask, known);
  }
  return known;
}

/**
 * The column-major positions at which the mask turns on or off.
 * @param {string} counts In pycocotools' compressed form.
 */
function runEdges(counts) {
  /** @type {number[]} */
  const edges = [];
  let position = 0;
  for (let at = 0; at < counts.length; ) {
    let run = 0;
    let weight = 1;
    let code = 0;
    // Each character holds five bits. The sixth says that more follow, and the last fifth is the sign.
    do {
      code = counts.charCodeAt(at++) - 48;
      run += (code & 31) * weight;
      weight *= 32;
    } while (code & 32);
    if (code & 16) run -= weight;
    // From the fourth on, a run is written as its difference from the one two before.
    if (edges.length > 2) run += edges[edges.length - 2] - edges[edges.length - 3];
    position += run;
    edges.push(position);
  }
  if (edges.length % 2) edges.pop();
  return edges;
}

/**
 * Whether the pixel at a point belongs to the mask.
 * @param {Mask} mask
 * @param {number} x Image pixels.
 * @param {number} y
 */
export function maskContains(mask, x, y) {
  if (x < 0 || y < 0 || x >= mask.width || y >= mask.height) return false;
  const position = Math.floor(x) * mask.height + Math.floor(y);
  return decode(mask).edges.findIndex((edge) => edge > position) % 2 === 1;
}

/**
 * Whether the box around a mask meets a part of the image.
 * @param {Mask} mask
 * @param {Point} from That part's top left corner.
 * @param {Point} to Its bottom right corner.
 */
export function maskReaches(mask, from, to) {
  const known = decode(mask);
  known.bounds ??= boundsOf(known.edges, mask.height);
  const { left, top, right, bottom } = known.bounds;
  return left < to.x && right > from.x && top < to.y && bottom > from.y;
}

/**
 * @param {number[]} edges
 * @param {number} height
 */
function boundsOf(edges, height) {
  let [top, bottom] = [height, 0];
  for (let k = 0; k < edges.length; k += 2) {
    const start = edges[k] % height;
    const end = start + edges[k + 1] - edges[k];
    top = Math.min(top, end > height ? 0 : start); // the run may go on in the next column
    bottom = Math.max(bottom, end);
  }
  const [first, last] = [edges[0] ?? 0, edges.at(-1) ?? 0];
  return { left: Math.floor(first / height), top, right: Math.ceil(last / height), bottom };
}

/**
 * The outline in image pixels. Fill it with the even-odd rule.
 * @param {Mask} mask
 * @param {number} step Above 1, only every such column is read, which suits a thumbnail.
 */
export function maskPath(mask, step = 1) {
  const { edges, paths } = decode(mask);
  const path = paths.get(step) ?? trace(corners(edges, mask.height, step));
  paths.set(step, path);
  return path;
}

/**
 * The outline turns wherever a column switches on or off and its neighbour does not.
 * @param {number[]} edges
 * @param {number} height
 * @param {number} step
 * @returns {{xs: number[], ys: number[]}} Sorted by x, then y.
 */
function corners(edges, height, step) {
  /** @type {{xs: number[], ys: number[]}} */
  const found = { xs: [], ys: [] };
  /** @type {number[]} */
  let before = [];
  let next = 0;
  const firstColumn = Math.floor((edges[0] ?? 0) / height);
  for (let x = firstColumn; next < edges.length || before.length; x += step) {
    const top = x * height;
    while (next < edges.length && edges[next] <= top) next++;
    const column = next % 2 ? [0] : [];
    while (next < edges.length && edges[next] < top + height) column.push(edges[next++] - top);
    if (column.length % 2) column.push(height);
    for (let a = 0, b = 0; a < before.length || b < column.length; ) {
      const left = a < before.length ? before[a] : height + 1;
      const right = b < column.length ? column[b] : height + 1;
      if (left <= right) a++;
      if (right <= left) b++;
      if (left === right) continue;
      found.xs.push(x);
      found.ys.push(Math.min(left, right));
    }
    before = column;
  }
  return found;
}

/**
 * Join corners into loops. Each pairs with its neighbour in its column, and with that in its row.
 * @param {{xs: number[], ys: number[]}} corners
 */
function trace({ xs, ys }) {
  const across = new Int32Array(xs.length);
  /** @type {Map<number, number>} */
  const waiting = new Map();
  for (let corner = 0; corner < ys.length; corner++) {
    const y = ys[corner];
    const partner = waiting.get(y);
    if (partner === undefined) {
      waiting.set(y, corner);
    } else {
      across[corner] = partner;
      across[partner] = corner;
      waiting.delete(y);
    }
  }
  // Corners come in pairs down a column, so `corner ^ 1` is the other end of a vertical edge.
  const path = new Path2D();
  const visited = new Uint8Array(xs.length / 2);
  for (let start = 0; start < xs.length; start += 2) {
    if (visited[start >> 1]) continue;
    path.moveTo(xs[start], ys[start]);
    for (let corner = start; !visited[corner >> 1]; ) {
      visited[corner >> 1] = 1;
      path.lineTo(xs[corner], ys[corner ^ 1]);
      corner = across[corner ^ 1];
      path.lineTo(xs[corner], ys[corner]);
    }
  }
  return path;
}
