// A file to one result for each of its frames: the answer, a thumbnail, and the picture to keep.
import { readFrames } from "../reading/frames.js";
import { thumbnail } from "../reading/thumbnail.js";
import { answerFrame } from "./choice.js";
import { loadModels } from "./model.js";

export async function loadAnswerer(site, build) {
  const models = await loadModels(site.models, build);

  return async function answerFile(file, onFrame) {
    const results = [];
    try {
      for await (const frame of readFrames(file, site.reader, site.detail)) {
        const answer = await answerFrame(frame, models, site.reader);
        const { width, height, number } = frame;
        // A DICOM file's header is never kept: only its pixels are.
        const picture = frame.file ? { file: frame.file } : { grey: new Blob([frame.picture.grey]) };
        results.push({ ...answer, frame: number, width, height, thumbnail: await thumbnail(frame.picture), picture });
        onFrame();
      }
      return results;
    } catch (error) {
      return [{ status: "error", reason: error.message || "the model failed on it", model: models[0].card.name }];
    }
  };
}
