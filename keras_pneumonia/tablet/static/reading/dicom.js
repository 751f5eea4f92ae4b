// DICOM files as devices write them, as chest_datasets/dicom.py reads them.
import dicomParser from "../vendor/dicom-parser/dist/dicomParser.min.js";
import { Inflate } from "../vendor/fflate/esm/browser.js";
import { displayed } from "./dicom-greys.js";
import { headerOf } from "./dicom-header.js";
import { samplesOf } from "./dicom-samples.js";
import { TAGS, code, number } from "./dicom-tags.js";
import { Unreadable, checkDimensions, frameOf } from "./pixels.js";

const IMPLICIT = "1.2.840.10008.1.2", EXPLICIT = `${IMPLICIT}.1`, BIG_ENDIAN = `${IMPLICIT}.2`, DEFLATED = `${EXPLICIT}.99`;
const PREAMBLE = 128;

const textAt = (bytes, from, length) => String.fromCharCode(...bytes.subarray(from, from + length));
const hasPreamble = (bytes) => textAt(bytes, PREAMBLE, 4) === "DICM";

// Without its preamble, a file starts with a tag of group 2 or 8.
export const isDicom = (bytes) => hasPreamble(bytes) || /^(DICM|\x02\0|\x08\0|\0\x08\0)/.test(textAt(bytes, 0, 4));

export async function* readDicom(bytes, rules) {
  const { dataset, syntax } = await parse(bytes, rules);
  if (!dataset.elements[TAGS.PixelData] && !dataset.elements[TAGS.FloatPixelData]) {
    throw new Unreadable("this DICOM file has no picture: it is a report or an index, or was cut short");
  }
  const [width, height] = [TAGS.Columns, TAGS.Rows].map((tag) => dataset.uint16(tag));
  const count = number(dataset, "NumberOfFrames") || 1, header = headerOf(dataset, rules);
  checkDimensions(width, height, count, rules);
  const colours = code(dataset, "PhotometricInterpretation");
  if (colours === "PALETTE COLOR" || (colours.endsWith("_422") && !syntax) || dataset.uint16(TAGS.BitsAllocated) === 1) {
    throw new Unreadable("this page cannot read this kind of DICOM pixels, which X-ray machines do not write");
  }
  for (let index = 0; index < count; index++) {
    const grey = displayed(await samplesOf(dataset, syntax, index, count), dataset, rules);
    yield frameOf({ grey, width, height }, { header, number: count > 1 ? index : undefined });
  }
}

// `syntax` names the pixels' compression, and is null if they have none.
async function parse(bytes, rules) {
  let { syntax, body } = splitFileHeader(bytes);
  if (syntax === DEFLATED) body = await inflate(body, rules.max_inflated_bytes);
  // Devices state the wrong one of these, or none, so the first tag decides.
  const isExplicit = /^[A-Z]{2}$/.test(textAt(body, 4, 2));
  const encoding = !isExplicit ? IMPLICIT : body[0] === 0 && body[1] > 0 ? BIG_ENDIAN : EXPLICIT;
  if (!syntax || [IMPLICIT, EXPLICIT, BIG_ENDIAN, DEFLATED].includes(syntax)) syntax = null;
  return { dataset: dicomParser.parseDicom(body, { TransferSyntaxUID: encoding }), syntax };
}

// Old devices leave out the preamble, or the whole file header.
function splitFileHeader(bytes) {
  let whole = bytes;
  if (!hasPreamble(bytes)) {
    const rest = bytes.subarray(textAt(bytes, 0, 4) === "DICM" ? 4 : 0);
    if (rest[0] !== 2) return { body: rest };
    whole = new Uint8Array(PREAMBLE + 4 + rest.length);
    whole.set(new TextEncoder().encode("DICM"), PREAMBLE);
    whole.set(rest, PREAMBLE + 4);
  }
  const meta = dicomParser.readPart10Header(whole);
  return { syntax: meta.string(TAGS.TransferSyntaxUID), body: whole.subarray(meta.position) };
}

async function inflate(deflated, limit) {
  const parts = [], step = 2 ** 12;
  let size = 0;
  const inflater = new Inflate((part) => {
    size += part.length;
    if (size > limit) throw new Unreadable(`the file inflates to over the limit of ${limit.toLocaleString("en")} bytes`);
    parts.push(part);
  });
  for (let at = 0; at < deflated.length; at += step) inflater.push(deflated.subarray(at, at + step), at + step >= deflated.length);
  return new Uint8Array(await new Blob(parts).arrayBuffer());
}
