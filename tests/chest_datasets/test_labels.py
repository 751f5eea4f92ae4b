import contextlib

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chest_datasets.errors import InputError
from chest_datasets.reading import Reading
from chest_datasets.sources import open_source
from helpers import class_folders, film, write


@pytest.fixture
def read(tmp_path):
    """Opens a table whose rows are given without their files, which are 0.png, 1.png and so on."""

    def read(header, *rows, **options):
        for i in range(len(rows)):
            write(tmp_path / "images" / f"{i}.png", b"x")
        lines = [f"file,{header}", *(f"{i}.png,{row}" for i, row in enumerate(rows))]
        write(tmp_path / "t.csv", "\n".join(lines).encode())
        return open_source(tmp_path, Reading(**options))

    return read


def labels(catalog):
    return [case.label for case in catalog.cases]


@pytest.mark.parametrize("word", ["none", "NAD", "no_finding", "No Findings.", "WNL", "negative"])
def test_a_second_healthy_name_is_no_disease(read, tmp_path_factory, word):
    assert labels(read("label", "normal", word, "tb")) == ["normal", "normal", "tb"]
    assert read("label", word, "mass|tb").findings == ("mass", "tb")
    names = {"normal": "normal", word: "normal", "tb": "viral"}
    assert open_source(class_folders(tmp_path_factory.mktemp("f"), 1, names=names)).labels == [
        "normal",
        "tb",
    ]


def test_not_covid_beside_normal_is_not_taken_as_healthy(read):
    with pytest.raises(InputError, match="--healthy CLASS"):
        read("label", "normal", "non-covid", "covid").healthy_label()


@pytest.mark.parametrize("word", ["-1", "-1.0", "Uncertain", "todo", "unknown"])
def test_unsure_labels_are_left_out_and_counted(read, word):
    catalog = read("label", "0", "1", word)
    assert labels(catalog) == ["0", "1"] and sum(catalog.left_out.values()) == 1
    assert labels(read("label", "0", "1", word, labels={word: "1"})) == ["0", "1", "1"]


@pytest.mark.parametrize("cell", ["(1.0)", "1.0-", "#DIV/0!", "0.83", "inf"])
def test_a_damaged_number_is_no_class(read, cell):
    assert labels(read("label", '"0,0"', '"1,0"', "1.0E+00")) == ["0", "1", "1"]
    with pytest.raises(InputError, match="line 4: the label is"):
        read("label", "0", "1", cell)


def test_a_table_for_each_split(tmp_path):
    for split in ("train", "valid"):
        write(tmp_path / split / "a.png", b"x")
        write(tmp_path / split / "_classes.csv", b"filename, tb, normal\na.png, 1, 0")
    assert [case.split for case in open_source(tmp_path).cases] == ["train", "validation"]
    for damaged in (b"", b"filename,tb,normal\na.png,1,0,7"):
        write(tmp_path / "valid" / "_classes.csv", damaged)
        with pytest.raises(InputError, match="valid/_classes"):
            open_source(tmp_path)


def test_blank_labels_are_asked_about(read):
    with pytest.raises(InputError, match=r"--allow-missing.*--label 'n/a=normal'"):
        read("label", "", "tb")
    assert labels(read("label", "", "tb", labels={"n/a": "normal"})) == ["normal", "tb"]


def test_minus_one_without_zero_is_asked_about(read):
    with pytest.raises(InputError, match="--label=-1=normal"):
        read("label", "1", "-1")


@pytest.mark.parametrize(
    "cell",
    [
        *("nodule|Mass", '"mass, nodule"', "mass; nodule", "mass + nodule", "mass and nodule"),
        *("\"['nodule', 'mass']\"", '"[""mass"",""nodule""]"', '"[mass, nodule]"'),
    ],
)
def test_lists_of_findings(read, cell):
    assert labels(read("label", "normal", cell)) == ["No Finding", "mass|nodule"]


def test_a_comma_inside_one_name(read):
    assert read("label", "normal", '"pneumonia, viral"').findings == ()


