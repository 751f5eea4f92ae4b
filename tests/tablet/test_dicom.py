"""The page's DICOM pixels and header refusals against the Python reader's."""

import io
import zipfile

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from pydicom.encaps import encapsulate

from chest_datasets.images import read_frames
from helpers import dicom, encoded, film
from keras_pneumonia.runtime.headers import header_objection
from tablet.reading import assert_same_frames, frames_in_page

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

# The page's square is as large as these, so that every pixel is compared.
SIZE = 128
GREY = film("viral")
DEEP = GREY * np.uint16(15) + np.random.default_rng(0).integers(0, 16, GREY.shape, np.uint16)
SIGNED = DEEP.astype(np.int16) - 1500
COLOUR = np.stack([GREY, GREY // 2 + 60, 255 - GREY], axis=2)


def saved(dataset, **options):
    data = io.BytesIO()
    pydicom.dcmwrite(data, dataset, **options)
    return data.getvalue()


def opened(content):
    return pydicom.dcmread(io.BytesIO(content))


def holding(streams, syntax, pixels=DEEP, bits=12, fragments=1, **options):
    dataset = opened(dicom(pixels, bits=bits, **options))
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate(streams, fragments, has_bot=False)
    dataset["PixelData"].VR = "OB"
    return saved(dataset)


def lossless(pixels, bits, predictor=1):
    return imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=bits, predictor=predictor)


def written_as(syntax, content=None, has_file_header=True):
    dataset = opened(content or dicom(DEEP, bits=12, WindowCenter=2000, WindowWidth=3000))
    dataset.file_meta.TransferSyntaxUID = syntax
    if not syntax.is_little_endian:
        dataset.PixelData = DEEP.byteswap().tobytes()
    if not has_file_header:
        dataset.preamble, dataset.file_meta = None, pydicom.FileMetaDataset()
    encoding = {"implicit_vr": syntax.is_implicit_VR, "little_endian": syntax.is_little_endian}
    return saved(dataset, force_encoding=True, **encoding)


def table(entries, first=0, bits=16):
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries), first, bits])
    item.add_new("LUTData", "OW", entries.tobytes())
    return [item]


def with_tag(content, keyword, vr, value):
    dataset = opened(content)
    dataset.add_new(keyword, vr, value)
    return saved(dataset)


def with_patch(pixels, value, side=20):
    patched = pixels.copy()
    patched[:side, :side] = value
    return patched


