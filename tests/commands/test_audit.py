import json
from pathlib import Path

from chest_datasets.pixels import resize
from helpers import command, encoded, film, write
from keras_pneumonia.audit import audit


def test_audit_finds_each_planted_problem(in_tmp):
    rows = ["file,label,patient,split"]

    def add(name, content, label="normal", patient="", split="train"):
        write(in_tmp / "set" / name, content)
        rows.append(f"{name},{label},{patient or name},{split}")

    for i in range(60):  # the "sick" films are healthy phantoms, only smaller
        add(f"{i}.png", resize(film(patient=i), 128 - 16 * (i % 2)), ("normal", "sick")[i % 2])
    add("<i>copy.png", film(patient=0), "sick")
    add("leak.jpg", encoded(film(patient=2), "JPEG"), split="test")
    add("visit.png", film(patient=99), patient="4.png", split="test")
    add("broken.png", b"")
    write(in_tmp / "set" / "labels.csv", "\n".join(rows).encode())

    done = command("audit", "--data", "set", "--json")
    found = json.loads(done.stdout)
    assert done.returncode == 1
    assert found["exact_duplicates"] == found["conflicting_labels"] == [["0.png", "<i>copy.png"]]
    assert found["near_duplicates"] == found["images_across_splits"] == [["2.png", "leak.jpg"]]
    assert found["patients_across_splits"] == [["4.png", "visit.png"]]
    assert found["unreadable"] == {"broken.png": "the file is empty"}
    assert found["class_balance"]["train"] == {"normal": 30, "sick": 31}
    shortcuts = {row["clue"] for row in found["shortcuts"] if row["shortcut"]}
    assert {"file size", "image size"} <= shortcuts and "border" not in shortcuts
    page = Path(found["report"]).read_text()
    assert "&lt;i&gt;copy.png" in page and "data:image/png" in page


def test_audit_on_the_real_kermany_set(in_tmp, real_data):
    small = audit(real_data / "kermany_224.zip")
    assert len(small["exact_duplicates"]) >= 25
    assert not small["images_across_splits"] and not small["patients_across_splits"]
    originals = audit(real_data / "kermany_originals.zip")
    flagged = {(row["clue"], row["class"]) for row in originals["shortcuts"] if row["shortcut"]}
    assert {("file size", "normal"), ("image size", "normal")} <= flagged


def test_the_page_of_a_table_of_findings_shows_the_film_that_leaks(in_tmp):
    rows = ["file,findings,patient,split"]
    for i in range(40):
        write(in_tmp / f"{i}.png", film(patient=i))
        label = ("normal", "mass|nodule", "mass|edema")[i % 3]
        rows.append(f"{i}.png,{label},{max(i, 5)},{'test' if i == 5 else 'train'}")
    page = Path(audit(write(in_tmp / "t.csv", "\n".join(rows).encode()))["report"]).read_text()
    assert "test · 5.png" in page and "<th>nodule</th>" in page
