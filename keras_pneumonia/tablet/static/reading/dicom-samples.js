// One DICOM frame's stored samples, whatever their compression. Colour comes out as red, green
// and blue in turn, or as its brightness alone if that is how it was stored.
import charls from "../vendor/cornerstonejs-codec-charls/dist/charlswasm_decode.js";
import openjpeg from "../vendor/cornerstonejs-codec-openjpeg/dist/openjpegwasm_decode.js";
import DeepJpeg from "../vendor/cornerstonejs-dicom-image-loader/dist/esm/codecs/jpeg.js";
import decodeRle from "../vendor/cornerstonejs-dicom-image-loader/dist/esm/shared/decoders/decodeRLE.js";
import { Decoder as LosslessJpeg } from "../vendor/cornerstonejs-jpeg-lossless-decoder-js/release/lossless-min.js";
import dicomParser from "../vendor/dicom-parser/dist/dicomParser.min.js";
import { TAGS, array, code, short } from "./dicom-tags.js";
import { decodeInBrowser } from "./pictures.js";
import { Unreadable } from "./pixels.js";

const END_OF_IMAGE = 0xd9, START_OF_SCAN = 0xda;
const KINDS = { 1: [Uint8Array, Int8Array], 2: [Uint16Array, Int16Array], 4: [Uint32Array, Int32Array] };
const jpegLs = await wasmDecoder(charls, "JpegLSDecoder", "charls/dist/charlswasm_decode.wasm");
const jpeg2000 = await wasmDecoder(openjpeg, "J2KDecoder", "openjpeg/dist/openjpegwasm_decode.wasm");
// By the end of the transfer syntax's UID.
const DECODERS = {
  5: rle,
  "4.50": jpeg, "4.51": jpeg, "4.57": jpeg, "4.70": jpeg,
  "4.80": jpegLs, "4.81": jpegLs,
  "4.90": jpeg2000, "4.91": jpeg2000, "4.201": jpeg2000, "4.202": jpeg2000, "4.203": jpeg2000,
};

export async function samplesOf(dataset, syntax, index, count) {
  const [rows, columns, samplesPerPixel = 1, bitsAllocated, bitsStored = bitsAllocated, signed = 0] =
    ["Rows", "Columns", "SamplesPerPixel", "BitsAllocated", "BitsStored", "PixelRepresentation"].map((name) => short(dataset, name));
  const layout = { rows, columns, samplesPerPixel, bitsAllocated }, pixels = rows * columns;
  if (!dataset.elements[TAGS.PixelData]) return array(dataset, "FloatPixelData", Float32Array, index * pixels, pixels);
  const decode = syntax && DECODERS[syntax.replace("1.2.840.10008.1.2.", "")];
  if (syntax && !decode) throw new Unreadable(`this page cannot read the DICOM compression ${syntax}; export the image uncompressed`);
  const { samples, bits = bitsStored, isRgb } = decode
    ? await decode(encodedFrame(dataset, index, count), layout)
    : uncompressed(dataset, layout, index);
  if (samples.length === pixels) return withoutUnusedBits(samples, bits, signed);
  if (samples.length !== 3 * pixels) throw new Error("the pixels do not fit the header");
  const isLuma = !isRgb && code(dataset, "PhotometricInterpretation").startsWith("YBR_FULL");
  return isLuma ? samples.map((_, i) => samples[i - (i % 3)]) : samples;
}

function withoutUnusedBits(samples, bits, signed) {
  const size = samples.BYTES_PER_ELEMENT, unused = 32 - bits;
  const stored = new KINDS[size][signed](samples.buffer, samples.byteOffset, samples.length);
  if (bits >= 8 * size) return stored;
  if (signed) for (let i = 0; i < stored.length; i++) stored[i] = (stored[i] << unused) >> unused;
  else for (let i = 0, mask = -1 >>> unused; i < stored.length; i++) stored[i] &= mask;
  return stored;
}

