// OpenCV's INTER_AREA, rounding included: one grey level can move an int8 model's score.
// A picture is { grey, width, height }, with one byte a pixel.
const { ceil, floor, fround, min } = Math;

export function resize(picture, width, height = width) {
  const shrunk = shrink(picture, min(picture.width, width), min(picture.height, height));
  return shrunk.width === width && shrunk.height === height ? shrunk : enlarge(shrunk, width, height);
}

// Storing into a clamped array rounds halves to even, as OpenCV does.
function pictureOf(levels, width, height) {
  return { grey: new Uint8Array(levels.buffer), width, height };
}

function shrink(picture, width, height) {
  const across = picture.width / width, down = picture.height / height;
  if (across === 1 && down === 1) return picture;
  if (Number.isInteger(across) && Number.isInteger(down)) return averageBlocks(picture, across, down);
  return averageAreas(picture, width, height);
}

// The mean of each block. A block that overhangs the edge repeats the last row or column.
export function averageBlocks({ grey, width, height }, across, down) {
  const columns = ceil(width / across), rows = ceil(height / down);
  const levels = new Uint8ClampedArray(columns * rows), sums = new Int32Array(columns);
  const share = fround(1 / (across * down)), roundsHalvesUp = across === 2 && down === 2;
  for (let y = 0; y < rows; y++) {
    sums.fill(0);
    for (let row = y * down; row < (y + 1) * down; row++) {
      const start = min(row, height - 1) * width, last = start + width - 1;
      for (let x = 0, at = start; x < columns; x++) {
        let sum = 0;
        for (let i = 0; i < across; i++, at++) sum += grey[at < last ? at : last];
        sums[x] += sum;
      }
    }
    for (let x = 0; x < columns; x++) levels[y * columns + x] = roundsHalvesUp ? (sums[x] + 2) >> 2 : fround(sums[x] * share);
  }
  return pictureOf(levels, columns, rows);
}

// For each target pixel, the first source pixel that it covers and the weight of each.
function coverage(source, target) {
  const step = 1 / (target / source);
  return Array.from({ length: target }, (_, i) => {
    const from = i * step, to = from + step, length = min(step, source - from);
    const end = min(floor(to), source - 1), start = min(ceil(from), end);
    const before = start - from > 1e-3 ? [start - from] : [];
    const after = to - end > 1e-3 ? [min(to - end, 1, length)] : [];
    const parts = [...before, ...Array(end - start).fill(1), ...after];
    return { first: start - before.length, weights: Float32Array.from(parts, (part) => part / length) };
  });
}

function averageAreas({ grey, width, height }, columns, rows) {
  const across = coverage(width, columns);
  const levels = new Uint8ClampedArray(columns * rows), sums = new Float32Array(columns);
  coverage(height, rows).forEach((down, y) => {
    sums.fill(0);
    down.weights.forEach((weight, i) => addRow(sums, weight, grey, (down.first + i) * width, across));
    levels.set(sums, y * columns);
  });
  return pictureOf(levels, columns, rows);
}

function addRow(sums, weight, grey, start, across) {
  for (let x = 0; x < sums.length; x++) {
    const { first, weights } = across[x];
    let sum = 0;
    for (let i = 0, at = start + first; i < weights.length; i++) sum = fround(sum + fround(grey[at + i] * weights[i]));
    sums[x] += fround(weight * sum);
  }
}

// For each target pixel, its two source pixels and their weights out of 2,048.
function neighbours(source, target) {
  const growth = target / source;
  return Array.from({ length: target }, (_, i) => {
    const first = floor(i * (1 / growth)), overhang = fround(i + 1 - (first + 1) * growth);
    const share = overhang <= 0 || first >= source - 1 ? 0 : overhang - floor(overhang);
    return [first, min(first + 1, source - 1), Math.round(2048 * (1 - share)), Math.round(2048 * share)];
  });
}

function enlarge({ grey, width, height }, columns, rows) {
  const across = neighbours(width, columns), levels = new Uint8ClampedArray(columns * rows);
  const along = (row, near) => (grey[row * width + near[0]] * near[2] + grey[row * width + near[1]] * near[3]) >> 4;
  neighbours(height, rows).forEach(([above, below, upper, lower], y) => {
    across.forEach((near, x) => {
      levels[y * columns + x] = (((upper * along(above, near)) >> 16) + ((lower * along(below, near)) >> 16) + 2) >> 2;
    });
  });
  return pictureOf(levels, columns, rows);
}
