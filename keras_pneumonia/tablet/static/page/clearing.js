// Asks before answers are deleted, and says how many of them were never saved.
import { element } from "./dom.js";
import { note, recall } from "./notes.js";
import { counted } from "./wording.js";

const dialog = element("confirm");

export const noteSaved = (answers) => note("saved", answers.at(-1).id);

export function confirmClearing(answers) {
  const lastSaved = recall("saved") ?? "", unsaved = answers.filter(({ id }) => id > lastSaved).length;
  dialog.querySelector("h2").textContent = `Delete ${counted(answers.length, "answer")} from this device?`;
  dialog.querySelector("p").textContent = `${unsaved ? `Not yet saved in a CSV file: ${unsaved}. ` : ""}This cannot be undone.`;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "delete"), { once: true }));
}

for (const button of dialog.querySelectorAll("button")) button.addEventListener("click", () => dialog.close(button.value));
