// One row's scores with both rules' references, above the votes of all correction warps.

const [WIDTH, LEFT, RIGHT] = [620, 96, 614];
const [TOP, BOTTOM] = [26, 190]; // of the scores
const [VOTES, VOTE_HEIGHT] = [236, 15];
const RULES = ["classic", "conditional"];

function shape(spec, attributes, ...children) {
  const [name, ...classes] = spec.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

export function chart(data, warp, block) {
  const blocks = data.rows[warp].scores.length;
  const x = (at) => LEFT + ((RIGHT - LEFT) * at) / blocks;
  const height = VOTES + data.rows.length * VOTE_HEIGHT + 3;
  const column = (at) => ({ x: x(at), width: x(1) - x(0), y: TOP, height: BOTTOM + 18 - TOP });
  return shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": "Scores and rescales by block" },
    shape("rect.now", column(block)),
    ...scores(data, data.rows[warp], block, x),
    ...votes(data, warp, block, x),
    ...data.rows[warp].scores.flatMap((_, at) => [
      shape("text.middle", { x: x(at + 0.5), y: BOTTOM + 10 }, at + 1),
      shape("rect.target", { ...column(at), "data-block": at }),
    ]),
    shape("text.end", { x: LEFT - 8, y: BOTTOM + 10 }, "block"),
  );
}

function* scores({ threshold }, row, block, x) {
  const all = row.scores.flat();
  const limits = row.rules[1].map(({ reference }) => reference + threshold);
  // The band may run off the top once it no longer matters, so that the scores keep their room.
  const [low, high] = [Math.min(...all) - 1, Math.max(...all, limits[0]) + 1];
  const y = (score) => BOTTOM - ((BOTTOM - TOP) * (Math.min(score, high) - low)) / (high - low);
  const step = high - low > 30 ? 10 : 5;
  for (let tick = Math.ceil(low / step) * step; tick < high; tick += step) {
    yield shape("path.rule", { d: `M${LEFT} ${y(tick)}H${RIGHT}` });
    yield shape("text.end", { x: LEFT - 8, y: y(tick) }, String(tick + 0).replace("-", "−"));
  }
  yield shape("text.title", { x: 0, y: 10 }, `Row ${row.number}: score × α`);
  yield shape("path.reference.classic", { d: "M190 10h20" });
  yield shape("text", { x: 216, y: 10 }, "classic reference");
  yield shape("rect.band", { x: 330, y: 3, width: 20, height: 12 });
  yield shape("path.reference.conditional", { d: "M330 15h20" });
  yield shape("text", { x: 356, y: 10 }, "conditional reference, and the room above it");

  for (const [at, { reference }] of row.rules[1].slice(0, block + 1).entries()) {
    const top = y(limits[at]);
    yield shape("rect.band", { x: x(at), width: x(1) - x(0), y: top, height: y(reference) - top });
  }
  for (const [at, ofBlock] of row.scores.entries()) {
    const dots = ofBlock.map((score, key) => `M${x(at + (key + 0.5) / ofBlock.length)} ${y(score)}h0`);
    yield shape(at > block ? "path.scores.later" : "path.scores", { d: dots.join("") });
  }
  for (const rule of [1, 0]) {
    const states = row.rules[rule].slice(0, block + 1);
    const steps = states.map(({ reference }, at) => `V${y(reference)}H${x(at + 1)}`);
    yield shape(`path.reference.${RULES[rule]}`, { d: `M${LEFT} ${y(states[0].reference)}${steps.join("")}` });
  }
}

function* votes({ rules, rows, warpRows }, chosen, block, x) {
  yield shape("text.title", { x: 0, y: VOTES - 12 }, "A warp rescales if any of its rows must");
  for (const [rule, left] of [[0, 330], [1, 410]]) {
    yield shape(`rect.vote.${RULES[rule]}`, { x: left, y: VOTES - 18, width: 12, height: 12 });
    yield shape("text", { x: left + 18, y: VOTES - 12 }, RULES[rule]);
  }
  const half = (x(1) - x(0) - 4) / 2;
  for (const warp of rows.keys()) {
    const y = VOTES + warp * VOTE_HEIGHT;
    const name = `rows ${warp * warpRows}–${(warp + 1) * warpRows - 1}`;
    const style = warp === chosen ? "text.end.title" : "text.end";
    yield shape(style, { x: LEFT - 8, y: y + VOTE_HEIGHT / 2, "data-warp": warp }, name);
    for (const at of rules[0].votes.keys()) {
      for (const [rule, { votes }] of rules.entries()) {
        const look = at > block ? "later" : votes[at][warp] ? RULES[rule] : "skipped";
        const box = { x: x(at) + 2 + rule * half, y: y + 2, width: half, height: VOTE_HEIGHT - 4 };
        yield shape(`rect.vote.${look}`, { ...box, "data-warp": warp, "data-block": at });
      }
    }
  }
  const y = VOTES + chosen * VOTE_HEIGHT;
  yield shape("rect.chosen", { x: LEFT, y, width: RIGHT - LEFT, height: VOTE_HEIGHT, rx: 3 });
}
