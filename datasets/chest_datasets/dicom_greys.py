"""A DICOM frame's stored samples to the picture that a viewer would show, with bone white."""

import contextlib

import cv2
import numpy as np
from pydicom import Dataset
from pydicom import pixels as dicom_pixels
from pydicom.multival import MultiValue

from chest_datasets.pixels import histogram, range_without_strays, scale, to_8_bits

LUNG_WINDOW = (-1350, 150)
"""Centre -600 and width 1,500. A CT file's own window is often for soft tissue."""


def displayed(samples: np.ndarray, dataset: Dataset) -> np.ndarray:
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        samples = dicom_pixels.apply_color_lut(samples, dataset)
    if samples.ndim == 3:
        return cv2.cvtColor(to_8_bits(samples), cv2.COLOR_RGB2GRAY)
    # Transforming each value once is several times faster than each pixel.
    stored, counts = histogram(samples)
    greys = np.zeros(len(stored), np.uint8)
    if (is_film := ~_is_padding(stored, dataset)).any():
        greys[is_film] = _greys(stored[is_film], counts[is_film], dataset)
    if samples.dtype.kind == "f" or samples.itemsize > 2:
        return greys[np.searchsorted(stored, samples)]
    bits = np.dtype(f"u{samples.itemsize}")
    table = np.zeros(256**samples.itemsize, np.uint8)
    table[stored.view(bits)] = greys
    return cv2.LUT(samples.view(bits), table)


def _greys(stored: np.ndarray, counts: np.ndarray, dataset: Dataset) -> np.ndarray:
    values = _rescaled(stored, dataset)
    if _is_in_hounsfield_units(dataset):
        values = np.interp(values, LUNG_WINDOW, (0, 255)).round().astype(np.uint8)
    elif (looked_up := _looked_up(values, dataset, "VOILUTSequence")) is not None:
        values = looked_up
    else:
        values = _windowed(values, dataset)
    if values.dtype != np.uint8:
        values = scale(values[None], *range_without_strays(values, counts))[0]
    is_inverse = _code(dataset, "PresentationLUTShape") == "INVERSE"
    return (
        255 - values if is_inverse or dataset.PhotometricInterpretation == "MONOCHROME1" else values
    )


def _code(dataset: Dataset, keyword: str) -> str:
    return str(dataset.get(keyword) or "").strip().upper()


def _number(dataset: Dataset, keyword: str) -> float | None:
    """A tag's first value. Devices leave tags empty, or write a decimal comma."""
    with contextlib.suppress(TypeError, ValueError, IndexError):
        value = dataset.get(keyword)
        first = value[0] if isinstance(value, MultiValue) else value
        if np.isfinite(number := float(str(first).replace(",", "."))):
            return number
    return None


def _is_padding(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Padding fills the frame around the film. It is shown black, and is not in its range."""
    prefix = "Float" * (stored.dtype.kind == "f")
    value, limit = (_number(dataset, f"{prefix}PixelPadding{x}") for x in ("Value", "RangeLimit"))
    if value is None:
        return np.zeros(len(stored), bool)
    ends = np.array([value, value if limit is None else limit])
    if stored.dtype.kind != "f" and stored.itemsize == 2:  # written with either sign
        ends = ends.astype(np.int64).astype(stored.dtype)
    return (ends.min() <= stored) & (stored <= ends.max())


def _rescaled(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    if (looked_up := _looked_up(stored, dataset, "ModalityLUTSequence")) is not None:
        return looked_up
    slope, intercept = _number(dataset, "RescaleSlope"), _number(dataset, "RescaleIntercept")
    if None in (slope, intercept) and (slope or 1) == 1 and not intercept:
        return stored
    return stored.astype(float) * (slope or 1) + (intercept or 0)


def _looked_up(values: np.ndarray, dataset: Dataset, keyword: str) -> np.ndarray | None:
    """pydicom holds its indices in the table's own type, where 12 bits wrap at 256."""
    item = next(iter(dataset.get(keyword) or ()), None)
    if item is None or not item.get("LUTData") or not item.get("LUTDescriptor"):
        return None
    count, first, bits = item.LUTDescriptor
    count = count % 2**16 or 2**16
    if isinstance(item.LUTData, bytes):
        table = np.frombuffer(item.LUTData, "<u2" if dataset.original_encoding[1] else ">u2")
    else:
        table = np.array(item.LUTData, np.uint16, ndmin=1)
    if bits == 8 and len(table) < count:  # packed, a byte an entry
        table = table.astype("<u2").view(np.uint8)
    elif bits == 8 and table.max() < 256:
        table = table.astype(np.uint8)
    if first >= 2**15 and dataset.PixelRepresentation:
        first -= 2**16
    return table[(values.astype(float) - first).clip(0, count - 1).astype(int)]


def _windowed(values: np.ndarray, dataset: Dataset) -> np.ndarray:
    """The first window, as PS3.3 C.11.2.1 defines it. One that shows nothing is passed over."""
    centre, width = _number(dataset, "WindowCenter"), _number(dataset, "WindowWidth")
    function = _code(dataset, "VOILUTFunction")
    if function not in ("SIGMOID", "LINEAR_EXACT") and centre is not None and width is not None:
        centre, width = centre - 0.5, width - 1
    if centre is None or width is None or width <= 0:
        return values
    shares = (values.astype(float) - centre) / width
    shown = (np.tanh(2 * shares) + 1) / 2 if function == "SIGMOID" else (shares + 0.5).clip(0, 1)
    if shown.min() == shown.max():
        return values
    return _in_output_range(shown, dataset)


def _in_output_range(shown: np.ndarray, dataset: Dataset) -> np.ndarray:
    """The stretch undoes this, but rounding depends on it, and stored splits on the rounding."""
    bits = int(dataset.get("BitsStored") or 16)
    low = -(2 ** (bits - 1)) if dataset.get("PixelRepresentation") else 0
    ends = np.sort(_rescaled(np.array([low, low + 2**bits - 1], float), dataset)).astype(float)
    return shown * (ends[1] - ends[0] or 1) + ends[0]


def _is_in_hounsfield_units(dataset: Dataset) -> bool:
    """A CT that was saved as an 8-bit picture has been windowed already."""
    is_rescaled = _number(dataset, "RescaleIntercept") is not None
    return _code(dataset, "Modality") == "CT" and dataset.BitsAllocated > 8 and is_rescaled
