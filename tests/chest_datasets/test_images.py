import io
import os
import resource
import struct
import zipfile
import zlib

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from chest_datasets.errors import NotAnImage, UnreadableImage
from chest_datasets.examples import read_examples
from chest_datasets.images import read_frames
from chest_datasets.pixels import area_weights, resize
from chest_datasets.sources import open_source
from helpers import command, dicom, encoded, film, json_lines, write
from keras_pneumonia.predict import predict

PICTURE = cv2.normalize(film("bacterial")[:, 10:110], None, 0, 255, cv2.NORM_MINMAX)
BITS_12 = np.round(PICTURE / 255 * 4095).astype(np.uint16)
BITS_16 = PICTURE.astype(np.uint16) * 257


def with_reversed_palette():
    image = Image.fromarray(255 - PICTURE)
    image.putpalette(np.arange(256, dtype=np.uint8)[::-1].repeat(3).tobytes())
    return image


def turned_with_exif(format):
    exif = Image.Exif()
    exif[0x0112] = 6  # show it turned clockwise
    return encoded(np.rot90(PICTURE), format, exif=exif, quality=98 if format == "JPEG" else 0)


def rewritten(pixels, syntax, bits=None, frame=None):
    dataset, data = pydicom.dcmread(io.BytesIO(dicom(pixels, bits=bits))), io.BytesIO()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate([frame]) if frame else dataset.PixelData
    dataset.save_as(data)
    return data.getvalue()


def deflated(pixels):
    return rewritten(pixels, uid.DeflatedExplicitVRLittleEndian)


def jpeg_dicom(pixels, syntax, bits, keep=None):
    stored = pixels.view(f"u{pixels.itemsize}") & (2**bits - 1)
    options = {"lossless": True} if "Lossless" in syntax.name else {"level": 99}
    frame = imagecodecs.jpeg8_encode(stored, bitspersample=bits, **options)
    return rewritten(pixels, syntax, bits, bytes(frame)[:keep])


def lossless(pixels):
    return bytes(imagecodecs.jpeg8_encode(pixels, lossless=True))


def with_table(keyword, entry_type):
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "US", [4096, 100, 8])
    item.add_new("LUTData", "OW", np.linspace(0, 255, 4096).round().astype(entry_type).tobytes())
    return dicom(BITS_12 + 100, **{keyword: [item]})


def without_file_header(data):
    return data[144 + int.from_bytes(data[140:144], "little") :]


