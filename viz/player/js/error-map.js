// The error of an output, cell by cell. Python is told which cell is chosen.

import { clamp, el, whole } from "./dom.js";

const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function legend(entries) {
  const entry = ([kind, meaning, [low, high]]) =>
    low
      ? el("div", meaning, el("div.scale", low, el(`i.ramp.${kind}`), high))
      : el("div.scale", el(`i.swatch.${kind}`), meaning);
  return el("div.legend", ...entries.map(entry));
}

function draw({ name, shape, columns, cells, legend: entries }, choose) {
  const boxes = cells.map(([kind, shade]) => {
    const box = el(`i.${kind}`);
    box.style.setProperty("--shade", shade);
    return box;
  });
  const grid = Object.assign(el("div.grid", ...boxes), { tabIndex: 0, role: "application" });
  grid.ariaLabel = `The error of ${name}. Arrow keys move, and Enter chooses a cell.`;
  grid.style.setProperty("--columns", columns);
  const readout = Object.assign(el("div.readout", "Point at a cell, or click it."), { role: "status" });

  let at = 0;
  const mark = (style) => {
    grid.querySelector(`.${style}`)?.classList.remove(style);
    boxes[at].classList.add(style);
  };
  const point = (number) => {
    if (number < 0) return;
    at = number;
    mark("pointed");
    readout.replaceChildren(...cells[at][2].map((line) => el("div", line)));
  };
  const pick = () => {
    mark("chosen");
    choose(at);
  };
  grid.addEventListener("pointerover", ({ target }) => point(boxes.indexOf(target)));
  grid.addEventListener("click", ({ target }) => {
    point(boxes.indexOf(target));
    pick();
  });
  grid.addEventListener("keydown", (event) => {
    if (event.key === "Enter") return pick();
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    const [down, right] = STEPS[event.key];
    const row = clamp(Math.floor(at / columns) + down, 0, cells.length / columns - 1);
    point(row * columns + clamp((at % columns) + right, 0, columns - 1));
  });

  const axis = (word, size) => el(`div.${word}s`, el("span", `${word} 0`), el("span", whole(size - 1)));
  const plot = el("div.plot", axis("column", shape[1]), axis("row", shape[0]), grid);
  return el("div.error-map", plot, el("div.side", legend(entries), readout));
}

export default function mount({ data, parentElement, setStateValue }) {
  // Another map has another key, so one that is drawn already only has to follow the address.
  const choose = (cell) => setStateValue("cell", cell);
  const map = parentElement.querySelector(".error-map") ?? parentElement.appendChild(draw(data, choose));
  const boxes = map.querySelector(".grid").children;
  map.querySelector(".chosen")?.classList.remove("chosen");
  boxes[data.chosen]?.classList.add("chosen");
}
