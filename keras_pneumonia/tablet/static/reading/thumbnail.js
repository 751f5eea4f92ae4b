// The small JPEG that a card shows.
import { draw } from "./canvas.js";
import { averageBlocks } from "./resize.js";

const LONGEST_SIDE = 600;

export function thumbnail(picture) {
  const times = Math.max(picture.width, picture.height) / LONGEST_SIDE;
  const sized = times > 1 ? averageBlocks(everyNth(picture, Math.ceil(times / 2)), 2, 2) : picture;
  return draw(sized, new OffscreenCanvas(1, 1)).convertToBlob({ type: "image/jpeg", quality: 0.85 });
}

// Averaging every pixel of a large film a second time would cost more than the model does.
function everyNth(picture, step) {
  if (step < 2) return picture;
  const width = Math.ceil(picture.width / step), height = Math.ceil(picture.height / step);
  const grey = new Uint8Array(width * height);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) grey[y * width + x] = picture.grey[(y * picture.width + x) * step];
  }
  return { grey, width, height };
}