SAME_PICTURE = {
    "png": lambda: encoded(PICTURE),
    "png 16": lambda: encoded(BITS_16),
    "png 12 in 16": lambda: encoded(BITS_12),
    "png rgb 12 in 16": lambda: cv2.imencode(".png", np.dstack([BITS_12] * 3))[1].tobytes(),
    "png rgb": lambda: encoded(PICTURE, mode="RGB"),
    "png rgba": lambda: encoded(PICTURE, mode="RGBA"),
    "png palette": lambda: encoded(with_reversed_palette()),
    "png exif": lambda: turned_with_exif("PNG"),
    "tiff": lambda: encoded(PICTURE, "TIFF", compression="tiff_lzw"),
    "tiff 12 in 16": lambda: encoded(BITS_12, "TIFF"),
    "tiff rgb 12 in 16": lambda: cv2.imencode(".tif", np.dstack([BITS_12] * 3))[1].tobytes(),
    "tiff white is zero": lambda: encoded(65535 - BITS_16, "TIFF", tiffinfo={262: 0}),
    "tiff float": lambda: encoded(PICTURE.astype(np.float32) / 255, "TIFF"),
    "jpeg progressive": lambda: encoded(PICTURE, "JPEG", quality=98, progressive=True),
    "jpeg rgb": lambda: encoded(PICTURE, "JPEG", "RGB", quality=98),
    "jpeg cmyk": lambda: encoded(PICTURE, "JPEG", "CMYK", quality=98),
    "jpeg exif": lambda: turned_with_exif("JPEG"),
    "bmp": lambda: encoded(PICTURE, "BMP"),
    "webp": lambda: encoded(PICTURE, "WEBP", lossless=True),
    "dicom": lambda: dicom(PICTURE),
    "dicom rgb": lambda: dicom(np.dstack([PICTURE] * 3), "RGB"),
    "dicom monochrome1": lambda: dicom(4095 - BITS_12, "MONOCHROME1", 12),
    "dicom monochrome1 inverse": lambda: dicom(
        255 - PICTURE, "MONOCHROME1", PresentationLUTShape="INVERSE"
    ),
    "dicom signed": lambda: dicom((BITS_16.astype(int) - 32768).astype(np.int16)),
    "dicom rescaled": lambda: dicom(4095 - BITS_12, RescaleSlope=-2, RescaleIntercept=9000),
    "dicom windowed": lambda: dicom(
        np.where(PICTURE == 255, 9000, BITS_12 + 1000), WindowCenter=3048, WindowWidth=4096
    ),
    "dicom blank window": lambda: dicom(BITS_12, WindowCenter="", WindowWidth=""),
    "dicom inverse": lambda: dicom(4095 - BITS_12, PresentationLUTShape="INVERSE"),
    "dicom negative slope and window": lambda: dicom(
        4095 - BITS_12, RescaleSlope=-1, RescaleIntercept=4095, WindowCenter=2048, WindowWidth=4096
    ),
    "dicom empty tags": lambda: dicom(
        BITS_12,
        RescaleSlope="",
        RescaleIntercept="",
        VOILUTFunction="",
        WindowCenter=2048,
        WindowWidth=4096,
    ),
    "dicom zero window": lambda: dicom(BITS_12, WindowCenter=0, WindowWidth=0),
    "dicom zero slope": lambda: dicom(BITS_12, RescaleSlope=0, RescaleIntercept=0),
    "dicom 8-bit table": lambda: with_table("VOILUTSequence", "<u2"),
    "dicom packed table": lambda: with_table("VOILUTSequence", "u1"),
    "dicom packed modality table": lambda: with_table("ModalityLUTSequence", "u1"),
    "dicom without preamble": lambda: dicom(BITS_12)[132:],
    "dicom deflated without preamble": lambda: deflated(BITS_12)[128:],
    "dicom without file header": lambda: without_file_header(dicom(BITS_12)),
    "dicom 8-bit jpeg in 16": lambda: rewritten(
        PICTURE.astype(np.uint16), uid.JPEGLosslessSV1, 8, lossless(PICTURE)
    ),
    "dicom padded jpeg": lambda: rewritten(
        PICTURE, uid.JPEGLosslessSV1, 8, lossless(PICTURE) + bytes(64)
    ),
    "dicom rle": lambda: dicom(BITS_16, syntax=uid.RLELossless),
    "dicom jpeg-ls": lambda: dicom(BITS_12, bits=12, syntax=uid.JPEGLSLossless),
    "dicom jpeg 2000": lambda: dicom(BITS_12, bits=12, syntax=uid.JPEG2000Lossless),
    "dicom deflated": lambda: deflated(BITS_16),
    "dicom lossless jpeg": lambda: jpeg_dicom(BITS_12, uid.JPEGLosslessSV1, 12),
    "dicom lossless jpeg signed": lambda: jpeg_dicom(
        BITS_12.view(np.int16) - 2048, uid.JPEGLossless, 12
    ),
    "dicom lossless jpeg 16": lambda: jpeg_dicom(BITS_16, uid.JPEGLosslessSV1, 16),
    "jpeg in dicom": lambda: jpeg_dicom(PICTURE, uid.JPEGBaseline8Bit, 8),
    "jpeg 12 in dicom": lambda: jpeg_dicom(BITS_12, uid.JPEGExtended12Bit, 12),
}


@pytest.mark.parametrize("form", SAME_PICTURE)
def test_every_form_gives_the_same_picture(form):
    (frame,) = read_frames(SAME_PICTURE[form]())
    assert frame.pixels.dtype == np.uint8
    assert frame.number is None
    np.testing.assert_allclose(frame.pixels, PICTURE, atol=4 if form.startswith("jpeg") else 1)


def test_every_form_under_any_name_gives_the_same_answer(tmp_path, demo_model):
    names = ["X RAY.JPEG", "胸部", "1.2.840.1", "é.png"]
    for i, make in enumerate(SAME_PICTURE.values()):
        write(tmp_path / f"case {i:02}" / names[i % 4], make())
    for junk in (".DS_Store", "__MACOSX/a.png", "Thumbs.db", "DICOMDIR"):
        write(tmp_path / junk, b"junk")
    answers = list(predict(tmp_path, demo_model))
    assert [answer.label for answer in answers] == ["bacterial"] * len(SAME_PICTURE)
    assert np.ptp([answer.score for answer in answers]) < 0.02


@pytest.mark.parametrize(
    ("make", "strays"),
    [
        (dicom, [65535]),
        (dicom, [65535, 30000]),
        (lambda pixels: dicom(65535 - pixels, "MONOCHROME1"), [65535]),
        (encoded, [65535]),
        (lambda pixels: encoded(pixels.astype(np.float32), "TIFF"), [65535]),
    ],
)
def test_hot_and_dead_pixels_leave_the_rest_as_it_is(make, strays):
    pixels = BITS_12.copy()
    pixels[60, : len(strays)] = strays
    np.testing.assert_allclose(
        next(read_frames(make(pixels))).pixels[:, 2:], PICTURE[:, 2:], atol=1
    )


