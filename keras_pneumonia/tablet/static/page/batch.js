// The files that wait to be read. If the page is closed first, the next visit is told of them.
import { SITE } from "./dom.js";
import { note, recall } from "./notes.js";

const LOCK = `reading ${SITE}`;

export class Batch {
  done = 0;
  total = 0;
  #waiting = [];

  constructor(readFile, onProgress) {
    Object.assign(this, { readFile, onProgress });
    addEventListener("beforeunload", (event) => this.total && event.preventDefault());
  }

  add(files) {
    if (!files.length) return;
    const isIdle = !this.total;
    this.#waiting = this.#waiting.concat(files);
    this.total += files.length;
    this.#report();
    // Holding a lock tells other tabs that these files are still being read.
    if (isIdle) navigator.locks.request(LOCK, { mode: "shared" }, () => this.#run());
  }

  async #run() {
    while (this.#waiting.length) {
      await this.readFile(this.#waiting[0]);
      this.#waiting.shift();
      this.done++;
      if (!this.#waiting.length) this.done = this.total = 0;
      this.#report();
    }
  }

  #report() {
    note("unread", this.total ? { count: this.#waiting.length, first: this.#waiting[0].name } : null);
    this.onProgress();
  }
}

// How many files a closed page left unread, and the first one's name; or null.
export async function leftUnread() {
  const { held } = await navigator.locks.query();
  return held.some(({ name }) => name === LOCK) ? null : recall("unread");
}
