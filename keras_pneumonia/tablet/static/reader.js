// File to pixels, by the same rule as the Python reader: 8-bit grey, then area averaging.

export async function readPicture(file, maxPixels) {
  const start = new Uint8Array(await file.slice(0, 25).arrayBuffer());
  const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none" }).catch(() => {
    throw new Error("the file is damaged, or is not JPEG, PNG, BMP or WebP; DICOM and TIFF need the predict command");
  });
  const { width, height } = bitmap;
  if (width * height > maxPixels) throw new Error(`${width} x ${height} pixels is too large`);
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.drawImage(bitmap, 0, 0);
  const rgba = context.getImageData(0, 0, width, height).data;
  const grey = new Uint8Array(width * height);
  for (let i = 0, at = 0; i < grey.length; i++, at += 4) {
    grey[i] = (19595 * rgba[at] + 38470 * rgba[at + 1] + 7471 * rgba[at + 2] + 32768) >> 16;
  }
  // A browser keeps only the high byte of a 16-bit PNG, which leaves 12-bit data 16 grey levels.
  const deep = String.fromCharCode(...start.subarray(1, 4)) === "PNG" && start[24] === 16;
  if (deep && !grey.some((level) => level > 127)) {
    throw new Error("a browser cannot read this 16-bit PNG's grey levels; use the predict command");
  }
  return { bitmap, grey, width, height };
}

// Averages runs of rows, and transposes, so that two passes resize both axes.
function averageRows(source, rows, columns, size) {
  const target = new Float32Array(columns * size);
  const step = rows / size;
  const line = new Float32Array(columns);
  for (let out = 0; out < size; out++) {
    const from = out * step, to = Math.min(from + step, rows);
    line.fill(0);
    for (let row = Math.floor(from); row < to; row++) {
      const weight = (Math.min(to, row + 1) - Math.max(from, row)) / step;
      for (let x = 0, at = row * columns; x < columns; x++) line[x] += weight * source[at + x];
    }
    for (let x = 0; x < columns; x++) target[x * size + out] = line[x];
  }
  return target;
}

export function resize({ grey, width, height }, size) {
  const averages = averageRows(averageRows(grey, height, width, size), width, size, size);
  return new Uint8Array(Uint8ClampedArray.from(averages).buffer);
}
