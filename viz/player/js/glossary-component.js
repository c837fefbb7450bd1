// The glossary as Streamlit mounts it: it explains the whole page, and shows its Terms button.

import { Glossary } from "./glossary.js";

const mounted = new WeakMap();

export default function mount({ data, parentElement }) {
  if (!mounted.has(parentElement)) {
    const glossary = new Glossary(document.body, data);
    mounted.set(parentElement, { glossary, button: parentElement.appendChild(glossary.listButton()) });
  }
  return () => {
    const { glossary, button } = mounted.get(parentElement);
    glossary.remove();
    button.remove();
    mounted.delete(parentElement);
  };
}
