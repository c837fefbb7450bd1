// What a saved page runs.

import { show } from "./standalone.js";

const text = atob(document.getElementById("packed").textContent);
await show(document.body, Uint8Array.from(text, (character) => character.charCodeAt(0)), {
  dark: matchMedia("(prefers-color-scheme: dark)").matches,
  ownsAddress: /^(file|https?):$/.test(location.protocol), // a frame of inline HTML has none
});