function uncompressed(dataset, { rows, columns, samplesPerPixel, bitsAllocated }, index) {
  const pixels = rows * columns, length = pixels * samplesPerPixel;
  const samples = array(dataset, "PixelData", KINDS[bitsAllocated / 8][0], index * length, length);
  const isPlanar = samplesPerPixel === 3 && short(dataset, "PlanarConfiguration");
  return { samples: isPlanar ? samples.map((_, i) => samples[(i % 3) * pixels + Math.floor(i / 3)]) : samples };
}

function encodedFrame(dataset, index, count) {
  const element = dataset.elements[TAGS.PixelData], { fragments, basicOffsetTable, dataOffset } = element;
  if (dataOffset + element.length > dataset.byteArray.length) throw new Error("the pixels are cut short");
  if (count === 1) return dicomParser.readEncapsulatedPixelDataFromFragments(dataset, element, 0, fragments.length);
  if (count === fragments.length) return dicomParser.readEncapsulatedPixelDataFromFragments(dataset, element, index);
  const offsets = basicOffsetTable.length ? basicOffsetTable : dicomParser.createJPEGBasicOffsetTable(dataset, element);
  return dicomParser.readEncapsulatedImageFrame(dataset, element, index, offsets);
}

function checkSize(width, height, { rows, columns }) {
  if (width !== columns || height !== rows) throw new Error("the pixels do not fit the header");
}

// A decoder would make up the rest of a stream that stops before its end marker.
function checkIsEnded(bytes) {
  const last = bytes.findLastIndex((byte, i) => bytes[i - 1] === 0xff && (byte === END_OF_IMAGE || byte === START_OF_SCAN));
  if (bytes[last] !== END_OF_IMAGE) throw new Error("the stream is cut short");
}

async function rle(bytes, layout) {
  return { samples: (await decodeRle({ ...layout }, bytes)).pixelData };
}

// The stream's own process and depth decide: they may differ from what the header says.
async function jpeg(bytes, layout) {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let at = 2;
  while (view.getUint16(at) >> 2 !== 0xffc0 >> 2) at += bytes[at + 1] === 0xff ? 1 : 2 + view.getUint16(at + 2);
  checkSize(view.getUint16(at + 7), view.getUint16(at + 5), layout);
  checkIsEnded(bytes);
  const isLossless = bytes[at + 1] === 0xc3, isDeep = bytes[at + 4] > 8;
  if (isLossless) return { samples: new LosslessJpeg().decode(bytes.buffer, bytes.byteOffset, bytes.length, isDeep ? 2 : 1) };
  if (isDeep) {
    const decoder = new DeepJpeg();
    decoder.parse(bytes);
    return { samples: decoder.getData16(layout.columns, layout.rows) };
  }
  const { grey, rgba } = await decodeInBrowser(new Blob([bytes]));
  return { samples: layout.samplesPerPixel === 1 ? grey : new Uint8Array(rgba.filter((_, i) => i % 4 < 3).buffer), isRgb: true };
}

// Each frame gets a new instance, so a damaged file can neither break nor bloat the next one's.
async function wasmDecoder(create, name, path) {
  const response = await fetch(new URL(`../vendor/cornerstonejs-codec-${path}`, import.meta.url));
  const compiled = await WebAssembly.compile(await response.arrayBuffer());
  return async (bytes, layout) => {
    if (name === "JpegLSDecoder") checkIsEnded(bytes);
    const instantiateWasm = (imports, receive) => void WebAssembly.instantiate(compiled, imports).then(receive);
    const decoder = new (await create({ instantiateWasm, print() {} }))[name]();
    decoder.getEncodedBuffer(bytes.length).set(bytes);
    decoder.decode();
    const { width, height, bitsPerSample } = decoder.getFrameInfo(), { buffer } = decoder.getDecodedBuffer().slice();
    checkSize(width, height, layout);
    const samples = bitsPerSample > 8 ? new Uint16Array(buffer) : new Uint8Array(buffer);
    return { samples, bits: name === "J2KDecoder" ? bitsPerSample : undefined };
  };
}
