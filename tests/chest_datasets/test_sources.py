import contextlib
import shutil
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chest_datasets.errors import InputError
from chest_datasets.sources import open_source
from helpers import write


def archive(path, names):
    with zipfile.ZipFile(path, "w") as file:
        for name in names:
            file.writestr(name, b"x")
    return path


def facts(source):
    return sorted((case.label, case.patient, case.split) for case in open_source(source).cases)


KAGGLE = [
    "train/NORMAL/IM-0115-0001.jpeg",
    "train/NORMAL/NORMAL2-IM-0115-0001-0002.jpeg",
    "train/PNEUMONIA/person12_virus_35.jpeg",
    "val/PNEUMONIA/person1946_bacteria_4874.jpeg",
    "test/PNEUMONIA/person12_bacteria_46.jpeg",
]


@pytest.mark.parametrize("unpacked", [False, True])
@pytest.mark.parametrize(
    "prefixes",
    [[""], ["chest_xray/"], ["chest_xray/", "chest_xray/chest_xray/", "chest_xray/__MACOSX/"]],
)
def test_kaggle_layouts(tmp_path, prefixes, unpacked):
    junk = ["train/.DS_Store", "train/NORMAL/._IM-0115-0001.jpeg", "test/Thumbs.db"]
    source = archive(tmp_path / "a.zip", [p + name for p in prefixes for name in KAGGLE + junk])
    if unpacked:
        shutil.unpack_archive(source, source := tmp_path / "a")
    assert facts(source) == [
        ("bacterial", "person12_bacteria", "test"),
        ("bacterial", "person1946_bacteria", "train"),
        ("normal", "im-0115", "train"),
        ("normal", "normal2-im-0115", "train"),
        ("viral", "person12_virus", "train"),
    ]


def test_mendeley_version_3_without_its_retinal_scans(tmp_path):
    names = [
        "CellData/OCT/train/NORMAL/NORMAL-5-1.jpeg",
        "CellData/chest_xray/train/NORMAL/NORMAL-28501-0001.jpeg",
        "CellData/chest_xray/test/PNEUMONIA/VIRUS-7-0002.jpeg",
    ]
    assert facts(archive(tmp_path / "a.zip", names)) == [
        ("normal", "normal-28501", "train"),
        ("viral", "virus-7", "test"),
    ]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Normal /a.png", "TB/b"], [("normal", "", ""), ("tb", "", "")]),
        (["x/y/NORMAL/a.png", "x/y/PNEUMONIA/b.png"], [("normal", "", ""), ("pneumonia", "", "")]),
        (["Train/a/1.png", "Val/A/2.png"], [("a", "", "train"), ("a", "", "validation")]),
        (["a/test/1.png", "b/train/2.png"], [("a", "", "test"), ("b", "", "train")]),
        (["test/a/1.png", "test/b/1.png"], [("a", "", "test"), ("b", "", "test")]),
        (["a/p1/1.dcm", "b/p2/visit/1.dcm", "notes.txt"], [("a", "p1", ""), ("b", "p2", "")]),
        (["a/images/1.png", "b/Images/2.png"], [("a", "", ""), ("b", "", "")]),
        (
            ["\uff4eormal/1.png", "caf\u0065\u0301/2.png"],
            [("caf\u00e9", "", ""), ("normal", "", "")],
        ),
        (["normal/1.png", "normal/2.png"], [("normal", "", "")] * 2),
    ],
)
def test_class_folders(tmp_path, names, expected):
    assert facts(archive(tmp_path / "a.zip", names)) == expected


@pytest.fixture
def table(tmp_path):
    for name in ("a.png", "b.png"):
        write(tmp_path / "images" / name, b"x")
    return lambda text: write(
        tmp_path / "labels.csv", text.encode() if isinstance(text, str) else text
    )


