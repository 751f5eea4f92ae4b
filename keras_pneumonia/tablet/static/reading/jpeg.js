// JPEG. `predict` decodes a large one at a half, a quarter or an eighth of its size, and rounds
// that size up. A full-size decoding gives other pixels, and now and then another status.
import { JPG } from "../vendor/image-size/dist/esm/types/jpg.js";
import { rgbaOf } from "./canvas.js";
import { decodeInBrowser } from "./pictures.js";
import { checkDimensions, frameOf, greyOf } from "./pixels.js";
import { averageBlocks } from "./resize.js";

export const isJpeg = JPG.validate;

export async function readJpeg(bytes, rules, forSize) {
  const stored = JPG.calculate(bytes), file = new Blob([bytes]);
  checkDimensions(stored.width, stored.height, 1, rules);
  const reduction = [8, 4, 2].find((times) => Math.min(stored.width, stored.height) >= 2 * forSize * times);
  const reduced = reduction && await decodeReduced(bytes, stored, reduction);
  if (reduced) {
    const [width, height] = reduced.isTurned ? [stored.height, stored.width] : [stored.width, stored.height];
    return frameOf(reduced, { width, height, file });
  }
  const whole = await decodeInBrowser(file), { width, height } = whole;
  return frameOf(reduction ? averageBlocks(whole, reduction, reduction) : whole, { width, height, file });
}

// Chromium asks libjpeg-turbo for the smaller picture, as Pillow does. Frames that do not know
// their rotation would come out sideways.
async function decodeReduced(data, stored, reduction) {
  if (!self.ImageDecoder || !("rotation" in VideoFrame.prototype)) return null;
  const desiredWidth = Math.ceil(stored.width / reduction), desiredHeight = Math.ceil(stored.height / reduction);
  const decoder = new ImageDecoder({ data, type: "image/jpeg", desiredWidth, desiredHeight, colorSpaceConversion: "none" });
  try {
    const { image, complete } = await decoder.decode(), { displayWidth: width, displayHeight: height } = image;
    if (complete && width * height === desiredWidth * desiredHeight) {
      return { isTurned: image.rotation % 180 !== 0, grey: greyOf(rgbaOf(image, width, height), 4), width, height };
    }
    image.close();
    return null;
  } finally {
    decoder.close();
  }
}
