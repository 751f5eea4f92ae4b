// Pixels to an answer with the fields of `predict --json`.
import { Tensor, loadAndCompile, loadLiteRt } from "./vendor/core/dist/index.js";

async function download(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`${name} is missing`);
  return response;
}

export async function loadModel() {
  const card = await (await download("model.json")).json();
  const bytes = new Uint8Array(await (await download("model.tflite")).arrayBuffer());
  // A host that was updated halfway could pair one model with another's class names.
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  if (Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("") !== card.sha256) {
    throw new Error("model.tflite does not match model.json");
  }
  await loadLiteRt("vendor/core/wasm/");
  const signature = (await loadAndCompile(bytes, { accelerator: "wasm" })).signatures.serving_default;

  async function answer(square, { width, height }) {
    const pixels = new Tensor(square, [1, card.input.size, card.input.size, 1]);
    const out = {};
    for (const [name, tensor] of Object.entries(await signature.run({ pixels }))) {
      out[name] = tensor.toTypedArray().slice();
      tensor.delete();
    }
    pixels.delete();
    const status = card.statuses[out.status[0]];
    if (status === "out_of_scope") return { status, reason: card.scope.reasons[out.reason[0]] };
    const label = out.label[0];
    const { probabilities, heatmap } = out;
    const findings = out.findings && card.classes
      .map((name, i) => [name, probabilities[i]])
      .filter((_, i) => out.findings[i - 1])
      .sort((a, b) => b[1] - a[1])
      .map(([name]) => name);
    const boxes = out.boxes && Array.from({ length: out.count[0] }, (_, i) => ({
      label: card.classes[out.box_labels[i]],
      score: out.box_scores[i],
      box: Array.from(out.boxes.subarray(4 * i, 4 * i + 4), (share, side) => Math.round(10 * share * (side % 2 ? height : width)) / 10),
    }));
    return { status, label: card.classes[label], positive: label > 0, score: out.score[0], probabilities, findings, boxes, heatmap };
  }
  return { card, answer };
}
