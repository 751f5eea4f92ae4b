// Small facts that outlive a reload. A browser that refuses to store them loses only a reminder.
import { SITE } from "./dom.js";

export function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(`${name} ${SITE}`));
  } catch {
    return null;
  }
}

export function note(name, value) {
  try {
    localStorage.setItem(`${name} ${SITE}`, JSON.stringify(value));
  } catch {
    // See above.
  }
}
