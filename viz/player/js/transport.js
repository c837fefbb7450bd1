// The player's buttons, scrubber and keys.

import { address } from "./address.js";
import { button, el, whole, write } from "./dom.js";

const KEYS = {
  " ": ({ playhead }) => playhead.toggle(),
  ArrowRight: (player, event) => player.stepToEvent(1, event.shiftKey),
  ArrowLeft: (player, event) => player.stepToEvent(-1, event.shiftKey),
  "]": ({ playhead }) => playhead.setSpeed(playhead.speed * 2),
  "[": ({ playhead }) => playhead.setSpeed(playhead.speed / 2),
  Home: ({ playhead }) => playhead.seek(0),
  End: ({ playhead }) => playhead.pause(playhead.cycles),
  w: (player) => player.goToHighlight(),
  t: (player) => player.showView(player.root.dataset.view === "inside" ? "tiling" : "inside"),
  Escape: (player) => player.selection.choose(null),
};

export function transport(player) {
  const { playhead, items } = player;
  const press = (key, style, label, text) =>
    button(`tool.${style}`, label, (event) => KEYS[key](player, event), text);
  const play = press(" ", "play", "Play or pause (Space)", el("span.icon"));
  const worst = player.hasFault
    ? press("w", "worst", "Go to the fault (W)", "Fault")
    : press("w", "worst", "Go to the worst stall (W)", "Worst stall");
  worst.disabled = !player.data.highlight;
  const invitation = "Take the tour, which follows one tile from HBM to the output";
  const tour = player.tour && button("tool.invites", invitation, () => player.tour.goTo(0), "Take the tour");
  const [clock, speed] = [el("span.clock"), el("span.speed")];
  const scrubber = Object.assign(el("input.scrubber"), { type: "range", max: playhead.cycles });
  scrubber.setAttribute("aria-label", "Cycle");
  scrubber.addEventListener("input", () => playhead.pause(scrubber.valueAsNumber));
  const link = player.link && button("tool", "Copy a link to this moment", copyLink, "Link");

  function copyLink() {
    playhead.pause();
    address.write();
    const say = (text) => {
      link.textContent = text;
      setTimeout(() => (link.textContent = "Link"), 1500);
    };
    navigator.clipboard.writeText(location.href).then(() => say("Copied"), () => say("In the address"));
  }

  playhead.addEventListener("change", () => {
    play.setAttribute("aria-pressed", playhead.playing);
    scrubber.value = playhead.cycle;
    const now = whole(Math.floor(playhead.cycle));
    write(clock, `${items.unit === "ns" ? `${now} ns` : `cycle ${now}`} · ${items.origin}`);
    write(speed, `${whole(playhead.speed)} ${items.unit}/s`);
  });
  return el(
    "div.transport",
    play,
    press("ArrowLeft", "back", "Previous event (←)", el("span.icon")),
    press("ArrowRight", "forward", "Next event (→)", el("span.icon")),
    scrubber,
    clock,
    press("[", "slower", "Slower ([)", "−"),
    speed,
    press("]", "faster", "Faster (])", "+"),
    tour,
    worst,
    link,
  );
}

/** Keys work while the focus is in the player, or on nothing in particular. */
export function listenToKeys(player, signal) {
  const onKey = (event) => {
    const path = event.composedPath();
    const act = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
    if (!act || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!path.includes(player.root) && !path[0].matches?.("body, section")) return;
    event.preventDefault();
    act(player, event);
  };
  document.addEventListener("keydown", onKey, { signal });
}