CURVE = np.sqrt(np.linspace(0, 1, 4096))
FILES = {
    "8 bits": dicom(GREY),
    "12 bits": dicom(DEEP, bits=12),
    "signed": dicom(SIGNED, bits=13),
    "junk in unused bits": dicom(DEEP | 0x8000, BitsStored=12, HighBit=11),
    "two frames": dicom(np.stack([DEEP, DEEP.T])),
    "colour": dicom(COLOUR, "RGB"),
    "colour in planes": dicom(
        COLOUR, "RGB", PlanarConfiguration=1, PixelData=COLOUR.transpose(2, 0, 1).tobytes()
    ),
    "32 bits": dicom(DEEP, BitsAllocated=32, PixelData=DEEP.astype("u4").tobytes()),
    "implicit": written_as(uid.ImplicitVRLittleEndian),
    "big-endian": written_as(uid.ExplicitVRBigEndian),
    "deflated": written_as(uid.DeflatedExplicitVRLittleEndian),
    "no preamble": dicom(DEEP)[128:],
    "no preamble or prefix": dicom(DEEP)[132:],
    "no file header, implicit": written_as(uid.ImplicitVRLittleEndian, has_file_header=False),
    "no file header, explicit": written_as(uid.ExplicitVRLittleEndian, has_file_header=False),
    "RLE": dicom(DEEP, bits=12, syntax=uid.RLELossless),
    "RLE, colour": dicom(COLOUR, "RGB", syntax=uid.RLELossless),
    "baseline JPEG": holding([encoded(GREY, "JPEG")], uid.JPEGBaseline8Bit, GREY, 8),
    "lossless JPEG": holding([lossless(DEEP, 12)], uid.JPEGLosslessSV1, fragments=3),
    "lossless JPEG, 16 bits": holding([lossless(DEEP * 16, 16, 6)], uid.JPEGLossless, bits=16),
    "lossless JPEG, signed": holding(
        [lossless(SIGNED.view(np.uint16), 16)], uid.JPEGLosslessSV1, SIGNED, 16
    ),
    "lossless JPEG, 8 bits in 16": holding([lossless(GREY, 8)], uid.JPEGLosslessSV1),
    "lossless JPEG, padded": holding([lossless(DEEP, 12) + bytes(64)], uid.JPEGLosslessSV1),
    "lossless JPEG, frames in fragments": holding(
        [lossless(DEEP, 12), lossless(DEEP // 2, 12)],
        uid.JPEGLosslessSV1,
        np.stack([DEEP, DEEP]),
        fragments=2,
    ),
    "JPEG-LS": dicom(DEEP, bits=12, syntax=uid.JPEGLSLossless),
    "JPEG-LS, signed": dicom(SIGNED, syntax=uid.JPEGLSLossless),
    "JPEG 2000": dicom(DEEP, bits=12, syntax=uid.JPEG2000Lossless),
    "JPEG 2000, 8 bits": dicom(GREY, syntax=uid.JPEG2000Lossless),
    "JPEG 2000, signed": dicom(SIGNED, bits=13, syntax=uid.JPEG2000Lossless),
    "JPEG 2000, frames": dicom(np.stack([DEEP, DEEP.T]), syntax=uid.JPEG2000Lossless),
    "high-throughput JPEG 2000": holding(
        [imagecodecs.htj2k_encode(DEEP, reversible=True)], uid.HTJ2KLossless, bits=16
    ),
    "MONOCHROME1": dicom(DEEP, "MONOCHROME1"),
    "INVERSE": dicom(DEEP, PresentationLUTShape="INVERSE"),
    "MONOCHROME1 and INVERSE": dicom(DEEP, "MONOCHROME1", PresentationLUTShape="INVERSE"),
    "padding": dicom(with_patch(DEEP, 5000), "MONOCHROME1"),
    "hot pixels": dicom(with_patch(DEEP, 60_000, 2)),
    "dead pixels": dicom(with_patch(DEEP + 30_000, 0, 2)),
    "empty tags": dicom(DEEP, RescaleSlope="", RescaleIntercept="", VOILUTFunction=""),
    "CT": dicom(DEEP, Modality="CT", RescaleSlope=1, RescaleIntercept=-2024),
    "8-bit VOI table": dicom(DEEP, VOILUTSequence=table((255 * CURVE).astype("u2"), bits=8)),
    "packed VOI table": dicom(DEEP, VOILUTSequence=table((255 * CURVE).astype("u1"), bits=8)),
    "signed VOI table": dicom(SIGNED, VOILUTSequence=table((9000 * CURVE).astype("u2"), -1200)),
    "modality table": dicom(
        DEEP,
        ModalityLUTSequence=table((9000 * CURVE).astype("u2"), 100),
        WindowCenter=[5000, 1],
        WindowWidth=[6000, 2],
    ),
}
FILES |= {
    "padding": with_tag(FILES["padding"], "PixelPaddingValue", "US", 5000),
    "signed padding": with_tag(dicom(with_patch(SIGNED, -3000)), "PixelPaddingValue", "US", 62536),
    "implicit VOI table": written_as(uid.ImplicitVRLittleEndian, FILES["8-bit VOI table"]),
    "decimal comma": dicom(DEEP, WindowCenter="900.5", WindowWidth=999).replace(b"0.5", b"0,5"),
}
FILES["range of padding"] = with_tag(FILES["padding"], "PixelPaddingRangeLimit", "US", 3000)
ROUNDED_OTHERWISE = {
    "YBR": dicom(np.dstack([GREY, *np.full((2, SIZE, SIZE), 128, "u1")]), "YBR_FULL"),
    "JPEG 2000, colour": dicom(COLOUR, "RGB", syntax=uid.JPEG2000Lossless),
    "JPEG-LS, colour": dicom(COLOUR, "RGB", syntax=uid.JPEGLSLossless),
    "12-bit JPEG": holding(
        [imagecodecs.jpeg8_encode(DEEP, 95, bitspersample=12)], uid.JPEGExtended12Bit
    ),
    "lossy JPEG 2000": holding(
        [imagecodecs.jpeg2k_encode(DEEP, 60, codecformat="j2k", bitspersample=12)], uid.JPEG2000
    ),
    "colour JPEG": holding(
        [encoded(GREY, "JPEG", mode="RGB")],
        uid.JPEGBaseline8Bit,
        COLOUR,
        8,
        photometric="RGB",
        PhotometricInterpretation="YBR_FULL_422",
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_exactly_the_readers_pixels(modules, name):
    assert_same_frames(modules, FILES[name], SIZE)


@pytest.mark.parametrize("name", ROUNDED_OTHERWISE)
def test_other_lossy_files_are_within_one_grey_level(modules, name):
    assert_same_frames(modules, ROUNDED_OTHERWISE[name], SIZE, within=1)


@given(
    st.sampled_from([GREY, DEEP, SIGNED]),
    st.fixed_dictionaries(
        {"WindowCenter": st.integers(-4000, 4000), "WindowWidth": st.integers(0, 5000)},
        optional={
            "RescaleSlope": st.sampled_from([1, -1, 0, 0.25, 2.5]),
            "RescaleIntercept": st.integers(-2000, 2000),
            "VOILUTFunction": st.sampled_from(["LINEAR", "LINEAR_EXACT", "SIGMOID"]),
        },
    ),
)
def test_any_rescale_and_window_gives_the_readers_pixels(modules, pixels, tags):
    assert_same_frames(modules, dicom(pixels, **tags), SIZE)


def test_real_files_give_the_readers_pixels(modules, real_data):
    with zipfile.ZipFile(real_data / "dicom.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".dcm"))
        for name in {names[0], next(name for name in names if "RG1" in name)}:
            assert_same_frames(modules, archive.read(name), SIZE, within="RG1" in name)


@pytest.mark.parametrize(
    "name", ["12 bits", "deflated", "RLE", "baseline JPEG", "lossless JPEG", "JPEG-LS", "JPEG 2000"]
)
def test_a_file_that_is_cut_short_is_never_answered(modules, name):
    content = FILES[name]
    cuts = [content[: len(content) * 3 // 4]]
    if name.count("JPEG"):  # and a whole file around half a stream
        dataset = opened(content)
        stream = next(pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=1))
        dataset.PixelData = encapsulate([stream[: len(stream) // 2]])
        cuts.append(saved(dataset))
    for cut in cuts:
        assert "cut short" in frames_in_page(modules, cut, SIZE)
    assert_same_frames(modules, content, SIZE)


def test_other_files_are_refused_with_their_cause(modules):
    report = opened(dicom(GREY))
    del report.PixelData
    for content, cause in [
        (saved(report), "has no picture"),
        (dicom(GREY, Rows=20_000, Columns=20_000), "over the limit"),
        (dicom(GREY, "PALETTE COLOR"), "this kind of DICOM pixels"),
        (holding([b"video"], uid.MPEG2MPML), "cannot read the DICOM compression"),
        (holding([lossless(DEEP[:64], 12)], uid.JPEGLosslessSV1), "damaged"),
    ]:
        assert cause in frames_in_page(modules, content, SIZE)


def coded(meaning):
    item = pydicom.Dataset()
    item.CodeMeaning = meaning
    return [item]


AGES = ["005Y", "006Y", "071M", "072M", "003W", "45", "4 yrs", "5,5", "90+", "000Y", "adult", ""]
HEADERS = [
    *({"PatientAge": age} for age in AGES),
    {"PatientAge": "000Y", "PatientBirthDate": "19800229", "StudyDate": "20200101"},
    {"PatientBirthDate": "2018.01.31", "ContentDate": "20200101"},
    {"PatientBirthDate": "19000101", "StudyDate": "20200101"},
    {"PatientBirthDate": "19800230", "StudyDate": "20200101"},
    *({"Modality": modality} for modality in ["CR", "ct", "X-RAY", "UNKNOWN", "US"]),
    *({"BodyPartExamined": part} for part in ["CXR", "Tórax", "HAND", "THORACIC SPINE", "N/A"]),
    {"BodyPartExamined": "CHEST SUPINE"},
    *({"ViewPosition": view} for view in ["PA", "LL", "LAT", "AP_DECUB", "PA AND LAT", "RAO"]),
    {"ViewCodeSequence": coded("left lateral")},
    *({"SeriesDescription": text} for text in ["Chest lat", "Chest PA", "Thorax latéral"]),
    {"SeriesDescription": "胸部 LAT", "SpecificCharacterSet": "ISO_IR 192"},
    *({"PresentationIntentType": intent} for intent in ["FOR PROCESSING", "FOR PRESENTATION"]),
]
LIMITS = [
    {"max_age": 5, "modalities": ["CR", "DX"], "body_parts": ["CHEST", "THORA"]},
    {"max_age": None, "min_age": 1, "modalities": [], "body_parts": [], "frontal": True},
    {"max_age": 17, "min_age": 5.5, "modalities": ["CT"], "body_parts": ["HAND"], "frontal": False},
]
OBJECTIONS = """async ([header, limits]) => {
  const { headerObjection } = await import("./answering/headers.js");
  const stated = Object.fromEntries(Object.entries(header).filter(([, value]) => value !== null));
  return limits.map((one) => headerObjection(stated, one, rules));
}"""


def test_headers_are_read_and_refused_as_predict_does(modules):
    objections = set()
    for tags in HEADERS:
        content = dicom(GREY[:2, :2], **tags)
        (frame,), header = frames_in_page(modules, content, 2), next(read_frames(content)).header
        assert frame["header"] == {name: getattr(header, name) for name in frame["header"]}, tags
        expected = [header_objection(header, limits) for limits in LIMITS]
        assert modules.evaluate(OBJECTIONS, [frame["header"], LIMITS]) == expected, tags
        objections.update(expected)
    assert len(objections) > 15
