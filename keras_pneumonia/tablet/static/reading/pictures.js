// PNG, BMP and WebP. The browser decodes them, except where it would lose grey levels.
import { convertIndexedToRgb } from "../vendor/fast-png/lib/convert_indexed_to_rgb.js";
import PngDecoder from "../vendor/fast-png/lib/png_decoder.js";
import { BMP } from "../vendor/image-size/dist/esm/types/bmp.js";
import { PNG } from "../vendor/image-size/dist/esm/types/png.js";
import { WEBP } from "../vendor/image-size/dist/esm/types/webp.js";
import { rgbaOf } from "./canvas.js";
import { OPENCV_GREY, Unreadable, checkDimensions, frameOf, greyOf, to8Bits, upright } from "./pixels.js";
import { exifOrientation } from "./tiff.js";

export const PICTURE_FORMATS = [PNG, BMP, WEBP];
const PNG_DEPTH_AT = 24;

export async function decodeInBrowser(file) {
  const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none" });
  const { width, height } = bitmap, rgba = rgbaOf(bitmap, width, height);
  return { grey: greyOf(rgba, 4), width, height, rgba };
}

export async function readPicture(bytes, format, rules) {
  const { width, height } = format.calculate(bytes);
  checkDimensions(width, height, 1, rules);
  if (/\x08acTL|ANIM\x06/.test(String.fromCharCode(...bytes.subarray(0, 256)))) {
    throw new Unreadable("the picture is an animation; save one frame of it");
  }
  // A browser keeps only the high byte of 16 bits, and blackens what is transparent.
  if (format === PNG && bytes[PNG_DEPTH_AT] === 16) return frameOf(await decodePng(bytes, rules));
  const file = new Blob([bytes]), { rgba, ...picture } = await decodeInBrowser(file);
  return format === PNG && !isOpaque(rgba) ? frameOf(await decodePng(bytes, rules)) : frameOf(picture, { file });
}

function isOpaque(rgba) {
  for (let at = 3; at < rgba.length; at += 4) if (rgba[at] < 255) return false;
  return true;
}

async function decodePng(bytes, rules) {
  const png = new PngDecoder(bytes, { checkCrc: true }).decode(), { width, height } = png;
  const samples = png.palette ? convertIndexedToRgb(png) : png.data;
  if (samples.length < width * height) throw new Unreadable("the PNG is transparent and has few grey levels");
  const grey = greyOf(samples, samples.length / (width * height), png.depth === 16 ? OPENCV_GREY : undefined);
  const exif = pngChunk(bytes, "eXIf");
  return upright({ grey: to8Bits(grey, rules), width, height }, exif && await exifOrientation(exif));
}

function pngChunk(bytes, name) {
  const view = new DataView(bytes.buffer);
  for (let at = 8; at + 12 <= bytes.length; at += 12 + view.getUint32(at)) {
    if (String.fromCharCode(...bytes.subarray(at + 4, at + 8)) === name) return bytes.subarray(at + 8, at + 8 + view.getUint32(at));
  }
}
