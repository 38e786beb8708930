// The Findings page.

/** @param {HTMLElement} root */
export function mountFindings(root) {
  return { focus: () => root.focus() };
}
