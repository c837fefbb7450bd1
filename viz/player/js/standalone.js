// Mounts the components of a page that has no server. viz/player/standalone.py packs them.

import { address } from "./address.js";
import { button, el } from "./dom.js";
import { Glossary } from "./glossary.js";
import { unpack } from "./unpack.js";

async function inflate(bytes) {
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** Mount a component in `host`, and return `{draw, remove}`. */
async function start(host, tools, { js, css, label, choices }, columns) {
  const url = URL.createObjectURL(new Blob([js], { type: "text/javascript" }));
  const { default: mount } = await import(url);
  const parentElement = host.attachShadow({ mode: "open" });
  parentElement.append(el("style", css));
  const menu = el("select", ...choices.map(({ name }) => el("option", name)));
  if (choices.length > 1) tools.prepend(el("label", label, menu));
  let remove;
  const draw = () => {
    const { column, data } = choices[menu.selectedIndex];
    const bytes = column && new Uint8Array(columns[column]);
    remove = mount({ data: bytes ?? data, parentElement, setStateValue() {} });
  };
  draw();
  menu.addEventListener("change", draw);
  return { menu, draw, remove: () => remove?.() };
}

/** Bring `page` to life, and return the function that ends it. */
export async function show(page, packed, { dark, ownsAddress }) {
  const { header, columns } = unpack(await inflate(packed));
  const tools = page.querySelector(".ws-tools");
  const hosts = page.querySelectorAll(".ws-mount");
  const views = [];
  const setTheme = () => {
    page.style.colorScheme = dark ? "dark" : "light";
    for (const view of views) view.draw();
  };
  const otherTheme = () => {
    dark = !dark;
    setTheme();
  };
  setTheme();
  const glossary = new Glossary(page, header.glossary);
  tools.append(glossary.listButton(), button("ws-theme", "Light or dark", otherTheme, "Theme"));
  for (const [n, mount] of header.mounts.entries()) {
    views.push(await start(hosts[n], tools, mount, columns));
  }
  if (ownsAddress) keepInAddress(views.find(({ menu }) => menu.length > 1));
  return () => [glossary, ...views].forEach((each) => each.remove());
}

/** So that a link to a saved page can name a place and a moment, as one to the app does. */
function keepInAddress(view) {
  const query = () => (view?.menu.selectedIndex ? { place: view.menu.value } : {});
  const asked = new URLSearchParams(location.search).get("place");
  if ([...(view?.menu ?? [])].some(({ value }) => value === asked)) {
    view.menu.value = asked;
    view.draw();
  }
  address.show(query(), { arrived: true });
  // Before the component hears of it, so that it carries its moment over.
  view?.menu.parentElement.addEventListener("change", () => address.show(query(), {}), true);
}
