// The layer over a film: its heat map, or a detector's boxes.
import { create } from "./dom.js";
import { percent } from "./wording.js";

const SMOOTH_SIDE = 64;
const STRONGEST_TINT = 130;

export function marksOf(answer) {
  const layer = create("div", { className: "marks" });
  if (answer.heatmap) layer.append(heatCanvas(answer.heatmap));
  layer.append(...(answer.boxes ?? []).map((box) => outline(box, answer)));
  return layer;
}

// Gives a picture's frame the film's shape, unless that is absurdly long.
export function shape(frame, { width, height }) {
  const aspect = Math.min(Math.max(width / height, 1 / 3), 3);
  frame.style.aspectRatio = aspect;
  frame.style.setProperty("--aspect", aspect);
}

// The map between its cells' centres, at a place that is given in shares of the picture.
function heatAt(cells, side, x, y) {
  const [column, row] = [x, y].map((share) => Math.min(Math.max(share * side - 0.5, 0), side - 1));
  const mix = (at, value) => value(Math.floor(at)) * (1 - (at % 1)) + value(Math.ceil(at)) * (at % 1);
  return mix(row, (r) => mix(column, (c) => cells[r * side + c]));
}

// Only the hottest third is tinted. A sick chest is warm all over, and an even wash shows nothing.
function heatCanvas(cells) {
  const sorted = [...cells].sort((a, b) => a - b), side = Math.sqrt(cells.length);
  const floor = sorted[Math.floor((2 * sorted.length) / 3)], peak = sorted.at(-1);
  const image = new ImageData(SMOOTH_SIDE, SMOOTH_SIDE);
  for (let i = 0; peak > floor && i < SMOOTH_SIDE ** 2; i++) {
    const heat = heatAt(cells, side, ((i % SMOOTH_SIDE) + 0.5) / SMOOTH_SIDE, (Math.floor(i / SMOOTH_SIDE) + 0.5) / SMOOTH_SIDE);
    const excess = Math.max(0, (heat - floor) / (peak - floor));
    image.data[4 * i] = 255;
    image.data[4 * i + 1] = 190 * (1 - excess);
    image.data[4 * i + 3] = STRONGEST_TINT * peak * excess ** 0.75;
  }
  const canvas = create("canvas", { width: SMOOTH_SIDE, height: SMOOTH_SIDE });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}

function outline({ label, score, box }, { width, height }) {
  const [left, top, right, bottom] = box.map((at, side) => (100 * at) / (side % 2 ? height : width));
  const drawn = create("div", { className: "box" });
  drawn.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  drawn.classList.toggle("at-top", top < 8);
  drawn.classList.toggle("at-right", left + right > 100);
  drawn.append(create("span", { textContent: `${label} ${percent(score)}` }));
  return drawn;
}
