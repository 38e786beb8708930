// The page that stands in for the explorer until the dataset is open. The server puts this inline.

/**
 * @typedef {{name: string, step: string, done: number, sizes: number[][], ready: boolean}} State
 */

const ROW_HEIGHT = 180; // as the grid's

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Lay out the first images in rows that fill the width, as the grid will, and ask for those in view.
 * @param {HTMLElement} holder
 * @param {number[][]} sizes
 */
function showImages(holder, sizes) {
  const aspects = sizes.map(([width, height]) => width / height);
  const { clientWidth, clientHeight } = holder;
  for (let next = 0, top = 0; next < aspects.length && top < clientHeight; ) {
    const row = holder.appendChild(document.createElement("div"));
    let total = 0;
    do {
      const image = Object.assign(new Image(), { alt: "", src: `/opening/${next}` });
      image.style.flexGrow = String(aspects[next] * 1000);
      row.append(image);
      total += aspects[next++];
    } while (next < aspects.length && (total + aspects[next] / 2) * ROW_HEIGHT <= clientWidth);
    const height = Math.min(clientWidth / total, 1.5 * ROW_HEIGHT);
    Object.assign(row.style, { height: `${height}px`, maxWidth: `${total * height}px` });
    top += height;
  }
}

/** @param {State} state */
function show({ name, step, done, sizes }) {
  byId("name").textContent = name;
  byId("step").textContent = `${step ? step[0].toUpperCase() + step.slice(1) : "Opening"}…`;
  if (step) byId("done").setAttribute("value", String(done));
  const holder = document.getElementById("previews");
  if (holder && !holder.firstChild) showImages(holder, sizes);
}

/** @type {State} */
let state = JSON.parse(byId("state").textContent ?? "");
try {
  while (!state.ready) {
    show(state);
    state = await (await fetch("/opening")).json(); // the server takes its time
  }
  location.reload();
} catch {
  for (const id of ["done", "promise"]) byId(id).hidden = true;
  byId("step").textContent = "Anchorscope has stopped. If it met an error, its terminal shows it.";
  byId("step").classList.add("stopped");
  document.title = "Stopped · Anchorscope";
}

export {};
