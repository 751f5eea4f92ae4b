// The answers as a CSV file, with `predict`'s columns and the time of each.
import { create } from "./dom.js";

const COLUMNS = ["time", "file", "frame", "model", "status", "label", "positive", "score", "reason"];
const OPTIONAL_COLUMNS = ["findings", "boxes", "synthetic"];
const FORMULA = /^\s*[=+\-@]/;
// X-ray machines name files 00000012 or 1E5, which a spreadsheet would turn into 12 or 100000.
const NUMBER_OR_DATE = /^[\d\s.,:/%-]+(e[+-]?\d+)?$/i;
// Without this mark, Excel garbles every name that is not plain English.
const BYTE_ORDER_MARK = "\ufeff";

// As 2027-01-31 14:05:09, on the device's clock.
function localTime(time) {
  const offset = 60_000 * new Date(time).getTimezoneOffset();
  return new Date(time - offset).toISOString().slice(0, 19).replace("T", " ");
}

function cell(value) {
  const text = typeof value === "string" && FORMULA.test(value) ? `'${value}` : String(value ?? "");
  return `"${text.replaceAll('"', '""')}"`;
}

function fieldsOf(answer) {
  const { time, file, findings, boxes, classes = [], probabilities, synthetic } = answer;
  return {
    ...answer,
    ...Object.fromEntries(classes.map((name, i) => [`p_${name}`, probabilities?.[i]])),
    time: localTime(time),
    file: NUMBER_OR_DATE.test(file) ? `'${file}` : file,
    findings: findings?.join("|"),
    boxes: JSON.stringify(boxes),
    synthetic: synthetic || undefined,
  };
}

export function saveCsv(answers) {
  const records = answers.map(fieldsOf);
  const columns = [
    ...COLUMNS,
    ...OPTIONAL_COLUMNS.filter((name) => records.some((record) => record[name] !== undefined)),
    ...new Set(answers.flatMap(({ classes = [] }) => classes.map((name) => `p_${name}`))),
  ];
  const rows = [columns, ...records.map((record) => columns.map((name) => record[name]))];
  const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, ...lines], { type: "text/csv" }));
  create("a", { href, download: `xray-answers-${localTime(Date.now()).replaceAll(":", "").replace(" ", "-")}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
