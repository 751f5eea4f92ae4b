"""The one reader: a file's bytes to 8-bit grey frames. The content decides, not the suffix."""

import io
from collections.abc import Iterator

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from chest_datasets.errors import UnreadableImage
from chest_datasets.pixels import MAX_PIXELS, Frame, Header, check_dimensions, to_8_bits

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")


def read_frames(data: bytes, for_size: int | None = None) -> Iterator[Frame]:
    """Decode JPEG, PNG, TIFF, BMP, WebP or DICOM, one frame at a time.

    ``for_size`` is the square that the frames will be resized to. A JPEG of several times that
    size is then averaged down while it is decoded, which halves the work.

    >>> _, png = cv2.imencode(".png", np.array([[0, 2048, 4095]], np.uint16))
    >>> next(read_frames(png.tobytes())).pixels.tolist()
    [[0, 128, 255]]
    """
    if not data:
        raise UnreadableImage("the file is empty")
    try:
        if _is_dicom(data):
            from chest_datasets.dicom import read_dicom  # pydicom takes long to import

            yield from read_dicom(data)
        else:
            yield from _read_picture(data, for_size)
    except UnreadableImage:
        raise
    except UnidentifiedImageError as error:
        raise UnreadableImage("not a JPEG, PNG, TIFF, BMP, WebP or DICOM image") from error
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"over the limit of {MAX_PIXELS:,} pixels") from error
    except Exception as error:  # decoders raise a dozen unrelated types on damaged data
        raise UnreadableImage(f"cannot be decoded ({' '.join(str(error).split())})") from error


def read_header(data: bytes) -> Header:
    """A DICOM file's header, without decoding its pixels. Empty for any other file."""
    if not _is_dicom(data):
        return Header()
    from chest_datasets.dicom import header_of, parse

    try:
        return header_of(parse(data, stop_before_pixels=True))
    except Exception:  # ``read_frames`` says what is wrong with it
        return Header()


def _is_dicom(data: bytes) -> bool:
    """Without its preamble, a file starts with a tag of group 2 or 8."""
    return data[128:132] == b"DICM" or data.startswith((b"DICM", b"\2\0", b"\x08\0", b"\0\x08\0"))


def _read_picture(data: bytes, for_size: int | None) -> Iterator[Frame]:
    with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
        # The later frames of a phone's JPEG are previews, not pictures in their own right.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        for number in range(count):
            image.seek(number)
            check_dimensions(*image.size, count)
            # Only JPEG heeds this. A colour one already stores its grey picture.
            stored = image.size
            image.draft("L", (2 * for_size, 2 * for_size) if for_size else None)
            full_size = None
            if image.size != stored:
                is_turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
                full_size = (stored[1], stored[0]) if is_turned else stored
            grey = to_8_bits(_grey(image, data))
            yield Frame(grey, number=number if count > 1 else None, full_size=full_size)


def _grey(image: ImageFile.ImageFile, data: bytes) -> np.ndarray:
    deep = image.mode.startswith(("I", "F"))
    if not deep and image.tile and ";16" in str(image.tile[0].args) and image.format != "BMP":
        # Pillow keeps only the high byte of 16-bit colour, which turns 12-bit data black.
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_GRAYSCALE
        page = (image.tell(), image.tell() + 1)
        return cv2.imdecodemulti(np.frombuffer(data, np.uint8), flags, range=page)[1][0]
    if (image.format, image.mode, getattr(image, "n_frames", 1)) == ("PNG", "L", 1):
        # OpenCV takes two thirds of the time. If it cannot, Pillow says why.
        grey = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
        if grey is not None:
            return grey
    ImageOps.exif_transpose(image, in_place=True)
    samples = np.asarray(image if deep or image.mode == "L" else image.convert("L"))
    white_is_zero = getattr(image, "tag_v2", {}).get(262) == 0
    return 255 - to_8_bits(samples) if deep and white_is_zero else samples
