import csv
import io
import os
import subprocess
import sys

import numpy as np
import pandas
import pydicom
import pytest
from PIL import Image
from pydicom.uid import BasicTextSRStorage

from helpers import STORED, command, dicom, film, json_lines, write
from keras_pneumonia.__main__ import COMMANDS
from keras_pneumonia.predict import predict


@pytest.fixture
def xrays(in_tmp):
    wide = np.asarray(Image.fromarray(film("bacterial")).resize((500, 300)))
    write(in_tmp / "x" / "a 胸部.JPG", wide)
    write(in_tmp / "x" / "b.png", b"not a picture")
    write(in_tmp / "x" / "c", dicom(np.stack([film("normal"), np.zeros_like(film())])))
    write(in_tmp / "x" / "more" / "a 胸部.JPG", film("viral"))
    for junk in (".DS_Store", "Thumbs.db", "DICOMDIR", "__MACOSX/a.png", "notes.txt"):
        write(in_tmp / "x" / junk, b"")
    return "x"


def test_json_has_a_line_for_each_frame_and_goes_on_after_an_error(xrays, demo_model):
    done = command("predict", xrays, "absent.png", "--model", demo_model.parent, "--json")
    rows = json_lines(done.stdout)
    assert done.returncode == 1
    assert [(row["file"], row.get("frame"), row["status"], row["label"]) for row in rows] == [
        ("x/a 胸部.JPG", None, "ok", "bacterial"),
        ("x/b.png", None, "error", None),
        ("x/c", 0, "ok", "normal"),
        ("x/c", 1, "out_of_scope", None),
        ("x/more/a 胸部.JPG", None, "ok", "viral"),
        ("absent.png", None, "error", None),
    ]
    for row in rows:
        assert row["model"].startswith("tiny/1@")
        if row["label"]:
            assert row["positive"] == (row["label"] != "normal")
            assert row["score"] == pytest.approx(1 - row["probabilities"]["normal"], abs=1e-5)
            assert sum(row["probabilities"].values()) == pytest.approx(1, abs=1e-5)
        else:
            assert row["reason"]
            assert row["positive"] is row["score"] is row["probabilities"] is None
    assert len(done.stderr.splitlines()) == 1 and "synthetic" in done.stderr


def test_names_stay_text_in_the_table_and_the_csv(in_tmp, demo_model):
    name = "=cmd()\n\x1b[2J.png"
    write(in_tmp / name, film("viral"))
    done = command("predict", name, "--model", demo_model, "--csv", "out/a.csv")
    assert done.returncode == 0
    assert done.stdout.splitlines()[1].split()[::3] == ["ok", "=cmd()\\n\\x1b[2J.png"]
    with open("out/a.csv", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["file"], row["label"]) == ("'" + name, "viral")
    assert float(row["p_viral"]) > 0.5


@pytest.mark.parametrize("content", [b"\x89PNG", b"file,label\na.png,normal\n", b"file,frame\n"])
def test_csv_replaces_nothing_but_answers(xrays, in_tmp, content):
    path = write(in_tmp / "mine.csv", content)
    done = command("predict", "x/c", "--csv", path)
    assert (done.returncode, path.read_bytes()) == (2, content) and "mine.csv" in done.stderr


def test_answers_are_replaced_only_by_finished_ones(xrays, in_tmp):
    assert command("predict", "x/c", "--csv", "a.csv").returncode == 0
    before = (in_tmp / "a.csv").read_bytes()
    for inputs in (["mistyped"], ["x/c", "mistyped"], ["x/b.png"]):
        assert command("predict", *inputs, "--csv", "a.csv").returncode == 2
        assert (in_tmp / "a.csv").read_bytes() == before
    assert sorted(path.name for path in in_tmp.iterdir()) == ["a.csv", "x"]
    assert command("predict", "x/more", "--csv", "a.csv").returncode == 0
    assert len((in_tmp / "a.csv").read_text().splitlines()) == 2


def test_the_csv_is_whole_when_the_reader_of_the_output_leaves(xrays, in_tmp):
    arguments = ["predict", *["x/more"] * 400, "--model", STORED, "--json", "--csv", "a.csv"]
    with subprocess.Popen(
        [sys.executable, "-m", "keras_pneumonia", *arguments], stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
    assert (process.returncode, len((in_tmp / "a.csv").read_text().splitlines())) == (0, 401)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_study_folder_with_a_report_and_a_pipe(in_tmp):
    report = pydicom.dcmread(io.BytesIO(dicom(film())))
    del report.PixelData, report.Rows, report.Columns
    report.SOPClassUID = report.file_meta.MediaStorageSOPClassUID = BasicTextSRStorage
    write(in_tmp / "x" / "a.dcm", dicom(film(), StudyInstanceUID="1.2.3"))
    report.save_as(in_tmp / "x" / "report.dcm")
    os.mkfifo(in_tmp / "x" / "pipe")
    rows = json_lines(command("predict", "x", "--model", STORED, "--json", timeout=60).stdout)
    assert [(row["file"], row["status"] == "error") for row in rows] == [
        ("x/a.dcm", False),
        ("x/pipe", True),
    ]
    assert rows[0]["study_uid"] == "1.2.3" and rows[0]["instance_uid"]
    assert command("predict", "x/report.dcm").returncode == 1


def test_images_in_memory_get_the_answer_of_their_file(in_tmp):
    pixels = film("bacterial")
    expected = next(predict(write(in_tmp / "a.png", pixels), STORED)).score
    forms = [pixels, pixels[..., None], np.dstack([pixels] * 3), np.dstack([pixels] * 4)]
    forms += [pixels.astype(kind) for kind in (np.int64, np.float32)]
    forms += [pixels / 255, pixels.astype(np.uint16) * 257, np.dstack([pixels / 255] * 3)]
    forms += [Image.fromarray(pixels), Image.fromarray(pixels).convert("RGB")]
    forms += [pydicom.dcmread(io.BytesIO(dicom(pixels)))]
    assert [next(predict(form, STORED)).score for form in forms] == [expected] * len(forms)
    table = pandas.DataFrame(answer.to_row() for answer in predict([*forms, {}, pixels[0]], STORED))
    assert table.status.tolist()[-2:] == ["error"] * 2 and table.file[3] == "3"
    assert table.p_normal[0] == pytest.approx(1 - expected, abs=1e-5)


def test_heatmaps_are_the_size_of_the_original_and_only_for_answers(xrays, in_tmp, demo_model):
    done = command("predict", xrays, "--model", demo_model, "--heatmaps", "x/z", "--json")
    assert len(json_lines(done.stdout)) == 5  # the maps, inside the input, are not read back
    paths = [row["heatmap"] for row in json_lines(done.stdout) if "heatmap" in row]
    assert [Image.open(path).size for path in paths] == [(500, 300), (128, 128), (128, 128)]
    assert len(list((in_tmp / "x/z").iterdir())) == 3


def test_an_empty_folder_is_bad_usage(in_tmp):
    done = command("predict", ".")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "error: .: this folder holds no images\n"


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "keras_pneumonia", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}


def test_predict_never_imports_tensorflow(xrays, monkeypatch):
    monkeypatch.setenv("KERAS_PNEUMONIA_DEBUG", "1")
    modules = imported("predict", "x/c", "--heatmaps", "maps")
    assert "ai_edge_litert" in modules
    assert not modules & {"tensorflow", "keras", "scipy", "sklearn"}


@pytest.mark.parametrize("name", COMMANDS)
def test_help_imports_nothing_heavy(name):
    modules = imported(name, "--help")
    assert "argparse" in modules
    assert not modules & {"tensorflow", "keras", "numpy"}
