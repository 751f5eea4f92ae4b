// A file to grey frames, as chest_datasets/images.py reads it. The content decides, not the name.
//
// A frame has a grey `picture`, the file's upright `width` and `height`, a DICOM `header`, and a
// `number` in a file of several. `file` is set if a browser can show the file as it is. A JPEG's
// picture is smaller than its file if that is several times `forSize`.
import { isDicom, readDicom } from "./dicom.js";
import { isJpeg, readJpeg } from "./jpeg.js";
import { PICTURE_FORMATS, readPicture } from "./pictures.js";
import { Unreadable } from "./pixels.js";
import { isTiff, readTiff } from "./tiff.js";

const MAX_FILE_BYTES = 2 ** 30;

export async function* readFrames(file, rules, forSize) {
  if (!file.size) throw new Unreadable("the file is empty");
  if (file.size > MAX_FILE_BYTES) throw new Unreadable("the file is over the limit of 1 GB");
  const bytes = new Uint8Array(await file.arrayBuffer());
  try {
    const format = PICTURE_FORMATS.find((candidate) => candidate.validate(bytes));
    if (isDicom(bytes)) yield* readDicom(bytes, rules);
    else if (isTiff(bytes)) yield* readTiff(bytes, rules);
    else if (isJpeg(bytes)) yield await readJpeg(bytes, rules, forSize);
    else if (format) yield await readPicture(bytes, format, rules);
    else throw new Unreadable("not a JPEG, PNG, TIFF, BMP, WebP or DICOM image");
  } catch (error) {
    throw error instanceof Unreadable ? error : Unreadable.damaged(error);
  }
}
