// A page in a notebook's cell, as anywidget mounts it. viz/player/widget.py sends it.

import { el } from "./dom.js";
import { show } from "./standalone.js";

export default {
  render({ model, el: cell }) {
    const page = el("div.ws-page.ws-cell-output");
    page.innerHTML = model.get("body");
    // In a shadow root, the notebook's styles and ours leave each other alone.
    const host = cell.appendChild(el("div"));
    host.attachShadow({ mode: "open" }).append(el("style", model.get("css")), page);
    host.dataset.lmSuppressShortcuts = "true"; // or JupyterLab would take the player's keys
    // The cell joins the document only after this returns, and until then it has no colours.
    let showing;
    const observer = new ResizeObserver(() => {
      if (!host.isConnected) return;
      const [, green] = getComputedStyle(host).color.match(/[\d.]+/g);
      showing ??= show(page, model.get("packed"), { dark: green > 127 });
    });
    observer.observe(host);
    return async () => {
      observer.disconnect();
      (await showing)?.();
    };
  },
};
