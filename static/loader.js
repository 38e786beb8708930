// The start of the explorer's first script. `app/browse/assets.py` appends the modules.

const LATER_SCRIPT = document.currentScript?.dataset.later ?? "";
const SCRIPT_RETRY_MS = 1000;

/** @type {Record<string, () => Promise<object>>} Each is a function that returns its exports. */
const MODULES = {};
/** @type {Map<string, Promise<object>>} */
const loadedModules = new Map();
/** @type {Promise<unknown> | undefined} */
let laterModules;

/**
 * Do as `import()` does.
 * @param {string} name
 */
// biome-ignore lint/correctness/noUnusedVariables: the modules call it
function loadModule(name) {
  if (!loadedModules.has(name)) loadedModules.set(name, MODULES[name]?.() ?? loadLater(name));
  return loadedModules.get(name);
}

/** @param {string} name A module that the first screen does without. */
async function loadLater(name) {
  laterModules ??= new Promise(addLaterScript);
  await laterModules;
  return MODULES[name]();
}

/**
 * Like any other read, this is repeated until the server answers.
 * @param {(event: Event) => void} onload
 */
function addLaterScript(onload) {
  const script = Object.assign(document.createElement("script"), { src: LATER_SCRIPT, onload });
  script.onerror = () => {
    script.remove();
    setTimeout(addLaterScript, SCRIPT_RETRY_MS, onload);
  };
  document.head.append(script);
}
