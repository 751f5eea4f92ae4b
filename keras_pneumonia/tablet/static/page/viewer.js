// One film at full size, with zoom and a switch for its heat map or boxes.
import { draw } from "../reading/canvas.js";
import Panzoom from "../vendor/panzoom-panzoom/dist/panzoom.es.js";
import { create, element } from "./dom.js";
import { marksOf, shape } from "./marks.js";
import { pictureOf } from "./records.js";
import { filmName, verdict } from "./wording.js";

const viewer = element("viewer"), stage = element("stage");
const LEGENDS = {
  heatmap: "Colour shows where the model found most signs. It is not the outline of a lesion.",
  boxes: "Each box is a place where the model found signs.",
};
let zoom;

async function filmOf(answer, kept) {
  if (!kept?.grey) return create("img", { src: URL.createObjectURL(kept?.file ?? answer.thumbnail), alt: "" });
  const { width, height } = answer;
  return draw({ grey: new Uint8Array(await kept.grey.arrayBuffer()), width, height }, create("canvas"));
}

export async function openViewer(answer) {
  const kept = await pictureOf(answer), film = await filmOf(answer, kept);
  if (viewer.open) return;
  const picture = create("div", { className: "picture" }), moving = create("div");
  shape(picture, answer);
  picture.append(film, marksOf(answer));
  moving.append(picture);
  stage.replaceChildren(moving);

  const marks = Object.keys(LEGENDS).find((name) => answer[name]?.length);
  viewer.querySelector("h2").textContent = `${filmName(answer)}: ${verdict(answer).heading}`;
  element("marks-switch").hidden = !marks;
  element("marks-switch").lastElementChild.textContent = marks === "boxes" ? "Boxes" : "Heat map";
  element("legend").textContent = `${kept ? "" : "The device was too full to keep this film at full size. "}${LEGENDS[marks] ?? ""}`;
  viewer.showModal();
  // The Back button then closes the film, and does not leave the page.
  history.pushState("film", "");
  zoom = Panzoom(moving, { minScale: 1, maxScale: 12, step: 0.5, contain: "outside" });
}

viewer.addEventListener("close", () => {
  if (viewer.open) return;
  zoom.destroy();
  URL.revokeObjectURL(stage.querySelector("img")?.src);
  stage.replaceChildren();
  if (history.state === "film") history.back();
});
if (history.state === "film") history.replaceState(null, "");
addEventListener("popstate", () => viewer.close());
element("close").addEventListener("click", () => history.back());
element("zoom-in").addEventListener("click", () => zoom.zoomIn({ animate: false }));
element("zoom-out").addEventListener("click", () => zoom.zoomOut({ animate: false }));
stage.addEventListener("wheel", (event) => zoom.zoomWithWheel(event), { passive: false });
