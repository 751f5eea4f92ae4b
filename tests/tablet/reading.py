"""Call the page's reader as its worker does."""

import base64

import numpy as np

from chest_datasets.images import read_frames
from chest_datasets.pixels import resize

_READ = """async ([content, size]) => {
  const { readFrames } = await import("./reading/frames.js");
  const { resize } = await import("./reading/resize.js");
  window.rules ??= (await (await fetch("site.json")).json()).reader;
  const file = new Blob([Uint8Array.from(atob(content), (one) => one.charCodeAt())]), found = [];
  try {
    for await (const frame of readFrames(file, rules, size)) {
      const { grey } = resize(frame.picture, size);
      const square = btoa(Array.from(grey, (level) => String.fromCharCode(level)).join(""));
      const { width, height, number, header } = frame;
      found.push({ square, size: [width, height], number, header });
    }
  } catch (error) {
    return `${error.message} [${error.cause?.stack ?? error.cause}]`;
  }
  return found;
}"""


def frames_in_page(page, content, size):
    """Each frame's square of pixels, size, number and header; or why the file was refused."""
    frames = page.evaluate(_READ, [base64.b64encode(content).decode(), size])
    for frame in [] if isinstance(frames, str) else frames:
        levels = np.frombuffer(base64.b64decode(frame["square"]), np.uint8)
        frame["square"] = levels.reshape(size, size)
    return frames


def assert_same_frames(page, content, size, within=0):
    found = frames_in_page(page, content, size)
    assert not isinstance(found, str), found
    for frame, expected in zip(found, read_frames(content, size), strict=True):
        assert tuple(frame["size"]) == (expected.full_size or expected.pixels.shape[::-1])
        assert frame["number"] == expected.number
        square = resize(expected.pixels, size).astype(int)
        np.testing.assert_allclose(frame["square"], square, atol=within, rtol=0)
