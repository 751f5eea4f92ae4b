// A DICOM frame's stored samples to the picture that a viewer would show, with bone white.
// It follows chest_datasets/dicom_greys.py step by step.
import { TAGS, array, code, firstItem, number, short } from "./dicom-tags.js";
import { OPENCV_GREY, byValue, greyOf, inverted, rangeWithoutStrays, scale, to8Bits } from "./pixels.js";

const clip = (value, low, high) => Math.min(Math.max(value, low), high);

export function displayed(samples, dataset, rules) {
  if (short(dataset, "SamplesPerPixel") === 3) return greyOf(to8Bits(samples, rules), 3, OPENCV_GREY);
  return byValue(samples, (stored, counts) => {
    const isPadding = paddingTest(stored, dataset), isFilm = (_, i) => !isPadding(stored[i]);
    const film = stored.filter(isFilm), shown = film.length && greys(film, counts.filter(isFilm), dataset, rules);
    let next = 0;
    return Array.from(stored, (value) => (isPadding(value) ? 0 : shown[next++]));
  });
}

function greys(stored, counts, dataset, rules) {
  let values = rescaled(stored, dataset);
  if (isInHounsfieldUnits(dataset)) {
    const [low, high] = rules.lung_window;
    values = new Uint8Array(Uint8ClampedArray.from(values, (value) => (255 / (high - low)) * (value - low)));
  } else values = lookedUp(values, dataset, "VOILUTSequence") ?? windowed(values, dataset);
  if (!(values instanceof Uint8Array)) values = scale(values, ...rangeWithoutStrays(values, counts, rules));
  const isInverse = code(dataset, "PresentationLUTShape") === "INVERSE" || code(dataset, "PhotometricInterpretation") === "MONOCHROME1";
  return isInverse ? inverted(values) : values;
}

// Padding fills the frame around the film. It is shown black, and is not in its range.
function paddingTest(stored, dataset) {
  const isFloat = stored instanceof Float32Array;
  const [value, limit = value] = ["PixelPaddingValue", "PixelPaddingRangeLimit"].map((keyword) => {
    if (isFloat) return dataset.float(TAGS[`Float${keyword}`]);
    return short(dataset, "PixelRepresentation") ? dataset.int16(TAGS[keyword]) : short(dataset, keyword);
  });
  return (sample) => sample >= Math.min(value, limit) && sample <= Math.max(value, limit);
}

function rescaled(stored, dataset) {
  const slope = number(dataset, "RescaleSlope"), intercept = number(dataset, "RescaleIntercept");
  const isAbsent = [slope, intercept].includes(undefined) && (slope || 1) === 1 && !intercept;
  return lookedUp(stored, dataset, "ModalityLUTSequence")
    ?? (isAbsent ? stored : Float64Array.from(stored, (value) => value * (slope || 1) + (intercept || 0)));
}

function lookedUp(values, dataset, keyword) {
  const item = firstItem(dataset, keyword);
  if (!item) return null;
  let table = array(item, "LUTData", Uint16Array), [count, first, bits] = array(item, "LUTDescriptor", Uint16Array);
  if (!table.length || bits === undefined) return null;
  count ||= 2 ** 16;
  if (bits === 8 && table.length < count) table = new Uint8Array(table.buffer); // packed, a byte an entry
  else if (bits === 8 && table.every((entry) => entry < 256)) table = Uint8Array.from(table);
  if (short(dataset, "PixelRepresentation") || item.elements[TAGS.LUTDescriptor].vr === "SS") first = (first << 16) >> 16;
  return table.constructor.from(values, (value) => {
    const entry = table[Math.trunc(clip(value - first, 0, count - 1))];
    if (entry === undefined) throw new Error(`${keyword} is cut short`);
    return entry;
  });
}

// The first window, as PS3.3 C.11.2.1 defines it. One that shows nothing is passed over.
function windowed(values, dataset) {
  let centre = number(dataset, "WindowCenter"), width = number(dataset, "WindowWidth");
  if (centre === undefined || width === undefined) return values;
  const shape = code(dataset, "VOILUTFunction");
  if (!["SIGMOID", "LINEAR_EXACT"].includes(shape)) [centre, width] = [centre - 0.5, width - 1];
  if (width <= 0) return values;
  const shown = Float64Array.from(values, (value) => {
    const share = (value - centre) / width;
    return shape === "SIGMOID" ? (Math.tanh(2 * share) + 1) / 2 : clip(share + 0.5, 0, 1);
  });
  return shown.every((level) => level === shown[0]) ? values : inOutputRange(shown, dataset);
}

// The stretch undoes this, but the rounding depends on it.
function inOutputRange(shown, dataset) {
  const bits = short(dataset, "BitsStored") || 16, lowest = short(dataset, "PixelRepresentation") ? -(2 ** (bits - 1)) : 0;
  const [low, high] = rescaled(Float64Array.of(lowest, lowest + 2 ** bits - 1), dataset).sort();
  return shown.map((level) => level * (high - low || 1) + low);
}

// A CT that was saved as an 8-bit picture has been windowed already.
function isInHounsfieldUnits(dataset) {
  return code(dataset, "Modality") === "CT" && short(dataset, "BitsAllocated") > 8 && number(dataset, "RescaleIntercept") !== undefined;
}
