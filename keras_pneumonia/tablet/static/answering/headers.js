// The part of the scope check that reads a DICOM header. It follows runtime/headers.py.
import { isSideView, pattern, plain } from "../reading/words.js";

const isSet = (limit) => typeof limit === "number";

export const isTooOld = ({ age }, { max_age: max }) => isSet(max) && age >= Math.trunc(max) + 1;

// Why the header puts its image out of scope, if it does.
export function headerObjection(header, limits, rules) {
  const { age, modality = "", body_part: part = "", view = "" } = header;
  const { modalities, body_parts: parts, min_age: min, max_age: max, frontal } = limits;
  if (header.for_processing) return "the DICOM image is raw detector data (FOR PROCESSING)";
  if (modalities.length && !isModality(plain(modality), modalities, rules)) {
    return `the DICOM modality is ${modality}, not one of ${modalities.join(", ")}`;
  }
  if (parts.length && !isBodyPart(plain(part), parts.map(plain), rules)) return `the DICOM body part is ${part}, not ${parts[0]}`;
  if ((frontal ?? parts.length) && isSideView(view, rules)) return `the DICOM view is ${view}, not a frontal one`;
  if (isTooOld(header, limits)) return `the DICOM header gives an age above ${max} years`;
  if (isSet(min) && age < min) return `the DICOM header gives an age below ${min} year${min === 1 ? "" : "s"}`;
  return null;
}

function isModality(stated, wanted, rules) {
  if (rules.not_stated.includes(stated) || wanted.includes(stated)) return true;
  return rules.x_ray.includes(stated) && (wanted.includes("CR") || wanted.includes("DX"));
}

function isBodyPart(stated, wanted, rules) {
  if (rules.not_stated.includes(stated)) return true;
  const isSpine = (part) => pattern(rules.spine).test(part);
  if (isSpine(stated) && !wanted.some(isSpine)) return false; // as in THORACIC SPINE
  return (wanted.includes("CHEST") && pattern(rules.chest).test(stated)) || wanted.some((part) => stated.includes(part));
}
