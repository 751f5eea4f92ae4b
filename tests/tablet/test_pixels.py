"""The page's pixels against the Python reader's."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from chest_datasets.errors import UnreadableImage
from chest_datasets.images import read_frames
from chest_datasets.pixels import resize
from helpers import encoded, film
from tablet.reading import assert_same_frames, frames_in_page

NOISE = np.random.default_rng(0).integers(0, 16, (433, 701))
GREY = (cv2.resize(film("viral"), (701, 433)) * 0.9 + NOISE).astype(np.uint8)
SMALL = GREY[::4, ::4]
DEEP = SMALL.astype(np.uint16) * 16 + NOISE[::4, ::4].astype(np.uint16)
COLOUR = np.stack([SMALL, SMALL // 2 + 60, 255 - SMALL], axis=2)
DEEP_COLOUR = np.stack([DEEP, DEEP // 2, DEEP // 3], axis=2)


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def tiff(samples, **options):
    data = io.BytesIO()
    tifffile.imwrite(data, samples, **options)
    return data.getvalue()


PICTURES = {
    "JPEG": encoded(GREY, "JPEG"),
    "progressive JPEG": encoded(GREY, "JPEG", progressive=True),
    "JPEG of grey in colour": encoded(GREY, "JPEG", mode="RGB"),
    "JPEG of whole blocks": encoded(GREY[:416, :640], "JPEG", mode="RGB"),
    **{f"JPEG turned {n}": encoded(GREY, "JPEG", exif=turned(n)) for n in (2, 3, 5, 6, 8)},
    "PNG": encoded(SMALL),
    "colour PNG": encoded(COLOUR),
    "palette PNG": encoded(COLOUR, mode="P"),
    "transparent PNG": encoded(np.dstack([COLOUR, SMALL])),
    "transparent palette PNG": encoded(COLOUR, mode="P", transparency=0),
    "12 bits in a PNG": encoded(DEEP),
    "16-bit PNG": encoded(DEEP * 16),
    "PNG with a hot pixel": encoded(
        np.where(np.arange(DEEP.size) == 9, 65535, DEEP.flat).reshape(DEEP.shape)
    ),
    "PNG turned 6": encoded(SMALL, exif=turned(6)),
    "16-bit PNG turned 6": encoded(DEEP, exif=turned(6)),
    "grey PNG with alpha": encoded(np.dstack([SMALL, SMALL])),
    "1-bit PNG": encoded(SMALL, mode="1"),
    "8-bit white-is-zero TIFF": tiff(SMALL, photometric="miniswhite"),
    "TIFF with alpha": encoded(np.dstack([COLOUR, SMALL]), "TIFF"),
    "grey BMP": encoded(SMALL, "BMP"),
    "BMP": encoded(COLOUR, "BMP"),
    "WebP": encoded(COLOUR, "WEBP", lossless=True),
    "TIFF": encoded(SMALL, "TIFF", compression="packbits"),
    "colour TIFF": encoded(COLOUR, "TIFF", compression="tiff_lzw"),
    "palette TIFF": encoded(COLOUR, "TIFF", mode="P"),
    "16-bit TIFF": tiff(DEEP, compression="lzw", predictor=True),
    "big-endian tiled TIFF": tiff(DEEP, byteorder=">", tile=(32, 32), compression="zlib"),
    "white-is-zero TIFF": tiff(DEEP, photometric="miniswhite"),
    "signed TIFF": tiff(DEEP.astype(np.int16) - 1000),
    "float TIFF": tiff(DEEP.astype(np.float32) / 7),
    "TIFF of two pages": tiff(np.stack([DEEP, DEEP[::-1]])),
    **{f"TIFF turned {n}": encoded(SMALL, "TIFF", exif=turned(n)) for n in range(2, 9)},
}
ROUNDED_OTHERWISE = {
    "colour JPEG": encoded(np.dstack([GREY, GREY // 2 + 60, GREY // 2]), "JPEG"),
    "lossy WebP": encoded(SMALL, "WEBP"),
    "CMYK JPEG": encoded(GREY, "JPEG", mode="CMYK"),
    "16-bit colour PNG": cv2.imencode(".png", DEEP_COLOUR)[1].tobytes(),
    "16-bit colour TIFF": tiff(DEEP_COLOUR),
}


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_gives_exactly_the_readers_pixels(modules, name):
    # These sizes have a JPEG decoded at an eighth, a quarter, a half and all of its size.
    for size in (24, 48, 100, 128) if "JPEG" in name else (128,):
        assert_same_frames(modules, PICTURES[name], size)


@pytest.mark.parametrize("name", ROUNDED_OTHERWISE)
def test_strong_colour_is_within_one_grey_level(modules, name):
    assert_same_frames(modules, ROUNDED_OTHERWISE[name], 48, within=1)


def test_a_browser_that_cannot_decode_a_jpeg_small_comes_within_one_grey_level(modules):
    modules.evaluate("() => { window.hidden = ImageDecoder; ImageDecoder = undefined; }")
    try:
        for size in (24, 48, 100):
            assert_same_frames(modules, PICTURES["JPEG"], size, within=1)
    finally:
        modules.evaluate("() => { ImageDecoder = window.hidden; }")


@given(st.integers(1, 700), st.integers(1, 700), st.sampled_from([32, 64, 128, 224, 320]))
@example(224, 224, 320)
@example(224, 224, 128)
@example(256, 256, 128)
@example(512, 384, 128)
@example(100, 600, 128)
def test_resizing_equals_opencv(modules, width, height, size):
    noise = np.random.default_rng(width).integers(0, 256, (height, width), np.uint8)
    (frame,) = frames_in_page(modules, encoded(noise, "BMP"), size)
    np.testing.assert_array_equal(frame["square"], resize(noise, size))


@pytest.mark.parametrize("name", ["JPEG", "PNG", "16-bit PNG", "BMP", "WebP", "16-bit TIFF"])
def test_a_file_that_is_cut_short_is_never_answered(modules, name):
    cut = PICTURES[name][: len(PICTURES[name]) * 3 // 4]
    with pytest.raises(UnreadableImage):
        list(read_frames(cut))
    for size in (48, 128):
        assert "damaged" in frames_in_page(modules, cut, size)


def test_other_files_are_refused_with_their_cause(modules):
    header = b"IHDR" + struct.pack(">IIBBBBB", 20_000, 20_000, 8, 0, 0, 0, 0)
    huge = PICTURES["PNG"][:12] + header + struct.pack(">I", zlib.crc32(header))
    moving = {"save_all": True, "append_images": [Image.fromarray(255 - SMALL)]}
    for content, cause in [
        (b"", "empty"),
        (b"some text", "not a JPEG"),
        (huge + PICTURES["PNG"][33:], "over the limit of 80,000,000 pixels"),
        (encoded(SMALL, "TIFF", mode="1", compression="group4"), "TIFF's compression"),
        (encoded(SMALL, "TIFF", mode="1"), "too few grey levels"),
        (encoded(SMALL, "PNG", **moving), "animation"),
        (encoded(SMALL, "WEBP", **moving), "animation"),
    ]:
        assert cause in frames_in_page(modules, content, 32)
