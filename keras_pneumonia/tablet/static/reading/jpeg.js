// JPEG. `predict` decodes a large one at a half, a quarter or an eighth of its size, and rounds
// that size up. A full-size decoding gives other pixels, and now and then another status.
import { JPG } from "../vendor/image-size/dist/esm/types/jpg.js";
import { rgbaOf } from "./canvas.js";
import { decodeInBrowser } from "./pictures.js";
import { Unreadable, checkDimensions, greyOf } from "./pixels.js";
import { averageBlocks } from "./resize.js";

export { JPG };

export function readJpeg(bytes, rules) {
  const stored = JPG.calculate(bytes), file = new Blob([bytes]), decoded = new Map();
  checkDimensions(stored.width, stored.height, 1, rules);
  const [width, height] = stored.orientation > 4 ? [stored.height, stored.width] : [stored.width, stored.height];

  async function decode(reduction) {
    const reduced = reduction > 1 && await decodeReduced(bytes, stored, reduction);
    if (reduced) return reduced;
    const whole = await decodeInBrowser(file);
    return reduction > 1 ? averageBlocks(whole, reduction, reduction) : whole;
  }

  return {
    width, height, file, header: {},
    async pixels(size) {
      const reduction = [8, 4, 2].find((times) => Math.min(width, height) >= 2 * size * times) ?? 1;
      if (!decoded.has(reduction)) {
        decoded.set(reduction, await decode(reduction).catch((error) => Promise.reject(Unreadable.damaged(error))));
      }
      return (this.last = decoded.get(reduction));
    },
  };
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
      return { grey: greyOf(rgbaOf(image, width, height), 4), width, height };
    }
    image.close();
    return null;
  } finally {
    decoder.close();
  }
}
