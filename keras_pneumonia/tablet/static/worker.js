// Reads files and runs the models away from the page, which stays responsive during a batch.
// It is a classic worker because LiteRT.js loads itself with importScripts. Its name is the build to load.
const loaded = import("./answering/files.js").then(async ({ loadAnswerer }) => {
  const response = await fetch("site.json");
  if (!response.ok) throw new Error("site.json is missing");
  const site = await response.json();
  return { site, answerFile: await loadAnswerer(site, self.name) };
});
loaded.then(({ site }) => postMessage(site), (error) => postMessage({ failure: String(error) }));

onmessage = async ({ data: file }) => {
  postMessage(await (await loaded).answerFile(file, () => postMessage("working")));
};
