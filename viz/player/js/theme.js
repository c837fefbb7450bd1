// The page's colours and viz/palette.py's, in the forms that a canvas needs.

const mix = (from, to, share) => from.map((value, i) => Math.round(value + (to[i] - value) * share));
const css = (rgb) => `rgb(${rgb.join(" ")})`;
const pixel = (rgb) => new Uint32Array(Uint8Array.of(...rgb, 255).buffer)[0];

function rgbOf(colour) {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.fillStyle = colour;
  context.fillRect(0, 0, 1, 1);
  return [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)];
}

export function readTheme(element, palette) {
  const style = getComputedStyle(element);
  const paper = rgbOf(style.backgroundColor);
  const ink = rgbOf(style.color);
  const dark = paper[1] < ink[1];
  const fills = palette.map((colour) => {
    const solid = rgbOf(dark ? colour.dark : colour.light);
    // Hatching is pale, so that the work stands out even where a warp mostly waits.
    const ground = colour.hatched ? mix(paper, solid, dark ? 0.24 : 0.17) : solid;
    const stripe = colour.hatched ? mix(paper, solid, 0.72) : solid;
    return {
      ...colour,
      ground: css(ground),
      groundPixel: pixel(ground),
      stripePixel: pixel(stripe),
      text: colour.hatched ? css(ink) : "#10151d",
      swatch: `repeating-linear-gradient(135deg, ${css(stripe)} 0 1.5px, ${css(ground)} 0 4px)`,
    };
  });
  return {
    fills,
    font: style.fontFamily,
    paper: css(paper),
    ink: css(ink),
    quiet: css(mix(paper, ink, 0.68)),
    rule: css(mix(paper, ink, 0.14)),
    paperPixel: pixel(paper),
    lanePixel: pixel(mix(paper, ink, 0.04)),
  };
}
