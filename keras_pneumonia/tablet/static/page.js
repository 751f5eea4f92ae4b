import { readPicture, resize } from "./reader.js";

const element = (id) => document.getElementById(id);
const PREVIEW_WIDTH = 520;
let model;
let answers = [];
let queue = Promise.resolve();

function sentence(text) {
  return text[0].toUpperCase() + text.slice(1);
}

function wording({ status, label, positive, reason, findings }) {
  if (status === "error") return ["Could not read this file", `${sentence(reason)}.`];
  if (status === "out_of_scope") return ["No answer", `The model cannot judge this: ${reason}.`];
  if (status === "uncertain") return ["Uncertain", `A person should read this image. The model leans to ${label}.`];
  if (findings?.length) return [sentence(label), `The model finds signs of: ${findings.join(", ")}.`];
  return [sentence(label), positive ? "The model finds signs of disease." : "The model finds none of the diseases that it knows."];
}

function drawHeat(canvas, heatmap) {
  const side = Math.sqrt(heatmap.length);
  canvas.width = canvas.height = side;
  const image = new ImageData(side, side);
  heatmap.forEach((heat, i) => image.data.set([255, 60 + 110 * heat, 0, 135 * heat], 4 * i));
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function drawBoxes(canvas, boxes, film, { width, height }) {
  Object.assign(canvas, { width: film.width, height: film.height });
  const context = Object.assign(canvas.getContext("2d"), {
    strokeStyle: "#ff8c28", fillStyle: "#ff8c28", lineWidth: 3, font: "bold 24px sans-serif", shadowColor: "black", shadowBlur: 4,
  });
  for (const { label, score, box } of boxes) {
    const [left, top, right, bottom] = box.map((at, side) => at * (side % 2 ? film.height / height : film.width / width));
    const caption = `${label} ${score.toFixed(2)}`;
    context.strokeRect(left, top, right - left, bottom - top);
    context.fillText(caption, Math.min(left, film.width - context.measureText(caption).width), Math.max(top - 7, 22));
  }
}

function show(answer, bitmap) {
  // A mere clone would belong to the template's document, whose canvases draw no text.
  const item = document.importNode(element("result").content.firstElementChild, true);
  const part = (selector) => item.querySelector(selector);
  item.className = answer.status;
  [part("h2").textContent, part(".advice").textContent] = wording(answer);
  part(".file").textContent = answer.file;
  if (bitmap) {
    const canvas = part(".film");
    canvas.width = PREVIEW_WIDTH;
    canvas.height = PREVIEW_WIDTH * Math.min(bitmap.height / bitmap.width, 3);
    canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    if (answer.boxes) drawBoxes(part(".heat"), answer.boxes, canvas, bitmap);
    bitmap.close();
  }
  if (answer.heatmap) drawHeat(part(".heat"), answer.heatmap);
  answer.probabilities?.forEach((value, i) => {
    const row = part("table").insertRow();
    row.insertCell().textContent = model.card.classes[i];
    row.insertCell().append(Object.assign(document.createElement("progress"), { value }));
    // Rounding to 100% would claim a certainty that no model has.
    row.insertCell().textContent = value > 0.99 ? ">99%" : value < 0.01 ? "<1%" : `${Math.round(100 * value)}%`;
  });
  element("results").prepend(item);
}

function updateToolbar() {
  element("save").disabled = element("clear").disabled = !answers.length;
  element("state").textContent = answers.length ? `Images read: ${answers.length}` : "Ready";
}

async function judge(file) {
  let picture, answer;
  try {
    picture = await readPicture(file, model.card.max_pixels);
    answer = await model.answer(resize(picture, model.card.input.size), picture);
  } catch (error) {
    answer = { status: "error", reason: error.message };
  }
  answers.push(Object.assign(answer, { file: file.name, model: model.card.name }));
  show(answer, picture?.bitmap);
  updateToolbar();
}

function accept(files) {
  for (const file of model ? files : []) queue = queue.then(() => judge(file));
}

function csvCell(value) {
  const text = typeof value === "string" && /^\s*[=+\-@]/.test(value) ? `'${value}` : String(value ?? "");
  return `"${text.replaceAll('"', '""')}"`;
}

function saveCsv() {
  const { classes, synthetic, task } = model.card;
  const extra = { multilabel: ["findings"], detection: ["findings", "boxes"] }[task] ?? [];
  const columns = ["file", "model", "status", "label", "positive", "score", "reason", ...extra, ...(synthetic ? ["synthetic"] : [])];
  const cells = (answer) => ({ ...answer, synthetic, findings: answer.findings?.join("|"), boxes: JSON.stringify(answer.boxes) });
  const rows = [
    [...columns, ...classes.map((name) => `p_${name}`)],
    ...answers.map((answer) => [
      ...columns.map((column) => cells(answer)[column]),
      ...classes.map((_, i) => answer.probabilities?.[i]),
    ]),
  ];
  const text = rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "answers.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function start() {
  if (!isSecureContext) throw new Error("the page must be served over HTTPS");
  // The worker must be in charge before the large files load, or they would not be kept.
  const workers = navigator.serviceWorker;
  if (workers && !workers.controller) {
    const inCharge = new Promise((resolve) => workers.addEventListener("controllerchange", resolve));
    const patience = new Promise((resolve) => setTimeout(resolve, 5000));
    await Promise.race([workers.register("offline.js").then(() => inCharge, () => {}), patience]);
  }
  model = await (await import("./model.js")).loadModel();
  const { name, threshold, synthetic, scope } = model.card;
  const ages = scope.header_limits.max_age === null ? "" : ` For ages up to ${scope.header_limits.max_age}.`;
  element("model").textContent = `Model ${name}.${ages} It answers disease from a probability of ${Math.round(100 * threshold)}%.`;
  if (model.card.task === "detection") element("maps-name").textContent = "Boxes";
  element("synthetic").hidden = !synthetic;
  element("files").disabled = false;
  updateToolbar();
}

element("files").addEventListener("change", ({ target }) => {
  accept(target.files);
  target.value = "";
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  accept(event.dataTransfer.files);
});
element("save").addEventListener("click", saveCsv);
element("clear").addEventListener("click", () => {
  answers = [];
  element("results").replaceChildren();
  updateToolbar();
});
start().catch((error) => (element("state").textContent = `The model did not load: ${error.message}`));
