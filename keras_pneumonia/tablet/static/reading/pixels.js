// Decoded samples to 8-bit grey, by the rules of chest_datasets/pixels.py.

// A file that is refused for a cause that we can name, unlike a decoder's own exception.
export class Unreadable extends Error {
  static damaged(cause) {
    return new Unreadable("the file is damaged or cut short; copy it again", { cause });
  }
}

export function checkDimensions(width, height, frames, rules) {
  const limit = (pixels) => `the limit of ${pixels.toLocaleString("en")} pixels`;
  if (!(width > 0 && height > 0)) throw new Unreadable("the picture has no pixels");
  if (width * height > rules.max_pixels) throw new Unreadable(`${width} x ${height} is over ${limit(rules.max_pixels)}`);
  if (width * height * frames > rules.max_pixels_in_all_frames) {
    throw new Unreadable(`${frames} frames of ${width} x ${height} are over ${limit(rules.max_pixels_in_all_frames)} a file`);
  }
}

export function range(samples) {
  let low = Infinity, high = -Infinity;
  for (let i = 0; i < samples.length; i++) {
    low = Math.min(low, samples[i]);
    high = Math.max(high, samples[i]);
  }
  return [low, high];
}

// `black` to 0 and `white` to 255.
export function scale(samples, black, white) {
  if (!Number.isFinite(white - black)) throw new Unreadable("the pixels are not finite numbers");
  const exact = white > black ? 255 / (white - black) : 0;
  const gain = Math.fround(exact), offset = Math.fround(-black * exact);
  const levels = new Uint8ClampedArray(samples.length);
  for (let i = 0; i < samples.length; i++) levels[i] = Math.fround(Math.fround(samples[i]) * gain + offset);
  return new Uint8Array(levels.buffer);
}

// Unsigned data is scaled by the bits that it uses, so 12 bits stored in 16 fill 0-255.
export function to8Bits(samples) {
  if (samples instanceof Uint8Array) return samples;
  const [low, high] = range(samples);
  if (samples instanceof Uint16Array) return scale(samples, 0, 2 ** Math.max(8, 32 - Math.clz32(high)) - 1);
  return scale(samples, low, high);
}

export const inverted = (grey) => grey.map((level) => 255 - level);

// Red, green and blue weights out of 65,536. The two libraries round them differently.
export const PILLOW_GREY = [19595, 38470, 7471];
export const OPENCV_GREY = [19596, 38470, 7470];

// One sample a pixel, from interleaved channels. Any alpha channel is ignored.
export function greyOf(samples, channels, [red, green, blue] = PILLOW_GREY) {
  if (channels === 1) return samples;
  const grey = new (samples.BYTES_PER_ELEMENT === 1 ? Uint8Array : samples.constructor)(samples.length / channels);
  for (let i = 0, at = 0; i < grey.length; i++, at += channels) {
    grey[i] = channels < 3 ? samples[at] : (red * samples[at] + green * samples[at + 1] + blue * samples[at + 2] + 32768) >>> 16;
  }
  return grey;
}

// Turns a picture as its EXIF or TIFF orientation, 1 to 8, says.
export function upright({ grey, width, height }, orientation) {
  if (!(orientation > 1 && orientation <= 8)) return { grey, width, height };
  const isTurned = orientation > 4, [columns, rows] = isTurned ? [height, width] : [width, height];
  const flipsX = [2, 3, 7, 8].includes(orientation), flipsY = [3, 4, 6, 7].includes(orientation);
  const turned = new Uint8Array(grey.length);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const level = grey[(flipsY ? height - 1 - y : y) * width + (flipsX ? width - 1 - x : x)];
      turned[isTurned ? x * columns + y : y * columns + x] = level;
    }
  }
  return { grey: turned, width: columns, height: rows };
}

// A frame whose pixels are the same for every size of model.
export function frameOf(picture, more = {}) {
  return { width: picture.width, height: picture.height, header: {}, pixels: () => picture, last: picture, ...more };
}
