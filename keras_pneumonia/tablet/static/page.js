// Joins the parts of the page: files come in, answers are kept and shown, and a CSV goes out.
import { Batch, leftUnread } from "./page/batch.js";
import { addCard, showCards, shownAnswers } from "./page/cards.js";
import { confirmClearing, noteSaved } from "./page/clearing.js";
import { saveCsv } from "./page/csv.js";
import { element } from "./page/dom.js";
import "./page/install.js";
import { buildToRun, keepCopy, startKeeping } from "./page/keeping.js";
import { note } from "./page/notes.js";
import { startReader } from "./page/reader.js";
import { addAnswer, allAnswers, deleteAnswers, hasUnkept } from "./page/records.js";
import { counted, purpose } from "./page/wording.js";

const RETRY_AFTER_MS = 10_000;
const pickers = [element("files"), element("camera")];
const batch = new Batch(readFile, update);
let reader, trouble, isSaveWaiting = false, isTouched = false;

async function readFile(file) {
  for (const result of await reader.read(file)) addCard(await addAnswer({ ...result, file: file.name }));
}

function state(count) {
  if (batch.total) return `Reading ${batch.done + 1} of ${batch.total}…`;
  if (!reader) return trouble ?? "Loading…";
  return count ? `Ready. ${counted(count, "answer")} on this device.` : "Ready.";
}

function update() {
  if (isSaveWaiting && !batch.total) save();
  const count = shownAnswers().length;
  element("state").textContent = state(count);
  Object.assign(element("progress"), { hidden: !batch.total, max: batch.total || 1, value: batch.done });
  element("save").textContent = isSaveWaiting ? "Will save when all are read" : "Save CSV";
  element("save").disabled = isSaveWaiting || !(count || batch.total);
  element("clear").disabled = !count || batch.total > 0;
  element("update").querySelector("button").disabled = batch.total > 0 || hasUnkept();
  element("unkept").hidden = !hasUnkept();
  for (const picker of pickers) picker.disabled = !reader;
}

// Another tab may have added or cleared answers.
async function refresh() {
  showCards(await allAnswers());
  update();
}

async function save() {
  isSaveWaiting = batch.total > 0;
  if (isSaveWaiting) return update();
  const answers = await allAnswers();
  if (answers.length) {
    saveCsv(answers);
    noteSaved(answers);
  }
}

async function clear() {
  const answers = shownAnswers();
  if (!(await confirmClearing(answers))) return;
  await deleteAnswers(answers);
  note("unread", null);
  element("unread").hidden = true;
  await refresh();
}

function accept(files) {
  if (!reader || !files.length) return;
  isTouched = true;
  element("unread").hidden = true;
  // Otherwise a browser that is short of room may delete the answers.
  navigator.storage?.persist();
  batch.add([...files]);
}

async function mentionUnread() {
  const unread = await leftUnread();
  if (!unread) return;
  element("unread").textContent = `The page was closed with ${counted(unread.count, "file")} still to read, from ${unread.first} on. Choose them again.`;
  element("unread").hidden = false;
}

// A reload under someone's hands could lose the photo that they are taking.
function offerNewVersion() {
  if (isTouched) element("update").hidden = false;
  else location.reload();
}

async function loadReader() {
  while (!reader) {
    try {
      reader = await startReader(await buildToRun());
    } catch (error) {
      console.error(error);
      trouble = "The download has not finished. Check the connection; the page keeps trying.";
      update();
      await new Promise((resolve) => {
        setTimeout(resolve, RETRY_AFTER_MS);
        addEventListener("online", resolve, { once: true });
      });
      await keepCopy();
    }
  }
}

async function start() {
  await Promise.all([refresh(), mentionUnread(), startKeeping(offerNewVersion)]);
  await loadReader();
  const { models } = reader;
  element("purpose").textContent = purpose(models);
  element("models").textContent = `${models.length > 1 ? "Models" : "Model"}: ${models.map(({ name }) => name).join(", ")}`;
  element("synthetic").hidden = !models.some(({ synthetic }) => synthetic);
  update();
  // Only now, since a new version cannot take over while the kept one is busy serving files.
  keepCopy();
}

for (const picker of pickers) {
  picker.addEventListener("change", () => {
    accept(picker.files);
    picker.value = "";
  });
}
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  accept(event.dataTransfer.files);
});
for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, () => (isTouched = true));
addEventListener("beforeunload", (event) => hasUnkept() && event.preventDefault());
document.addEventListener("visibilitychange", () => document.hidden || batch.total || refresh());
element("save").addEventListener("click", save);
element("clear").addEventListener("click", clear);
element("update").querySelector("button").addEventListener("click", () => location.reload());

if (isSecureContext) start();
else element("state").textContent = "This page works only at an address that starts with https://.";
