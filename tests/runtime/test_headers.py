import pydicom
import pytest

from chest_datasets.images import read_frames
from chest_datasets.pixels import Header
from helpers import dicom, film
from keras_pneumonia.runtime.headers import header_objection

LIMITS = {
    "min_age": 1,
    "max_age": 5,
    "modalities": ["CR", "DX", "DR", "RG", "XR", "OT", "SC"],
    "body_parts": ["CHEST", "THORA", "TORA", "LUNG"],
}
pytestmark = pytest.mark.filterwarnings("ignore:.*(Invalid value|value length)")


def objection(tags):
    return header_objection(next(read_frames(dicom(film(), **tags))).header, LIMITS)


def coded(meaning):
    item = pydicom.Dataset()
    item.CodeMeaning = meaning
    return [item]


@pytest.mark.parametrize(
    "tags",
    [
        {},
        *({"BodyPartExamined": p} for p in ("CXR", "TÓRAX", "UNKNOWN", "Chest supine", "N/A")),
        *({"Modality": modality} for modality in ("dx", "UNKNOWN", "CXR")),
        *({"ViewPosition": view} for view in ("PA", "AP", "AP SUPINE", "")),
        *({"PatientAge": age} for age in ("012M", "005Y", "3 years", "071M")),
        {"PatientAge": "000Y", "PatientBirthDate": "20200101", "StudyDate": "20230101"},
        {"SeriesDescription": "Chest PA and LAT"},
        {"PresentationIntentType": "FOR PRESENTATION"},
    ],
)
def test_headers_that_pass(tags):
    assert objection(tags) is None


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        *(({"ViewPosition": view}, "view") for view in ("LL", "RL", "LATERAL", "LLD", "lat")),
        ({"ViewCodeSequence": coded("left lateral")}, "view"),
        ({"SeriesDescription": "Chest LAT"}, "view"),
        ({"PresentationIntentType": "FOR PROCESSING"}, "raw detector data"),
        *(
            ({"BodyPartExamined": part}, "body part")
            for part in ("THORACIC SPINE", "TSPINE", "THORACOLUMBAR", "COLUMNA TORÁCICA", "HAND")
        ),
        ({"Modality": "CT"}, "modality"),
        ({"PatientAge": "002D"}, "below 1 year"),
        *(({"PatientAge": age}, "above 5") for age in ("45 years", "006Y", "45y", "072M")),
        ({"PatientAge": "000Y", "PatientBirthDate": "19700101", "StudyDate": "20230101"}, "above"),
    ],
)
def test_headers_that_are_refused(tags, cause):
    assert cause in objection(tags)


def test_limits_that_a_model_does_not_set_refuse_nothing():
    header = Header(age=0.01, view="LL", body_part="THORACIC SPINE")
    none = {"max_age": None, "modalities": [], "body_parts": []}
    assert header_objection(header, none) is None
    assert header_objection(header, none | {"body_parts": ["SPINE"], "frontal": False}) is None
    assert "view" in header_objection(header, none | {"frontal": True})
