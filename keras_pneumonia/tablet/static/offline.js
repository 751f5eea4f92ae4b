// The service worker. It answers from the kept copy, without asking the host. A new version takes
// over only once each of FILES, which site.py writes above, has arrived with the right checksum.
importScripts(
  ...["core", "routing", "strategies", "precaching"].map((part) => `vendor/workbox-${part}/build/workbox-${part}.prod.js`),
);

const build = new URL(location).searchParams.get("build");
const needed = FILES.filter(({ url }) => !url.includes("/litert_wasm_") || url.includes(`/litert_wasm_${build}.`));
const total = needed.reduce((sum, { size }) => sum + size, 0);
const progress = new BroadcastChannel(`download ${registration.scope}`);
let done = 0;

workbox.precaching.addPlugins([{
  async handlerDidComplete({ event, request, response }) {
    if (event.type !== "install" || !response) return;
    done += needed.find(({ url }) => new URL(url, location).href === request.url).size;
    progress.postMessage({ done, total });
  },
}]);
workbox.precaching.precacheAndRoute(needed, { ignoreURLParametersMatching: [/./] });

addEventListener("install", () => skipWaiting());
addEventListener("activate", (event) => {
  const firstReleasesCopy = `keras-pneumonia ${registration.scope}`;
  event.waitUntil(Promise.all([clients.claim(), caches.delete(firstReleasesCopy)]));
});
