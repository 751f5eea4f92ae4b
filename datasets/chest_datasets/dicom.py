"""DICOM to the picture that a viewer would show, with bone white."""

import contextlib
import io
import re
import zlib
from collections.abc import Iterator
from datetime import date

import cv2
import numpy as np
import pydicom
from pydicom import pixels as dicom_pixels
from pydicom import uid
from pydicom.encaps import get_frame

from chest_datasets.errors import NotAnImage, UnreadableImage
from chest_datasets.pixels import Frame, Header, check_dimensions, stretch, to_8_bits

MAX_INFLATED_BYTES = 2**28
_INFLATE_STEP = 2**12
_DEEP_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit)
_LUNG_WINDOW = (-1350, 150)
"""Centre -600 and width 1,500. A CT file's own window is often for soft tissue."""
_YEARS_PER_UNIT = {"D": 1 / 365.25, "W": 7 / 365.25, "M": 1 / 12, "Y": 1.0, "": 1.0}


def read_dicom(data: bytes) -> Iterator[Frame]:
    _check_deflated_size(data)
    dataset = pydicom.dcmread(io.BytesIO(data))
    if "PixelData" not in dataset and "FloatPixelData" not in dataset:
        raise NotAnImage("a DICOM file with no pixels")
    count = int(dataset.get("NumberOfFrames") or 1)
    check_dimensions(dataset.Columns, dataset.Rows, count)
    header = _header(dataset)
    for number in range(count):
        grey = _displayed(_samples(dataset, number, count), dataset)
        yield Frame(grey, header, number if count > 1 else None)


def _check_deflated_size(data: bytes) -> None:
    """pydicom inflates such a file whole, before its header can be looked at."""
    meta_end = 144 + int.from_bytes(data[140:144], "little")
    if uid.DeflatedExplicitVRLittleEndian.encode() in data[132:meta_end]:
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        for start in range(meta_end, len(data), _INFLATE_STEP):
            size += len(inflater.decompress(data[start : start + _INFLATE_STEP]))
            if size > MAX_INFLATED_BYTES:
                raise UnreadableImage(f"inflates to over the limit of {MAX_INFLATED_BYTES:,} bytes")


def _samples(dataset: pydicom.Dataset, number: int, count: int) -> np.ndarray:
    if dataset.file_meta.get("TransferSyntaxUID") not in _DEEP_JPEG or dataset.SamplesPerPixel > 1:
        samples = dicom_pixels.pixel_array(dataset, index=number)
        return samples.astype(samples.dtype.newbyteorder("="), copy=False)
    # pydicom's own decoders for these are under the GPL, or abort the process on a damaged file.
    import imagecodecs

    frame = get_frame(dataset.PixelData, number, number_of_frames=count)
    if b"\xff\xd9" not in frame[-16:]:
        raise UnreadableImage("the JPEG data is truncated")
    samples = imagecodecs.jpeg8_decode(frame, out=_room_for(dataset))
    unused = 8 * samples.itemsize - dataset.BitsStored
    kind = f"{'i' if dataset.PixelRepresentation else 'u'}{samples.itemsize}"
    return (samples << unused).view(kind) >> unused


def _room_for(dataset: pydicom.Dataset) -> np.ndarray:
    """A stream that claims more pixels than its header then fails, and allocates nothing."""
    return np.empty((dataset.Rows, dataset.Columns), "u1" if dataset.BitsAllocated == 8 else "u2")


def _displayed(samples: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        samples = dicom_pixels.apply_color_lut(samples, dataset)
    if samples.ndim == 3:
        return cv2.cvtColor(to_8_bits(samples), cv2.COLOR_RGB2GRAY)

    def shown(stored: np.ndarray) -> np.ndarray:
        values = dicom_pixels.apply_modality_lut(stored, dataset)
        if _is_in_hounsfield_units(dataset):
            values = np.interp(values, _LUNG_WINDOW, (0, 255)).round().astype(np.uint8)
        else:
            values = dicom_pixels.apply_voi_lut(values, dataset)
        if values.dtype != np.uint8:
            values = stretch(values)
        inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
        return 255 - values if inverted else values

    if samples.dtype.kind == "f" or samples.dtype.itemsize > 2:
        return shown(samples)
    # Transforming each possible value once is several times faster than each pixel.
    values = np.arange(int(samples.min()), int(samples.max()) + 1).astype(samples.dtype)
    bits = np.dtype(f"u{samples.itemsize}")
    table = np.zeros(256**samples.itemsize, np.uint8)
    table[values.view(bits)] = shown(values[None])[0]
    return cv2.LUT(samples.view(bits), table)


def _is_in_hounsfield_units(dataset: pydicom.Dataset) -> bool:
    """A CT that was saved as an 8-bit picture has been windowed already."""
    is_ct = str(dataset.get("Modality", "")).strip().upper() == "CT"
    return is_ct and dataset.BitsAllocated > 8 and "RescaleIntercept" in dataset


def _years(age: str, born: str, studied: str) -> float | None:
    if stated := re.fullmatch(r"(\d+)\s*([DWMY]?)", age.upper()):
        return int(stated[1]) * _YEARS_PER_UNIT[stated[2]]
    with contextlib.suppress(ValueError):
        years = (date.fromisoformat(studied) - date.fromisoformat(born)).days / 365.25
        if 0 <= years < 110:  # anonymisers write birth dates such as 1900
            return years
    return None


def _header(dataset: pydicom.Dataset) -> Header:
    def text(keyword: str) -> str:
        return str(dataset.get(keyword) or "").strip()

    return Header(
        patient=text("PatientID"),
        age=_years(text("PatientAge"), text("PatientBirthDate"), text("StudyDate")),
        sex=text("PatientSex"),
        view=text("ViewPosition"),
        modality=text("Modality").upper(),
        body_part=text("BodyPartExamined").upper(),
        study_uid=text("StudyInstanceUID"),
        instance_uid=text("SOPInstanceUID"),
    )
