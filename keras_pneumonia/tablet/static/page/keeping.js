// Has the service worker keep a whole copy of the page, and says how far that has come.
import { supportsFeature } from "../vendor/litertjs-core/dist/index.js";
import { SITE, element } from "./dom.js";

const CHECK_EVERY_MS = 15 * 60_000, RETRY_AFTER_MS = 30_000;
const workers = navigator.serviceWorker;

// LiteRT.js has a faster build for newer browsers. The worker's address says which one it keeps.
const bestBuild = async () => (await supportsFeature("relaxedSimd") ? "internal" : "compat_internal");

function buildKeptBy(worker) {
  return worker?.scriptURL.startsWith(`${SITE}offline.js?`) ? new URL(worker.scriptURL).searchParams.get("build") : null;
}

export const buildToRun = async () => buildKeptBy(workers?.controller) ?? bestBuild();

let isKept = false, attempt, nextCheck;

function report(download) {
  const megabytes = (bytes) => Math.round(bytes / 1e6);
  const progress = download && `${megabytes(download.done)} of ${megabytes(download.total)} MB`;
  element("offline").classList.toggle("kept", isKept);
  element("offline").textContent = isKept
    ? `Works without internet.${progress ? ` Downloading a new version: ${progress}.` : ""}`
    : progress ? `Downloading: ${progress}. Stay online.` : "Still needs the internet.";
}

function settled(worker) {
  return new Promise((resolve) => {
    const check = () => (!worker || ["activated", "redundant"].includes(worker.state)) && resolve();
    worker?.addEventListener("statechange", check);
    check();
  });
}

async function fetchCopy() {
  const progress = new BroadcastChannel(`download ${SITE}`);
  progress.onmessage = ({ data }) => report(data);
  let hasFailed = true;
  try {
    const registration = await workers.register(`offline.js?build=${await bestBuild()}`);
    if (!registration.installing) await registration.update();
    const arriving = registration.installing ?? registration.waiting;
    await settled(arriving ?? registration.active);
    isKept = Boolean(buildKeptBy(registration.active));
    hasFailed = arriving?.state === "redundant";
  } catch {
    // The host is away, or this browser keeps nothing. Any kept copy is as it was.
  }
  progress.close();
  report();
  clearTimeout(nextCheck);
  nextCheck = setTimeout(keepCopy, hasFailed && !isKept ? RETRY_AFTER_MS : CHECK_EVERY_MS);
}

// Resolves when the download has ended, well or badly. Files that arrived are not fetched again.
export function keepCopy() {
  return (attempt ??= fetchCopy().finally(() => (attempt = null)));
}

// Resolves at once if a copy is kept; otherwise after one try, so that nothing is fetched twice.
export async function startKeeping(onNewVersion) {
  let inCharge = buildKeptBy(workers?.controller);
  isKept = Boolean(inCharge);
  report();
  workers?.addEventListener("controllerchange", () => {
    if (inCharge) onNewVersion();
    inCharge = true;
  });
  addEventListener("online", keepCopy);
  if (!isKept) await keepCopy();
}
