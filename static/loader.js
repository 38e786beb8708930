// The start of the explorer's one script. `app/browse/assets.py` appends `MODULES`, in which each
// module is a function that returns its exports.

/** @type {Map<string, Promise<object>>} */
const loadedModules = new Map();

/**
 * Do as `import()` does.
 * @param {string} name
 */
// biome-ignore lint/correctness/noUnusedVariables: the modules call it
function loadModule(name) {
  // @ts-expect-error: it is appended
  if (!loadedModules.has(name)) loadedModules.set(name, MODULES[name]());
  return loadedModules.get(name);
}
