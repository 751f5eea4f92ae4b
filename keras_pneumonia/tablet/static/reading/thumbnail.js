// The small JPEG that a card shows.
import { draw } from "./canvas.js";
import { resize } from "./resize.js";

const LONG_SIDE = 400;

export function thumbnail(picture) {
  const small = everyNth(picture, Math.floor(Math.max(picture.width, picture.height) / (1.5 * LONG_SIDE)));
  const share = Math.min(1, LONG_SIDE / Math.max(small.width, small.height));
  const sized = resize(small, Math.ceil(share * small.width), Math.ceil(share * small.height));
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