@pytest.mark.parametrize(
    ("photometric", "kind", "padding", "tags"),
    [
        ("MONOCHROME2", "u2", 0, [0]),
        ("MONOCHROME2", "u2", 65535, [65535]),
        ("MONOCHROME1", "u2", 0, [0]),
        ("MONOCHROME2", "u2", 30, [50, 0]),
        ("MONOCHROME2", "i2", -2000, [63536]),
    ],
)
def test_padding_is_black_and_outside_the_stretch(photometric, kind, padding, tags):
    stored = 5000 + (4095 - BITS_12 if photometric == "MONOCHROME1" else BITS_12)
    pixels = np.pad(stored.astype(kind), 9, constant_values=padding)
    dataset, data = pydicom.dcmread(io.BytesIO(dicom(pixels, photometric))), io.BytesIO()
    for keyword, value in zip(("PixelPaddingValue", "PixelPaddingRangeLimit"), tags, strict=False):
        dataset.add_new(keyword, "US", value)
    dataset.save_as(data)
    np.testing.assert_allclose(
        next(read_frames(data.getvalue())).pixels, np.pad(PICTURE, 9), atol=1
    )


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_windows_match_pydicom(function):
    data = dicom(BITS_12, WindowCenter=[1500, 9], WindowWidth=[2000, 9], VOILUTFunction=function)
    theirs = pydicom.pixels.apply_voi_lut(BITS_12, pydicom.dcmread(io.BytesIO(data)))
    expected = (theirs - theirs.min()) / np.ptp(theirs) * 255
    np.testing.assert_allclose(next(read_frames(data)).pixels, expected, atol=0.51)


def test_reports_are_skipped_but_an_image_cut_short_is_not(tmp_path):
    write(tmp_path / "normal" / "a.dcm", dicom(PICTURE))
    write(tmp_path / "normal" / "cut.dcm", dicom_without_pixels())
    write(tmp_path / "normal" / "raw.dcm", dicom(PICTURE, PresentationIntentType="FOR PROCESSING"))
    for i, kind in enumerate(
        [uid.BasicTextSRStorage, uid.GrayscaleSoftcopyPresentationStateStorage]
    ):
        report = write(tmp_path / "normal" / f"{i}.dcm", dicom_without_pixels(SOPClassUID=kind))
        with pytest.raises(NotAnImage):
            next(read_frames(report.read_bytes()))
    catalog = open_source(tmp_path)
    examples, _, unreadable = read_examples(catalog, catalog.cases, 8)
    assert len(examples) == 1 and list(unreadable) == ["normal/cut.dcm", "normal/raw.dcm"]
    assert catalog.left_out == {"are DICOM objects without pixels": 2}


def test_a_ct_gets_the_lung_window_whatever_its_own():
    units = np.array([[-2000, -1350, -975, -225, 150, 900]])
    tags = {"Modality": "CT", "RescaleIntercept": -2048, "RescaleSlope": 1}
    data = dicom((units + 2048).astype(np.uint16), WindowCenter=40, WindowWidth=400, **tags)
    assert next(read_frames(data)).pixels.tolist() == [[0, 0, 64, 191, 255, 255]]


def test_files_past_the_limits_are_refused_under_a_memory_cap(tmp_path):
    write(tmp_path / "a.png", png_claiming(60_000, 60_000))
    write(tmp_path / "b.dcm", dicom(PICTURE, Rows=8000, Columns=8000, NumberOfFrames=9000))
    with open(tmp_path / "c.tif", "wb") as sparse:
        sparse.truncate(2**31)
    small, packer = deflated(PICTURE), zlib.compressobj(wbits=-15)
    zeros = packer.compress(bytes(2**24)) + packer.flush(zlib.Z_FULL_FLUSH)
    write(tmp_path / "d.dcm", small[: 144 + int.from_bytes(small[140:144], "little")] + zeros * 200)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))

    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = command("predict", tmp_path, "--json", preexec_fn=cap, env=one_thread)
    assert ["over the limit" in line["reason"] for line in json_lines(done.stdout)] == [True] * 4


def test_a_large_jpeg_decoded_for_a_size_gives_nearly_the_same_square():
    data = encoded(cv2.resize(PICTURE, (1301, 1003)), "JPEG")
    full, reduced = (next(read_frames(data, size)).pixels for size in (None, 64))
    assert (full.shape, reduced.shape) == ((1003, 1301), (251, 326))
    assert np.abs(resize(full, 64).astype(int) - resize(reduced, 64)).mean() < 1


