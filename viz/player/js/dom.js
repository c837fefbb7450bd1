// Building elements. Strings always become text, so a name from a trace is never read as HTML.

/** `el("div.a.b", child, "text", ...)`. Children that are null, false or "" are left out. */
export function el(spec, ...children) {
  const [name, ...classes] = spec.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  element.append(...children.filter(Boolean));
  return element;
}

export function button(spec, label, onClick, ...children) {
  const element = el(`button.${spec}`, ...children);
  element.title = label;
  element.setAttribute("aria-label", label);
  element.addEventListener("click", onClick);
  return element;
}

export const whole = (number) => Math.round(number).toLocaleString("en-US");
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const size = (bytes) => (bytes % 1024 ? `${bytes} B` : `${bytes / 1024} KB`);

// Writing the same again would make the browser lay the page out again.

export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function set(element, name, value) {
  if (element.dataset[name] !== value) element.dataset[name] = value;
}
