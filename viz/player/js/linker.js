// Heads what viz/player/browser.py's `script` makes, in place of a build step.

/** The URL of the module `name`. All of a page's components share a module that has one text. */
function link(modules, name) {
  const imported = (_, other) => `from "${link(modules, other)}"`;
  const text = modules[name].replace(/from "\.\/([\w-]+\.js)"/g, imported);
  const urls = (globalThis.warpsightModules ??= new Map());
  if (!urls.has(text)) {
    const file = new Blob([text, `\n//# sourceURL=${name}`], { type: "text/javascript" });
    urls.set(text, URL.createObjectURL(file));
  }
  return urls.get(text);
}
