// A model's square of pixels to an answer with the fields of `predict --json`.
import { Tensor, loadAndCompile, loadLiteRt } from "../vendor/litertjs-core/dist/index.js";

const WASM_FOLDER = "vendor/litertjs-core/wasm";

export async function loadModels(cards, build) {
  // In a worker, LiteRT.js would look for its .wasm file beside the worker's script.
  self.Module = { locateFile: (name) => `${WASM_FOLDER}/${name}` };
  await loadLiteRt(`${WASM_FOLDER}/litert_wasm_${build}.js`);
  const models = [];
  for (const card of cards) {
    const compiled = await loadAndCompile(await download(card), { accelerator: "wasm" });
    models.push({ card, run: (square) => run(compiled.signatures.serving_default, square, card.input.size) });
  }
  return models;
}

async function download({ name, path }) {
  const bytes = new Uint8Array(await (await fetch(path)).arrayBuffer());
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  const checksum = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
  if (!path.includes(checksum)) throw new Error(`the file of ${name} is missing or damaged`);
  return bytes;
}

async function run(signature, square, size) {
  const pixels = new Tensor(square, [1, size, size, 1]);
  const outputs = {};
  for (const [name, tensor] of Object.entries(await signature.run({ pixels }))) {
    outputs[name] = Array.from(tensor.toTypedArray());
    tensor.delete();
  }
  pixels.delete();
  return outputs;
}

const rounded = (value, digits = 6) => Number(value.toFixed(digits));

export function interpret(outputs, card, { width, height }) {
  const status = card.statuses[outputs.status[0]];
  if (status === "out_of_scope") return { status, reason: card.scope.reasons[outputs.reason[0]] };
  const { label: [label], probabilities, heatmap } = outputs;
  const findings = outputs.findings && card.classes
    .map((name, i) => ({ name, strength: rounded(probabilities[i]) }))
    .filter((_, i) => outputs.findings[i - 1])
    .sort((a, b) => b.strength - a.strength)
    .map(({ name }) => name);
  const boxes = outputs.boxes && Array.from({ length: outputs.count[0] }, (_, i) => ({
    label: card.classes[outputs.box_labels[i]],
    score: rounded(outputs.box_scores[i]),
    box: outputs.boxes.slice(4 * i, 4 * i + 4).map((share, side) => rounded(share * (side % 2 ? height : width), 1)),
  }));
  return {
    status,
    label: card.classes[label],
    positive: card.task === "no_healthy" ? null : label > 0,
    score: rounded(outputs.score[0]),
    probabilities: probabilities.map((value) => rounded(value)),
    findings,
    boxes,
    heatmap,
  };
}
