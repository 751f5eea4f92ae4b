// A file to grey frames, as chest_datasets/images.py reads it. The content decides, not the name.
//
// A frame has the upright `width` and `height`, a DICOM `header`, and a `number` in a file of
// several. `pixels(size)` gives the picture for a model of that size, and `last` is the one that
// was last given. `file` is set if a browser can show the file as it is.
import { isDicom, readDicom } from "./dicom.js";
import { JPG, readJpeg } from "./jpeg.js";
import { PICTURE_FORMATS, readPicture } from "./pictures.js";
import { Unreadable } from "./pixels.js";
import { isTiff, readTiff } from "./tiff.js";

const MAX_FILE_BYTES = 2 ** 30;

export async function* readFrames(file, rules) {
  if (!file.size) throw new Unreadable("the file is empty");
  if (file.size > MAX_FILE_BYTES) throw new Unreadable("the file is over the limit of 1 GB");
  const bytes = new Uint8Array(await file.arrayBuffer());
  try {
    const format = PICTURE_FORMATS.find((candidate) => candidate.validate(bytes));
    if (isDicom(bytes)) yield* readDicom(bytes, rules);
    else if (isTiff(bytes)) yield* readTiff(bytes, rules);
    else if (JPG.validate(bytes)) yield readJpeg(bytes, rules);
    else if (format) yield await readPicture(bytes, format, rules);
    else throw new Unreadable("not a JPEG, PNG, TIFF, BMP, WebP or DICOM image");
  } catch (error) {
    throw error instanceof Unreadable ? error : Unreadable.damaged(error);
  }
}