def test_one_column_a_finding(read):
    rows = ["1,,0,1", ",1,-1,", ",,1,", ",0,0,", ",-1,0,", ",,,1"]
    catalog = read("No Finding,Edema,Pneumonia,Support Devices", *rows)
    assert [(case.label, case.unknown) for case in catalog.cases] == [
        ("No Finding", ()),
        ("edema", ("pneumonia",)),
        ("pneumonia", ("edema",)),
        ("No Finding", ()),
    ]
    assert sum(catalog.left_out.values()) == 2


def test_ticks_and_one_hot_columns(read):
    assert labels(read("mass,edema", "x,x", ",x", ",")) == ["edema|mass", "edema", "No Finding"]
    assert labels(read("odd,normal", "0,1", "1,0")) == ["normal", "odd"]


def test_other_flags_are_not_taken_for_findings(read):
    with pytest.raises(InputError, match="--column 'findings=mass'"):
        read("mass,smoker", "1,0", "0,1")
    assert labels(read("mass,smoker", "1,0", "0,1", columns={"findings": "mass"})) == [
        "mass",
        "no finding",
    ]


def test_a_film_listed_again_counts_once(read, tmp_path):
    read("label", "normal", "tb")
    table = write(tmp_path / "t.csv", b"file,label\n0,normal\n1,tb\n1.png,TB\n")
    assert labels(open_source(table)) == ["normal", "tb"]


def test_the_options_settle_any_table(read):
    table = ("Befund,Wer,Raum", "oB,7,A", "krank,7,B", "krank,8,C", ",9,A")
    with pytest.raises(InputError, match=r"'Befund', 'Wer', 'Raum'\. Pass --column label="):
        read(*table)
    catalog = read(
        *table,
        columns={"label": "befund", "patient": "Wer"},
        where={"raum": ["a", "B"]},
        labels={"oB": "normal"},
        allow_missing=True,
    )
    assert [(case.label, case.patient) for case in catalog.cases] == [
        ("normal", "7"),
        ("krank", "7"),
    ]
    assert catalog.understood == [
        "Found a table of files and labels: 2 files.",
        "Table t.csv: file is 'file', label is 'Befund', patient is 'Wer'.",
        "Columns not used: 'Raum'.",
        "Labels: read ob as normal.",
        "Classes: krank 1, normal 1.",
        "Healthy class: normal.",
        "Left out: 1 that do not have raum=a,B.",
        "Left out: 1 that have no label.",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"patient": "who"}}, "no column 'who'.*'file', 'label'"),
        ({"columns": {"colour": "label"}}, "no role 'colour'"),
        ({"where": {"room": ["a"]}}, "no column 'room'"),
        ({"where": {"label": ["flu"]}}, "they have 'normal', 'tb'"),
        ({"labels": {"tbc": "x"}}, "no label 'tbc'"),
    ],
)
def test_an_option_that_fits_nothing_is_refused(read, options, message):
    with pytest.raises(InputError, match=message):
        read("label", "normal", "tb", **options)


def test_numbered_folds_are_not_passed_over(read):
    with pytest.raises(InputError, match=r"the split is '0'.*--column split="):
        read("label,fold", "normal,0", "tb,1")
    assert len(read("label,fold", "normal,0", "tb,1", columns={"split": ""}).cases) == 2


def test_missing_files_are_counted_in_one_message(read, tmp_path):
    read("label", "normal", "tb")
    write(tmp_path / "t.csv", b"file,label\n0,normal\nx,tb\n1,tb\nother/1.png,tb\n")
    with pytest.raises(InputError, match=r"line 3: .* 2 of 4 .* --allow-missing"):
        open_source(tmp_path)
    assert open_source(tmp_path, Reading(allow_missing=True)).left_out == {
        "are listed but missing": 2
    }


def test_workbooks_and_lists_without_a_header(tmp_path):
    for name in ("1001.png", "1002.png"):
        write(tmp_path / name, b"x")
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [
        ["Study"],
        [],
        ["Image", "Patient No", "Class"],
        [1001, 7.0, "normal"],
        [1002.0, 8, "tb"],
    ]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    write(tmp_path / "list.txt", b"7 1001.png normal north\n8 1002.png tb south\n")
    for source in (tmp_path, tmp_path / "t.xlsx", tmp_path / "list.txt"):
        cases = open_source(source).cases
        assert [(c.file, c.label, c.patient) for c in cases] == [
            ("1001.png", "normal", "7"),
            ("1002.png", "tb", "8"),
        ]


