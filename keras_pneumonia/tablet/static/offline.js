// A service worker. The host comes first, so a new model arrives at once; the copy is for offline.
const CACHE = `keras-pneumonia ${registration.scope}`;
const LOADED_BEFORE_THIS_WORKER = ["./", "index.html", "style.css", "page.js", "reader.js"];
const PATIENCE_MS = 4000;

addEventListener("install", (event) => {
  skipWaiting();
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(LOADED_BEFORE_THIS_WORKER)));
});
addEventListener("activate", (event) => event.waitUntil(clients.claim()));
addEventListener("fetch", (event) => event.respondWith(freshOrKept(event.request)));

async function freshOrKept(request) {
  const cache = await caches.open(CACHE);
  const kept = await cache.match(request, { ignoreSearch: true });
  const fresh = fetch(request.url, { cache: "no-cache", redirect: request.redirect }).then(async (response) => {
    if (response.ok) await cache.put(request, response.clone());
    return response.status >= 500 && kept ? kept : response;
  });
  if (!kept) return fresh;
  const slow = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, kept));
  return Promise.race([fresh.catch(() => kept), slow]);
}
