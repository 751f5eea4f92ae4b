"""DICOM files as devices write them: their frames and their header."""

import contextlib
import io
import zlib
from collections.abc import Iterator
from datetime import date

import numpy as np
import pydicom
from pydicom import pixels as dicom_pixels
from pydicom import uid
from pydicom.encaps import get_frame

from chest_datasets.dicom_greys import displayed
from chest_datasets.errors import NotAnImage, UnreadableImage
from chest_datasets.names import bare, is_side_view, years_of
from chest_datasets.pixels import Frame, Header, check_dimensions

MAX_INFLATED_BYTES = 2**28
_INFLATE_STEP = 2**12
_DEEP_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit)
_DOCUMENT_MODALITIES = ("SR", "PR", "KO", "DOC")
_SYNTAX_OF_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def read_dicom(data: bytes) -> Iterator[Frame]:
    dataset = parse(data)
    if "PixelData" not in dataset and "FloatPixelData" not in dataset:
        raise _without_pixels(dataset)
    count = int(dataset.get("NumberOfFrames") or 1)
    check_dimensions(dataset.Columns, dataset.Rows, count)
    header = header_of(dataset)
    for number in range(count):
        grey = displayed(_samples(dataset, number, count), dataset)
        yield Frame(grey, header, number if count > 1 else None)


def parse(data: bytes, stop_before_pixels: bool = False) -> pydicom.Dataset:
    """Old devices leave out the preamble, or the whole file header."""
    if data[128:132] != b"DICM" and data.startswith((b"DICM", b"\2\0")):
        data = bytes(128) + b"DICM" + data.removeprefix(b"DICM")
    _check_deflated_size(data)
    dataset = pydicom.dcmread(io.BytesIO(data), stop_before_pixels=stop_before_pixels, force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little = map(bool, dataset.original_encoding)
        dataset.file_meta.TransferSyntaxUID = _SYNTAX_OF_ENCODING[implicit, little]
    return dataset


def _without_pixels(dataset: pydicom.Dataset) -> UnreadableImage:
    """An image that was cut short must not be skipped as if it were a report."""
    kind = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
    is_other = kind and uid.UID(kind).keyword and "Image" not in uid.UID(kind).keyword
    is_private = (
        kind and uid.UID(kind).is_private and "Modality" in dataset and "Rows" not in dataset
    )
    if is_other or is_private or dataset.get("Modality") in _DOCUMENT_MODALITIES:
        return NotAnImage("a DICOM object with no pixels, such as a report")
    return UnreadableImage("a DICOM image with no pixels; was the file cut short?")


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
    if b"\xff\xd9" not in frame[frame.rfind(b"\xff\xda") :]:
        raise UnreadableImage("the JPEG data is truncated")
    # With its room given, a stream that claims more pixels than the header allocates nothing.
    room = np.empty((dataset.Rows, dataset.Columns), "u1" if _jpeg_bits(frame) <= 8 else "u2")
    samples = imagecodecs.jpeg8_decode(frame, out=room)
    unused = max(8 * samples.itemsize - dataset.BitsStored, 0)
    kind = f"{'i' if dataset.PixelRepresentation else 'u'}{samples.itemsize}"
    return (samples << unused).view(kind) >> unused


def _jpeg_bits(frame: bytes) -> int:
    """The stream's own depth, which may be less than ``BitsAllocated``."""
    at = 2
    while frame[at + 1] not in (0xC0, 0xC1, 0xC2, 0xC3):
        at += 1 if frame[at + 1] == 0xFF else 2 + int.from_bytes(frame[at + 2 : at + 4])
    return frame[at + 4]


def _years(age: str, born: str, studied: str) -> float | None:
    """Devices write an age of zero when nobody typed one, so then the dates decide."""
    if stated := years_of(age):
        return stated
    with contextlib.suppress(ValueError):
        days = [date.fromisoformat(text.replace(".", "")) for text in (born, studied)]
        years = (days[1] - days[0]).days / 365.25
        if 0 <= years < 110:  # anonymisers write birth dates such as 1900
            return years
    return stated


def header_of(dataset: pydicom.Dataset) -> Header:
    def text(*keywords: str) -> str:
        return next(filter(None, (str(dataset.get(key) or "").strip() for key in keywords)), "")

    taken = text("StudyDate", "AcquisitionDate", "ContentDate", "SeriesDate")
    coded = [str(code.get("CodeMeaning") or "") for code in dataset.get("ViewCodeSequence") or ()]
    described = "LATERAL" * is_side_view(text("SeriesDescription"))
    return Header(
        patient=text("PatientID"),
        age=_years(text("PatientAge"), text("PatientBirthDate"), taken),
        sex=text("PatientSex"),
        view=text("ViewPosition") or "".join(coded[:1]) or described,
        modality=text("Modality").upper(),
        body_part=text("BodyPartExamined").upper(),
        study_uid=text("StudyInstanceUID"),
        instance_uid=text("SOPInstanceUID"),
        for_processing=bare(text("PresentationIntentType")) == "forprocessing",
    )
