// The problems that were met in reading the dataset.

import { dataset, hasObjects, source, state } from "anchorscope/core/context.js";
import { button, icon, problem } from "anchorscope/core/controls.js";
import { dialog } from "anchorscope/core/dialogs.js";
import { h, isPlainClick } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { rawRecord } from "anchorscope/viewer/record.js";

/** @import { Finding } from "anchorscope/core/types.js" */

export function findingsButton() {
  const total = Object.values(dataset.findings).reduce((sum, each) => sum + each, 0);
  if (!total) return null;
  const list = h("ol", { class: "findings" });
  const failure = h("p", { class: "hint" });
  const more = button("Show more", loadMore);
  const title = Object.entries(dataset.findings).map(([severity, each]) => counted(each, severity));
  const box = dialog(
    `Findings: ${title.join(", ")}`,
    list,
    failure,
    more,
    hasObjects &&
      h(
        "p",
        { class: "hint" },
        "Masks and picture files are checked when they are shown, and are not counted here.",
      ),
  );

  async function loadMore() {
    more.hidden = true;
    try {
      const findings = await source.findings(list.children.length);
      list.append(...findings.map((finding) => findingRow(finding, () => box.close())));
      failure.textContent = "";
    } catch (error) {
      failure.textContent = /** @type {Error} */ (error).message;
    }
    more.hidden = list.children.length >= total;
  }

  const open = () => {
    if (!list.children.length) loadMore();
    box.showModal();
  };
  const severity = dataset.findings.error ? "error" : "warning";
  return button([icon("warning"), counted(total, "finding")], open, {
    class: `button quiet ${severity}`,
  });
}

/**
 * @param {Finding} finding
 * @param {() => void} close
 */
function findingRow({ severity, message, file, item, object, record }, close) {
  const target = { item, object, zoom: null, x: null, y: null };
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (!isPlainClick(event)) return;
    event.preventDefault();
    close();
    state.go(target);
  };
  const place = `image ${item}${object === null ? "" : `, object ${object}`}`;
  const link = item !== null && [" · ", h("a", { href: state.link(target), onclick }, place)];
  return h(
    "li",
    {},
    problem(severity, message),
    h("p", { class: "hint" }, `${severity} · ${file}`, link),
    record !== null && rawRecord("Raw record", record),
  );
}
