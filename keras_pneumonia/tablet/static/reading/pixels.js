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

const isShort = (samples) => samples.BYTES_PER_ELEMENT <= 2;

// The same bits, read as unsigned numbers.
function unsigned({ BYTES_PER_ELEMENT, buffer, byteOffset, length }) {
  return new (BYTES_PER_ELEMENT === 1 ? Uint8Array : Uint16Array)(buffer, byteOffset, length);
}

// The values that occur, and how often.
function histogram(samples) {
  if (!isShort(samples)) {
    const values = [], counts = [];
    for (const value of samples.slice().sort()) {
      if (value === values.at(-1)) counts[counts.length - 1]++;
      else {
        values.push(value);
        counts.push(1);
      }
    }
    return [samples.constructor.from(values), counts];
  }
  const bits = unsigned(samples), counts = new Int32Array(256 ** samples.BYTES_PER_ELEMENT), used = [];
  for (let i = 0; i < bits.length; i++) counts[bits[i]]++;
  counts.forEach((count, value) => count && used.push(value));
  return [samples.constructor.from(used), used.map((value) => counts[value])];
}

// Each sample's grey level, from `greysOf(values, counts)`, which sees each value only once.
export function byValue(samples, greysOf) {
  const [values, counts] = histogram(samples), greys = greysOf(values, counts);
  if (!isShort(samples)) {
    const table = new Map(Array.from(values, (value, i) => [value, greys[i]]));
    return Uint8Array.from(samples, (value) => table.get(value));
  }
  const table = new Uint8Array(256 ** samples.BYTES_PER_ELEMENT);
  unsigned(values).forEach((value, i) => (table[value] = greys[i]));
  return lookUp(unsigned(samples), table);
}

function lookUp(indices, table) {
  const grey = new Uint8Array(indices.length);
  for (let i = 0; i < indices.length; i++) grey[i] = table[indices[i]];
  return grey;
}

// The lowest and highest value, but for a few hot or dead pixels far from all the others.
export function rangeWithoutStrays(values, counts, rules) {
  if (!values.every(Number.isFinite)) throw new Unreadable("the pixels are not finite numbers");
  const order = [...values.keys()].sort((a, b) => values[a] - values[b]), sorted = order.map((i) => values[i]);
  let total = 0;
  const below = order.map((i) => (total += counts[i])), few = Math.floor(total / rules.pixels_per_stray);
  let [first, last] = [few + 1, total - few].map((count) => below.findIndex((sum) => sum >= count));
  const gap = rules.stray_gap * (sorted[last] - sorted[first] || Infinity);
  while (first > 0 && sorted[first] - sorted[first - 1] <= gap) first--;
  while (last < sorted.length - 1 && sorted[last + 1] - sorted[last] <= gap) last++;
  return [sorted[first], sorted[last]];
}

// `black` and below to 0, `white` and above to 255, in OpenCV's single precision.
export function scale(values, black, white) {
  const { fround } = Math, gain = white > black ? 255 / (white - black) : 0;
  const level = (value) => Math.abs(fround(fround(Math.max(value, black)) * fround(gain) + fround(-black * gain)));
  return new Uint8Array(Uint8ClampedArray.from(values, level));
}

// Unsigned data is scaled by the bits that it uses, so 12 bits stored in 16 fill 0-255.
export function to8Bits(samples, rules) {
  if (samples instanceof Uint8Array) return samples;
  return byValue(samples, (values, counts) => {
    const [black, white] = rangeWithoutStrays(values, counts, rules);
    if (samples instanceof Uint16Array) return scale(values, 0, 2 ** Math.max(8, 32 - Math.clz32(white)) - 1);
    return scale(values, black, white);
  });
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

export function frameOf(picture, more = {}) {
  return { picture, width: picture.width, height: picture.height, header: {}, ...more };
}
