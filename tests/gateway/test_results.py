"""The report and the picture, read back by highdicom, DCMTK and dciodvfy."""

import io
import shutil
import subprocess

import highdicom
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import STORED, film
from hospital import CLASSIFIER, PATIENT, SC, SR, as_bytes, items, x_ray
from keras_pneumonia.gateway.capture import captioned
from keras_pneumonia.gateway.results import result_files
from keras_pneumonia.runtime.prediction import Answer
from keras_pneumonia.runtime.predictor import Predictor

MODELS = {
    "classifier": CLASSIFIER,
    "multilabel": STORED / "multilabel",
    "detector": STORED / "detector",
}
RED = np.full((50, 100, 3), (0, 0, 255), np.uint8)


def header(dataset):
    return pydicom.dcmread(io.BytesIO(as_bytes(dataset)), stop_before_pixels=True)


def answered(dataset, model=CLASSIFIER):
    answers = Predictor(model, pictures=True).answer_bytes(as_bytes(dataset), "")
    return answers, result_files(header(dataset), answers)


def made_up(label="viral", dataset=None, **fields):
    fields = {"probabilities": {label: 0.75}, "score": 0.75, "picture": RED} | fields
    answer = Answer("", fields.pop("model", "m/1@0"), "ok", label=label, **fields)
    return result_files(header(dataset or x_ray()), [answer])


def read(files):
    return [pydicom.dcmread(io.BytesIO(file)) for file in files]


def codes(report, meaning):
    return [item.ConceptCodeSequence[0].CodeMeaning for item in items(report, meaning)]


def groups(file):
    return highdicom.sr.srread(io.BytesIO(file)).content


CASES = {
    **{name: lambda model=model: answered(x_ray(), model)[1] for name, model in MODELS.items()},
    "refusal": lambda: answered(x_ray(1, 0 * film()))[1],
    "error": lambda: result_files(header(x_ray()), [Answer("", "m/1@0", "error", reason="cut")]),
    "frames": lambda: answered(x_ray(1, np.stack([film(), 0 * film(), film("viral")])))[1],
    "odd class": lambda: made_up("Lungenentzündung\\肺炎 " * 5),
}


@pytest.mark.skipif(
    not (shutil.which("dciodvfy") and shutil.which("dsrdump")), reason="needs dicom3tools and DCMTK"
)
@pytest.mark.parametrize("case", CASES)
def test_independent_checkers_find_no_error(case, tmp_path):
    for number, data in enumerate(CASES[case]()):
        (path := tmp_path / f"{number}.dcm").write_bytes(data)
        said = subprocess.run(["dciodvfy", path], capture_output=True).stderr.decode("latin-1")
        assert ("SCImage" if number else "ComprehensiveSR") in said.splitlines()
        assert [line for line in said.splitlines() if "Error" in line] == []
    done = subprocess.run(["dsrdump", tmp_path / "0.dcm"], capture_output=True, check=True)
    assert b"Research output" in done.stdout and b"E: " not in done.stderr


@pytest.mark.parametrize("kind", MODELS)
def test_the_report_holds_the_answer(kind):
    sent = x_ray(1, film("bacterial")[:, 8:])
    (answer,), files = answered(sent, MODELS[kind])
    report, picture = read(files)
    for result in (report, picture):
        assert {key: str(result[key].value) for key in PATIENT} == PATIENT
        assert result.StudyInstanceUID == sent.StudyInstanceUID
        assert result.SeriesDescription.startswith("RESEARCH ONLY")
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
    assert picture.SourceImageSequence[0].ReferencedSOPInstanceUID == sent.SOPInstanceUID

    (whole,) = groups(files[0]).get_image_measurement_groups()
    assert whole.source_images[0].referenced_sop_instance_uid == sent.SOPInstanceUID
    numbers = {one.name.value: one.value for one in whole.get_measurements()}
    assert numbers.pop("score") == answer.score
    assert numbers == {f"p:{name}": value for name, value in answer.probabilities.items()}
    assert set(codes(whole[0], "Finding")) == {answer.label, *(answer.findings or [])}
    assert codes(report, "Reaches the threshold for disease") == [["No", "Yes"][answer.positive]]

    regions = groups(files[0]).get_planar_roi_measurement_groups()
    assert len(regions) == len(answer.boxes or []) and bool(regions) == (kind == "detector")
    for region, box in zip(regions, answer.boxes or [], strict=True):
        corners = region.roi.value
        np.testing.assert_allclose([*corners.min(0), *corners.max(0)], box["box"], atol=1e-3)
        assert region.finding_type.value == box["label"]