@pytest.mark.parametrize(
    "header", ["frame,model,status,label,positive,score", "truth,status,label,score"]
)
def test_our_own_outputs_are_never_read(tmp_path, header):
    class_folders(tmp_path, 1)
    row = ",".join({"label": "viral"}.get(name, "") for name in header.split(","))
    answers = write(tmp_path / "a.csv", f"file,{header}\nnormal/film1000.png,{row}".encode())
    for name in ("out/film1000-1f.heatmap.png", "viral/film1002-1f.boxes.png"):
        write(tmp_path / name, film())
    assert labels(open_source(tmp_path)) == ["bacterial", "normal", "viral"]
    with pytest.raises(InputError, match="a model's answers"):
        open_source(answers)


@pytest.mark.parametrize(
    "name", ["tb/masks/a.png", "Lung Masks/a.png", "tb/a_mask.png", "gt/a.png"]
)
def test_masks_are_left_out_but_a_patient_called_mask_is_not(tmp_path, name):
    write(tmp_path / name, (film() > 100).astype(np.uint8) * 255)
    write(tmp_path / "tb" / "a.png", film())
    write(tmp_path / "normal" / "Mask" / "b.png", film())
    catalog = open_source(tmp_path)
    assert labels(catalog) == ["normal", "tb"] and catalog.left_out == {"are masks": 1}


@pytest.mark.parametrize("folders", [("batch1", "batch2"), ("images", "images")])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "Bild;Befund\nx1.png;oB\nx2.png;krank"),
        ("meta/t.csv", "file,outcome\nx1,a\nx2,b"),
        ("t.json", '{"x1.png": "ill"}'),
        ("x1.json", '{"shapes": []}'),
        ("t.xml", '<films><film name="x1.png" ill="1"/></films>'),
        ("t.xls", "binary"),
        ("t.xlsx", "damaged"),
        ("t.txt", "x1.png 0 1 0\nx2.png 1 0 0"),
    ],
)
def test_labels_that_are_not_understood_stop_the_command(tmp_path, folders, name, text):
    for folder, image in zip(folders, ("x1.png", "x2.png"), strict=True):
        write(tmp_path / folder / image, b"x")
    write(tmp_path / name, text.encode())
    with pytest.raises(InputError, match=f"{name}: .*--column label=$"):
        open_source(tmp_path)
    assert open_source(tmp_path, Reading(columns={"label": ""})).labels == sorted({*folders})


def test_a_table_beside_class_folders_gives_its_patients(tmp_path):
    class_folders(tmp_path, 1)
    write(tmp_path / "sizes.csv", b"FILE NAME,SIZE\nfilm1000,256\nfilm1001,256")
    write(tmp_path / "who.csv", b"file,patient\nfilm1000,7\nfilm1001,7")
    catalog = open_source(tmp_path)
    assert [case.patient for case in catalog.cases] == ["7", "7", ""]
    assert "Files not used: 'sizes.csv'." in catalog.understood


def test_any_table_gives_cases_or_an_input_error(read):
    headings = [
        "label",
        "mass",
        "normal",
        "fold",
        "x1",
        "y1",
        "x2",
        "y2",
        "rad_id",
        "age",
        "id",
        "",
    ]
    cells = ["", "0", "1", "-1", "[", "[]", "a|b", "none", "test", "9", "a;b", "|", '"', "n/a"]

    @given(st.lists(st.sampled_from(headings), min_size=1, max_size=6), st.data())
    def check(header, data):
        row = st.lists(st.sampled_from(cells), min_size=len(header), max_size=len(header))
        rows = data.draw(st.lists(row.map(",".join), min_size=1, max_size=4))
        with contextlib.suppress(InputError):
            catalog = read(",".join(header), *rows)
            assert catalog.understood and all(labels(catalog))

    check()