CLEAN = "file,label,patient,split\nimages/a.png,normal,7,train\nimages/b.png,tb,8,test\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.replace("\n", "\r\n,,,\r\n"),
        "Chest study, 2026\n\n" + CLEAN,
        CLEAN.upper(),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("Étude\n" + CLEAN).encode("cp1252"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("images/", "C:\\Users\\me\\old\\"),
        CLEAN.replace("images/", "/home/me/study/images/"),
        CLEAN.replace("images/", "study/images/"),
        *(CLEAN.replace("patient", h) for h in ("Patient No", "person_id", "Subj. #", "pt_code")),
        *(CLEAN.replace("split", h) for h in ("fold", "Dataset_type", "Usage")),
        *(CLEAN.replace("file", h) for h in ("image_id", "X_ray_image_name", "img")),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("images/", "").replace(".png", ""),
        CLEAN.replace("7", "007").replace("8", "8.0"),
        CLEAN.replace("file,label,patient", "File Name,Diagnosis,Patient ID"),
    ],
)
def test_tables_as_people_save_them(table, text):
    path = table(text)
    for source in (path, path.parent):
        assert facts(source) == [("normal", "7", "train"), ("tb", "8", "test")]
        assert [case.file for case in open_source(source).cases] == ["images/a.png", "images/b.png"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("tb", ""), "line 3: the label is missing"),
        (CLEAN.replace("b.png", "c.png"), "line 3: no such file: 'images/c.png'"),
        (CLEAN.replace("test", "later"), "line 3: the split is 'later'"),
        (CLEAN.replace("tb", "tb, old"), "line 3: 5 cells under 4 headings"),
        (CLEAN.replace("normal", '"normal'), "is a quote left open"),
        (CLEAN.replace("split", "age"), "line 2: the age is 'train'"),
        (CLEAN.replace("label,patient", "class,diagnosis"), "could each be the label"),
        (
            CLEAN.replace("label", "x"),
            "'file', 'x', 'patient', 'split'. Pass --column label=HEADING",
        ),
        ("file,label\n", "no rows"),
    ],
)
def test_unusable_tables_name_the_place_and_cause(table, text, message):
    with pytest.raises(InputError, match=rf"labels\.csv.*{message}"):
        open_source(table(text))


@pytest.mark.parametrize("patient", ["1007", "01007", "1007.0", "1 007", "1,007", "1.007"])
@pytest.mark.parametrize("age", ["3.5", "3,5", "3.5E+00", "3.5 years"])
def test_numbers_as_spreadsheets_write_them(table, patient, age):
    (case,) = open_source(table(f"file;label;patient;age\na.png;1.0;{patient};{age}")).cases
    assert (case.label, case.patient, case.age) == ("1", "1007", 3.5)


def test_any_text_gives_cases_or_an_input_error(table):
    @given(st.text(',;"\n\0 /.abng7é', max_size=40))
    def check(rest):
        with contextlib.suppress(InputError):
            cases = open_source(table("file,label\n" + rest)).cases
            assert cases and all(case.label for case in cases)

    check()


@pytest.mark.parametrize("name", ["../a.png", "a/../../b.png", "/etc/a.png", "C:\\a.png"])
def test_paths_that_leave_an_archive_are_refused(tmp_path, name):
    with pytest.raises(InputError, match="leaves the archive"):
        open_source(archive(tmp_path / "a.zip", [name]))


def test_unusable_sources(tmp_path):
    write(tmp_path / "empty_class" / "normal" / "a.png", b"x")
    write(tmp_path / "empty_class" / "tb" / "b.png", b"x")
    (tmp_path / "empty_class" / "fungal").mkdir()
    write(tmp_path / "loose" / "a.png", b"x")
    write(tmp_path / "damaged.zip", b"PK nothing")
    archive(tmp_path / "stranger.zip", [*KAGGLE, "train/PNEUMONIA/mine.jpeg"])
    for name, message in {
        "empty_class": "fungal: this class folder holds no images",
        "loose": "a.png: is in no class folder",
        "damaged.zip": "damaged.zip: not a zip archive",
        "stranger.zip": "mine.jpeg: this is the Kermany set",
        "absent": "absent: no such file",
    }.items():
        with pytest.raises(InputError, match=message):
            open_source(tmp_path / name)


def test_the_healthy_class_is_never_guessed(tmp_path):
    catalog = open_source(archive(tmp_path / "a.zip", ["covid/1.png", "other/2.png"]))
    with pytest.raises(
        InputError, match=r"--healthy CLASS with one of: covid, other.*--no-healthy"
    ):
        catalog.healthy_label()
    assert catalog.healthy_label("Other") == "other"


def test_an_empty_class_is_refused_in_an_archive_too(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("x/normal/a.png", "x/tb/b.png", "x/fungal/"):
            archive.writestr(name, b"")
    with pytest.raises(InputError, match="fungal: this class folder holds no images"):
        open_source(tmp_path / "a.zip")


def test_names_and_columns_that_only_look_like_findings_or_boxes(tmp_path):
    for name in ("normal/a.png", "a|b/b.png"):
        write(tmp_path / name, b"")
    assert open_source(tmp_path).labels == ["a|b", "normal"]
    table = write(tmp_path / "t.csv", b"file,label,left,right,width\na.png,normal,yes,no,512")
    assert open_source(table).cases[0].boxes == ()
