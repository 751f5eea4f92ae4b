// TIFF of any depth, page by page.
import GeoTIFF from "../vendor/geotiff/dist-browser/geotiff.js";
import { OPENCV_GREY, Unreadable, checkDimensions, frameOf, greyOf, inverted, to8Bits, upright } from "./pixels.js";

const WHITE_IS_ZERO = 0, BLACK_IS_ZERO = 1;
// None, LZW, PackBits, and the two codes for deflate.
const COMPRESSIONS = [1, 5, 32773, 8, 32946];

export const isTiff = (bytes) => /^(II[*+]\0|MM\0[*+])/.test(String.fromCharCode(...bytes.subarray(0, 4)));

export async function* readTiff(bytes, rules) {
  const tiff = await GeoTIFF.fromArrayBuffer(bytes.buffer), count = await tiff.getImageCount();
  for (let number = 0; number < count; number++) {
    const page = await tiff.getImage(number), width = page.getWidth(), height = page.getHeight();
    checkDimensions(width, height, count, rules);
    if (!COMPRESSIONS.includes(page.fileDirectory.getValue("Compression") ?? 1)) {
      throw new Unreadable("this page cannot read this TIFF's compression; save it as PNG");
    }
    await checkIsWhole(page, bytes.length);
    const picture = { grey: await greyOfPage(page, width * height, rules), width, height };
    yield frameOf(upright(picture, page.fileDirectory.getValue("Orientation")), { number: count > 1 ? number : undefined });
  }
}

// EXIF data is a TIFF file with no picture.
export async function exifOrientation(exif) {
  const tags = await (await GeoTIFF.fromArrayBuffer(exif.slice().buffer)).requestIFD(0);
  return tags.getValue("Orientation");
}

async function checkIsWhole({ fileDirectory, isTiled }, length) {
  const part = isTiled ? "Tile" : "Strip";
  const starts = await fileDirectory.loadValue(`${part}Offsets`), sizes = await fileDirectory.loadValue(`${part}ByteCounts`);
  if (Array.from(starts).some((start, i) => Number(start) + Number(sizes[i]) > length)) throw new Error("cut short");
}

async function greyOfPage(page, pixels, rules) {
  const meaning = page.fileDirectory.getValue("PhotometricInterpretation"), bits = page.getBitsPerSample();
  if (!(bits >= 8)) throw new Unreadable("the TIFF has too few grey levels for an X-ray");
  const isGrey = [WHITE_IS_ZERO, BLACK_IS_ZERO].includes(meaning);
  const samples = await (isGrey ? page.readRasters({ interleave: true }) : page.readRGB({ interleave: true }));
  const grey = to8Bits(greyOf(samples, samples.length / pixels, bits > 8 ? OPENCV_GREY : undefined), rules);
  return isGrey && meaning === WHITE_IS_ZERO ? inverted(grey) : grey;
}
