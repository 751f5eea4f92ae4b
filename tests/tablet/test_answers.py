"""The page's answers against ``predict``'s."""

import json
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pydicom import uid

from helpers import dicom, encoded, film
from keras_pneumonia.runtime import predictor
from keras_pneumonia.store.folder import open_folder, open_models
from tablet.clinic import CLASSIFIER, STORED, altered, assert_same, read, saved_rows

CHEST = {"modalities": ["CR", "DX"], "body_parts": ["CHEST"]}


@pytest.fixture
def compare(page_of, monkeypatch):
    """Give files to the page and to ``predict``, and return the page, its rows and the answers."""

    def compare(folders, files):
        page = page_of(*folders)
        read(page, files)
        monkeypatch.setattr(predictor, "open_models", lambda _: folders)
        local = predictor.Predictor()
        answers = [one for name, data in files.items() for one in local.answer_bytes(data, name)]
        rows = saved_rows(page)
        for row, answer in zip(rows, answers, strict=True):
            assert_same(row, answer)
        return page, rows, answers

    return compare


def wide(label):
    return np.asarray(Image.fromarray(film(label)).resize((701, 433)))


def test_each_film_goes_to_the_model_for_its_age(compare, tmp_path):
    # These models cannot see age, so an upside-down film (reason 2) stands for an older patient.
    children = altered(tmp_path / "children", scope={"too_old": 2}, limits=CHEST | {"max_age": 5})
    adults = altered(
        tmp_path / "adults", STORED / "multilabel", scope={"thin_below_age": 16}, limits=CHEST
    )
    sick = film("bacterial").astype(np.uint16) * 16
    window = {"WindowCenter": 2048, "WindowWidth": 4096, "Modality": "DX"}
    files = {
        "no age.jpg": encoded(wide("bacterial"), "JPEG"),
        "looks older.png": encoded(film()[::-1]),
        "inverted.png": encoded(255 - film()),
        "toddler": dicom(sick, bits=12, syntax=uid.JPEG2000Lossless, PatientAge="071M", **window),
        "toddler who looks older": dicom(sick[::-1].copy(), PatientAge="002Y", **window),
        "six": dicom(sick, PatientAge="006Y", **window),
        "adult": dicom(sick, PatientAge="040Y", **window),
        "hand": dicom(sick, PatientAge="040Y", BodyPartExamined="HAND"),
        "lateral": dicom(sick, ViewPosition="LL"),
        "frames": dicom(np.stack([film(), film("viral")])),
        "notes.txt": b"text",
    }
    page, rows, _ = compare([children, adults], files)
    found = {row["file"]: (row["model"].split("/")[0], row["status"]) for row in rows}
    assert found["no age.jpg"][0] == found["toddler"][0] == "children"
    assert found["looks older.png"][0] == "adults"
    assert found["inverted.png"] == found["lateral"] == ("children", "out_of_scope")
    assert (found["six"], found["adult"]) == (("adults", "uncertain"), ("adults", "ok"))
    assert {"p_normal", "p_No Finding"} <= rows[0].keys()
    expect(page.locator("li", has_text="no age.jpg")).to_contain_text(children.name)


def test_a_detectors_boxes_lie_where_predict_puts_them(compare):
    files = {f"{label}.jpg": encoded(wide(label), "JPEG") for label in ("normal", "viral")}
    page, (healthy, viral), (_, local) = compare([open_folder(STORED / "detector")], files)
    expected = sorted(box["box"] for box in local.boxes)
    assert healthy["boxes"] == "[]" and len(expected) == 2
    np.testing.assert_allclose(
        sorted(box["box"] for box in json.loads(viral["boxes"])), expected, atol=1
    )
    page.locator("li .picture").first.tap()
    expect(page.locator("#marks-switch")).to_have_text("Boxes")
    frame = page.locator("#viewer .picture").bounding_box()
    drawn = [box.bounding_box() for box in page.locator("#viewer .box").all()]
    corners = [
        [box["x"] - frame["x"], box["y"] - frame["y"], box["width"], box["height"]] for box in drawn
    ]
    corners = np.array(sorted(corners)) * 701 / frame["width"]
    corners[:, 2:] += corners[:, :2]
    np.testing.assert_allclose(corners, expected, atol=2)


def test_a_model_with_no_healthy_class_calls_nobody_healthy(compare, tmp_path):
    point = open_folder(CLASSIFIER).card.to_json()["operating_point"] | {"threshold": 0.0}
    kinds = altered(tmp_path / "kinds", task="no_healthy", operating_point=point, format_version=2)
    page, (row,), _ = compare([kinds], {"a.png": encoded(film("bacterial"))})
    assert row["positive"] == ""
    expect(page.locator("li h2")).to_have_text("Most like bacterial")
    expect(page.locator("li .limit")).to_have_count(0)


def test_full_size_films_get_predicts_status_from_the_shipped_models(compare, real_data):
    with zipfile.ZipFile(real_data / "kermany_originals.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith(".jpeg")][1::4]
        files = {name.replace("/", "-"): archive.read(name) for name in names}
    _, rows, answers = compare(open_models(), files)
    # The runtimes round alike on most films. Other pixels would move nearly every score.
    gaps = [
        abs(float(row["score"]) - a.score) for row, a in zip(rows, answers, strict=True) if a.score
    ]
    assert len(gaps) > 10 and np.median(gaps) < 1e-5
