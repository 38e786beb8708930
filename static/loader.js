// Start the explorer from its modules' text, which the server appends as a call of this function.
// One request for all of them is several times quicker than one for each.

/** @param {Record<string, string>} sources By import-map name. */
// biome-ignore lint/correctness/noUnusedVariables: the server adds the call
function loadModules(sources) {
  const nonce = document.currentScript?.nonce;
  const addresses = Object.entries(sources).map(([name, text]) => [
    name,
    // Only what a URL would drop or misread is escaped, since every byte is parsed several times.
    `data:text/javascript,${`${text}//# sourceURL=${name}`.replace(/[%#?\t\n\r]/g, encodeURIComponent)}`,
  ]);
  const map = JSON.stringify({ imports: Object.fromEntries(addresses) });
  for (const [type, text] of [
    ["importmap", map],
    ["module", 'import "anchorscope/main.js";'],
  ]) {
    document.head.append(Object.assign(document.createElement("script"), { nonce, type, text }));
  }
}
