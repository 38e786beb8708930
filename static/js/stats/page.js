// The Stats page.

/** @param {HTMLElement} root */
export function mountStats(root) {
  return { focus: () => root.focus() };
}