def test_a_refused_frame_has_a_reason_but_no_number_and_no_picture():
    answers, files = answered(x_ray(1, np.stack([0 * film(), film("viral")])))
    report, picture = read(files)
    assert picture.SourceImageSequence[0].ReferencedFrameNumber == 2
    refused, _ = items(report, "Measurement Group")
    assert codes(refused, "Status") == ["out_of_scope"]
    assert answers[0].reason in items(refused, "Comment")[0].TextValue
    assert "NUM" not in [item.ValueType for item in refused.ContentSequence]


def test_a_model_with_no_healthy_class_says_nothing_of_disease():
    report, picture = read(made_up("lateral", positive=None))
    assert codes(report, "Finding") == ["lateral"] and "0.75" in picture.ImageComments
    assert "disease" not in str(report) + picture.ImageComments


def test_uids_follow_from_the_film_and_the_model():
    def uids(files):
        return {uid for one in read(files) for uid in (one.SOPInstanceUID, one.SeriesInstanceUID)}

    first = uids(made_up())
    assert len(first) == 4 and first == uids(made_up())
    assert first.isdisjoint(uids(made_up(model="m/2@0")) | uids(made_up(dataset=x_ray(2))))


@pytest.mark.parametrize("label", ["viral", "肺炎"])
@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "Müller^Zoë"),
        ("ISO_IR 144", "Иванов^Иван"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"),
    ],
)
def test_names_survive_in_any_character_set(character_set, name, label):
    other = pydicom.Dataset()
    other.PatientID = name
    sent = x_ray(SpecificCharacterSet=character_set, PatientName=name, StudyDescription=name)
    sent.OtherPatientIDsSequence = [other]
    results = read(made_up(label, sent))
    assert codes(results[0], "Finding") == [label]
    for result in results:
        assert result.PatientName == result.StudyDescription == name
        assert result.OtherPatientIDsSequence[0].PatientID == name
        assert result.SpecificCharacterSet == (character_set if label.isascii() else "ISO_IR 192")


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=15)
@given(
    st.fixed_dictionaries(
        {key: st.sampled_from([None, "", "U", "2020.01.01", "a\\b"]) for key in PATIENT}
    )
)
def test_headers_as_devices_write_them_still_get_results(tags):
    sent = x_ray(**tags, StudyInstanceUID="1.2.03")
    for key in [key for key, value in tags.items() if value is None]:
        del sent[key]
    results = read(made_up(dataset=sent))
    assert [one.SOPClassUID for one in results] == [SR, SC]
    for result in results:
        assert result.StudyInstanceUID == "1.2.03"
        assert [result[key].value or "" for key in tags] == [sent.get(key) or "" for key in tags]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("label", ["viral", "肺炎"])
@pytest.mark.parametrize(
    ("clean", "written"),
    [
        (b"70.5", b"70,5"),
        (b"ISO_IR 100", b"ISO IR 100"),
        (b"ISO_IR 100", b"UTF-8     "),
        (b"Quentin", b"Qu\xff\xfe\x1bin"),
        (b"L\\F", b"0\\0"),
    ],
)
def test_values_that_break_the_standard_still_get_results(clean, written, label):
    tags = {"PatientWeight": "70.5", "SpecificCharacterSet": "ISO_IR 100"}
    data = as_bytes(x_ray(**tags, PatientOrientation=["L", "F"]))
    assert data.count(clean) == 1
    sent = pydicom.dcmread(io.BytesIO(data.replace(clean, written)), stop_before_pixels=True)
    files = result_files(sent, [Answer("", "m", "ok", label=label, picture=RED)])
    assert [one.PatientID for one in read(files)] == 2 * [PATIENT["PatientID"]]


def test_the_picture_keeps_its_colours_and_shape_above_the_caption():
    page = read(made_up())[1].pixel_array
    assert page.shape[1] == 640 and (page[:320] == (255, 0, 0)).all()
    assert (page[320:] == 255).all(axis=2).any() and not page[320].any()
    large = captioned(Answer("", "m", "ok", label="viral"), np.full((3000, 2400, 3), 9, np.uint8))
    assert (large[:, 400, 0] == 9)[:1025].sum() == 1024 and large.shape[1] == 820
