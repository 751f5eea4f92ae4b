// The answers, kept in the browser's database until they are cleared. Full-size pictures have a
// store of their own, and are loaded only when one is opened.
import { openDB } from "../vendor/idb/build/index.js";
import { SITE } from "./dom.js";

const database = (async () => openDB(`answers ${SITE}`, 1, {
  upgrade(created) {
    created.createObjectStore("answers", { keyPath: "id" });
    created.createObjectStore("pictures");
  },
}))();
const tab = crypto.getRandomValues(new Uint32Array(1))[0];
const unkept = new Map();
let count = 0;

export const hasUnkept = () => unkept.size > 0;

// Ids sort by time, and differ between tabs.
function newId(time) {
  return `${time} ${String(count++).padStart(8, "0")} ${tab}`;
}

async function store(answer, picture) {
  const transaction = (await database).transaction(["answers", "pictures"], "readwrite");
  await Promise.all([
    transaction.done,
    transaction.objectStore("answers").put(answer),
    picture && transaction.objectStore("pictures").put(picture, answer.id),
  ]);
}

// On a full device, the answer is kept without its full-size picture, or else only in memory.
export async function addAnswer({ picture, ...fields }) {
  const time = Date.now(), answer = { ...fields, time, id: newId(time) };
  await store(answer, picture).catch(() => store(answer)).catch(() => unkept.set(answer.id, answer));
  return answer;
}

// Oldest first.
export async function allAnswers() {
  const kept = await database.then((open) => open.getAll("answers")).catch(() => []);
  return [...kept, ...unkept.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
}

export function pictureOf({ id }) {
  return database.then((open) => open.get("pictures", id)).catch(() => undefined);
}

export async function deleteAnswers(answers) {
  const ids = answers.map(({ id }) => id).filter((id) => !unkept.delete(id));
  if (!ids.length) return;
  const transaction = (await database).transaction(["answers", "pictures"], "readwrite");
  const deletions = ids.flatMap((id) => ["answers", "pictures"].map((name) => transaction.objectStore(name).delete(id)));
  await Promise.all([transaction.done, ...deletions]);
}
