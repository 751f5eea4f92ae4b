// What a DICOM header says that bears on a model's scope. Names and ids are never read.
import { array, code, firstItem, text } from "./dicom-tags.js";
import { isSideView, plain, yearsOf } from "./words.js";

const MS_A_YEAR = 365.25 * 24 * 3600 * 1000;

export function headerOf(dataset, rules) {
  const isUtf8 = text(dataset, "SpecificCharacterSet") === "ISO_IR 192";
  const freeText = (from, keyword) => (isUtf8 && from ? new TextDecoder().decode(array(from, keyword, Uint8Array)).trim() : text(from, keyword));
  const taken = ["StudyDate", "AcquisitionDate", "ContentDate", "SeriesDate"].map((keyword) => text(dataset, keyword)).find(Boolean);
  const described = isSideView(freeText(dataset, "SeriesDescription"), rules) ? "LATERAL" : "";
  return {
    age: years(yearsOf(text(dataset, "PatientAge"), rules), text(dataset, "PatientBirthDate"), taken ?? ""),
    view: text(dataset, "ViewPosition") || freeText(firstItem(dataset, "ViewCodeSequence"), "CodeMeaning") || described,
    modality: code(dataset, "Modality"),
    body_part: code(dataset, "BodyPartExamined"),
    for_processing: plain(text(dataset, "PresentationIntentType")) === "FORPROCESSING",
  };
}

// Devices write an age of zero when nobody typed one, so then the dates decide.
function years(stated, born, taken) {
  const between = (timeOf(taken) - timeOf(born)) / MS_A_YEAR;
  // Anonymisers write birth dates such as 1900.
  return stated || (between >= 0 && between < 110 ? between : stated);
}

function timeOf(date) {
  const day = /^(\d{4})[.-]?(\d\d)[.-]?(\d\d)$/.exec(date)?.slice(1).join("-"), time = Date.parse(day);
  // A browser would read 30 February as a day in March.
  return new Date(time).toJSON()?.startsWith(day) ? time : NaN;
}
