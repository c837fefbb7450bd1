// The page's one tooltip. It lies in the top layer, so no component can clip it.

import { clamp, el } from "./dom.js";

const GAP = 8; // pixels
const STYLE = `position: fixed; inset: auto; max-width: min(26em, 90vw); margin: 0; padding: 8px 12px;
  border: 1px solid #8889; border-radius: 8px; background: #222a36; color: #f2f5f9;
  box-shadow: 0 4px 16px #0005; font: 14px/1.35 "Source Sans", system-ui, sans-serif; pointer-events: none`;

/** Each component has its own copy of this module, so they find the tooltip in the page. */
function tooltip() {
  let box = document.querySelector(".ws-tooltip");
  if (!box) {
    box = Object.assign(el("div.ws-tooltip"), { popover: "manual", role: "tooltip" });
    box.style.cssText = STYLE;
    document.body.append(box);
  }
  return box;
}

/** Show a title and some paragraphs next to the rectangle `near`, until `owner` hides them. */
export function showTooltip(owner, near, title, ...paragraphs) {
  const box = tooltip();
  box.owner = owner;
  const rows = paragraphs.filter(Boolean).map((text) => el("div", text));
  for (const row of rows) row.style.marginTop = "3px";
  box.replaceChildren(el("b", title), ...rows);
  box.togglePopover(true);
  box.style.left = "0"; // so that it is measured at its full width
  const { offsetWidth: width, offsetHeight: height } = box;
  const fitsBelow = near.bottom + GAP + height <= innerHeight;
  box.style.left = `${clamp(near.left, GAP, innerWidth - width - GAP)}px`;
  box.style.top = `${fitsBelow ? near.bottom + GAP : Math.max(near.top - GAP - height, 0)}px`;
}

export function hideTooltip(owner) {
  const box = tooltip();
  if (box.owner === owner) box.togglePopover(false);
}