def test_each_frame_is_read():
    pages = [PICTURE, PICTURE[::-1].copy()]
    tiff = encoded(pages[0], "TIFF", save_all=True, append_images=[Image.fromarray(pages[1])])
    for data in (tiff, dicom(np.stack(pages))):
        frames = list(read_frames(data))
        assert [frame.number for frame in frames] == [0, 1]
        np.testing.assert_array_equal([frame.pixels for frame in frames], pages)


@pytest.mark.parametrize(("text", "years"), [("018M", 1.5), ("057Y", 57), ("", None)])
def test_dicom_age_is_in_years(text, years):
    assert next(read_frames(dicom(PICTURE, PatientAge=text))).header.age == years


@pytest.mark.parametrize(("born", "years"), [("20000101", 20), ("19000101", None), ("", None)])
def test_dicom_age_from_dates(born, years):
    data = dicom(PICTURE, PatientBirthDate=born, StudyDate="20200101")
    assert next(read_frames(data)).header.age == years


def png_claiming(width, height):
    data = encoded(PICTURE)
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def dicom_without_pixels(**tags):
    dataset, data = pydicom.dcmread(io.BytesIO(dicom(PICTURE, **tags))), io.BytesIO()
    del dataset.PixelData
    dataset.save_as(data)
    return data.getvalue()


BAD = {
    "is empty": lambda: b"",
    "not a JPEG": lambda: b"just some text",
    "truncated": lambda: encoded(PICTURE, "JPEG")[:900],
    "JPEG data is truncated": lambda: jpeg_dicom(BITS_12, uid.JPEGLosslessSV1, 12, keep=3000),
    "file is truncated": lambda: encoded(PICTURE)[:3000],
    "no pixels": dicom_without_pixels,
    "cannot be decoded": lambda: dicom(PICTURE)[:-500],
    "9000 x 9000 is over the limit": lambda: png_claiming(9000, 9000),
    "over the limit of 80,000,000": lambda: png_claiming(90_000, 90_000),
    "60000 x 60000 is over": lambda: dicom(PICTURE, Rows=60_000, Columns=60_000),
    "not finite": lambda: encoded(np.full((9, 9), np.nan, np.float32), "TIFF"),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_files_name_their_cause(cause):
    with pytest.raises(UnreadableImage, match=cause):
        list(read_frames(BAD[cause]()))


@pytest.mark.filterwarnings("ignore")
@given(
    st.sampled_from(
        [
            "png",
            "tiff",
            "jpeg rgb",
            "dicom",
            "dicom lossless jpeg",
            "dicom deflated",
            "dicom packed table",
            "dicom without file header",
        ]
    ),
    st.integers(0, 600),
    st.binary(),
)
def test_damaged_bytes_give_a_picture_or_a_clear_error(form, at, damage):
    data = SAME_PICTURE[form]()
    try:
        frames = list(read_frames(data[:at] + damage + data[at + len(damage) :]))
    except UnreadableImage as error:
        assert "\n" not in str(error)
    else:
        assert all(frame.pixels.ndim == 2 and frame.pixels.dtype == np.uint8 for frame in frames)


def test_resize_averages_areas():
    line = np.array([[0, 90, 180]] * 3, np.uint8)
    assert resize(line, 2).tolist() == [[30, 150]] * 2


@given(st.integers(5, 200), st.integers(5, 200))
def test_resize_is_the_same_rule_at_any_shape(height, width):
    pixels = np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)
    exact = area_weights(height, 48) @ pixels @ area_weights(width, 48).T
    np.testing.assert_allclose(resize(pixels, 48), exact, atol=1.6)


def test_originals_match_the_published_small_copies(real_data):
    small = zipfile.ZipFile(real_data / "kermany_224.zip")
    originals = zipfile.ZipFile(real_data / "kermany_originals.zip")
    for name in originals.namelist()[::8]:
        ours = resize(next(read_frames(originals.read(name))).pixels, 224)
        theirs = np.asarray(Image.open(small.open(f"chest_xray/train/{name}")).convert("L"), float)
        assert np.abs(ours - theirs).mean() < 3


def test_real_dicoms_show_the_spine_brighter_than_the_lungs(real_data):
    archive = zipfile.ZipFile(real_data / "dicom.zip")
    assert len(archive.namelist()) == 9
    for name in archive.namelist():
        small = resize(next(read_frames(archive.read(name))).pixels, 20)
        assert small[7:14, 9:11].mean() > small[6:10, 5:7].mean(), name
