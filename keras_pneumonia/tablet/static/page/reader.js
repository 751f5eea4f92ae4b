// The page's end of worker.js. A file that hangs or crashes the worker costs only its own answer.

const PATIENCE_MS = 120_000;

function reply(worker, patience) {
  return new Promise((resolve, reject) => {
    let timer;
    const wait = () => (timer = patience && setTimeout(() => reject(new Error("it took too long")), patience));
    worker.onerror = (event) => reject(new Error(event.message || "a file of this page is missing"));
    worker.onmessage = ({ data }) => {
      clearTimeout(timer);
      if (data === "working") wait();
      else if (data.failure) reject(new Error(data.failure));
      else resolve(data);
    };
    wait();
  });
}

export async function startReader(build) {
  let worker;

  async function exchange(file) {
    try {
      if (file) worker.postMessage(file);
      else worker = new Worker("worker.js", { name: build });
      return await reply(worker, file && PATIENCE_MS);
    } catch (error) {
      worker?.terminate();
      worker = null;
      throw error;
    }
  }

  const site = await exchange();
  async function read(file) {
    try {
      if (!worker) await exchange();
      return await exchange(file);
    } catch (error) {
      return [{ status: "error", reason: `the reader stopped (${error.message}); choose the file again`, model: site.models[0].name }];
    }
  }
  return { models: site.models, read };
}
