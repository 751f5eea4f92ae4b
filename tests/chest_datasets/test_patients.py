import os

import pytest

from chest_datasets.errors import InputError, UnreadableImage
from chest_datasets.examples import read_examples
from chest_datasets.files import image_files, read_file
from chest_datasets.scan import fingerprint
from chest_datasets.sources import open_source
from helpers import dicom, film, write


def patients(source):
    catalog = open_source(source)
    return len(set(read_examples(catalog, catalog.cases, 8)[0].patient))


@pytest.mark.parametrize(
    ("tags", "count"),
    [
        (lambda i: {"PatientID": f"P{i // 2}"}, 3),
        (lambda i: {"PatientID": f"{i // 2:0{1 + i}}"}, 3),
        (lambda i: {"StudyInstanceUID": f"1.2.{i // 3}"}, 2),
        (lambda i: {"PatientID": "Anonymous"}, 6),
        (lambda i: {"PatientID": "123456", "StudyInstanceUID": "1.2"}, 6),
    ],
)
def test_a_study_folder_does_not_hide_the_patient(tmp_path, tags, count):
    for i in range(6):
        write(tmp_path / "ab"[i % 2] / f"study{i}" / "a.dcm", dicom(film(patient=i), **tags(i)))
    assert patients(tmp_path) == count


@pytest.mark.parametrize(
    "names",
    [
        ("IM-0115-0001.jpeg", "IM-0115-0002.jpeg", "NORMAL2-IM-0115-0001.jpeg"),
        ("person1_virus_6.png", "person1_virus_7.png", "person1_bacteria_2.png"),
        ("00000013_000.png", "00000013_001.png", "00000014_000.png"),
        ("patient1/study1/a.jpg", "patient1/study2/a.jpg", "patient2/study1/a.jpg"),
        (f"a_png.rf.{0:032}.jpg", f"a_png.rf.{1:032}.jpg", f"b_png.rf.{2:032}.jpg"),
    ],
)
def test_public_sets_names_link_patients_whatever_the_table_says(tmp_path, names):
    for i, name in enumerate(names):
        write(tmp_path / name, film(patient=i))
    rows = "".join(f"{name},normal,{i}\n" for i, name in enumerate(names))
    assert patients(write(tmp_path / "t.csv", f"file,label,patient\n{rows}".encode())) == 2


def test_a_study_column_links_its_images(tmp_path):
    for i in range(3):
        write(tmp_path / f"{i}.png", film(patient=i))
    assert patients(write(tmp_path / "t.csv", b"file,label,study_id\n0,a,s\n1,a,s\n2,a,t")) == 2


def test_a_run_is_not_resumed_on_splits_that_link_more_patients(tmp_path, monkeypatch):
    for i in range(2):
        write(tmp_path / "ab"[i % 2] / f"study{i}" / "a.dcm", dicom(film(patient=i), PatientID="P"))
    linked = fingerprint(open_source(tmp_path))
    monkeypatch.setattr("chest_datasets.scan.newly_linked", lambda cases, headers: False)
    assert fingerprint(open_source(tmp_path)) != linked


def test_a_pipe_and_a_closed_folder_are_errors_of_their_own(tmp_path, monkeypatch):
    for name in ("a/closed/x.png", "a/z.png", "a/z-1f.heatmap.png"):
        write(tmp_path / name, film())
    os.mkfifo(tmp_path / "a" / "pipe.png")

    def refusing(list_folder):  # rights do not bind the root user
        def listed(path):
            if str(path).endswith("closed"):
                raise PermissionError(13, "Permission denied")
            return list_folder(path)

        return listed

    monkeypatch.setattr(os, "scandir", refusing(os.scandir))
    monkeypatch.setattr(os, "listdir", refusing(os.listdir))
    closed, pipe, image = image_files([tmp_path])
    assert read_file(image)
    for path, cause in [(closed, "Permission denied"), (pipe, "a pipe")]:
        with pytest.raises(UnreadableImage, match=cause):
            read_file(path)
    with pytest.raises(InputError, match="closed: this folder cannot be read"):
        open_source(tmp_path)
