import contextlib
import json

import numpy as np
import pytest
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import chest_datasets.builders  # noqa: F401
from chest_datasets.cells import number
from chest_datasets.errors import InputError
from chest_datasets.examples import read_examples
from chest_datasets.sources import open_source
from helpers import dicom, encoded, film, write

WIDE = film()[:100]
VOC = """<annotation><filename>C:\\old\\a.png</filename><size><width>256</width><height>200</height></size>
<object><name> Mass</name><bndbox><xmin>64</xmin><ymin>20</ymin><xmax>128.0</xmax><ymax>100</ymax></bndbox></object>
</annotation>"""  # noqa: E501
COCO = json.dumps(
    {
        "images": [{"id": 7, "file_name": "a.png", "width": 64, "height": 50}],
        "categories": [{"id": 1, "name": "MASS"}],
        "annotations": [{"image_id": 7, "category_id": 1, "bbox": [16, 5, 16, 20]}],
    }
)
CSV = "file,label,xmin,ymin,xmax,ymax\na.png,mass,32,10,64,50\n"
CVAT = '<annotations><image name="a.png" width="128" height="100">{}</image></annotations>'
FORMS = [
    ("xml/a.xml", VOC),
    ("renamed.XML", "\ufeff" + VOC.replace("xmin", "XMIN")),
    ("coco.json", COCO),
    ("boxes.csv", CSV),
    ("boxes.csv", CSV.replace("xmin,ymin,xmax,ymax", "x1,y1,x2,y2")),
    ("boxes.csv", CSV.replace("xmin,ymin,xmax,ymax", "x0,y0,x1,y1")),
    ("boxes.csv", CSV + "a.png,mass,31,9,63,49\na.png,mass,33,11,65,51"),
    ("annotations.xml", CVAT.format('<box label="Mass" xtl="32" ytl="10" xbr="64" ybr="50"/>')),
    ("annotations.xml", CVAT.format('<polygon label="Mass" points="32,20;50,10;64,50"/>')),
    ("boxes.csv", "Boxes\n\nImage;Class;X;Y;Width;Height\nA.PNG;Mass.;32,0;10;32;40\n;;;;;\n"),
    ("boxes.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\na,256,200,mass,64,20,128,100"),
]


def read(folder, name, text, image=None):
    write(folder / "a.png", image or encoded(WIDE))
    write(folder / name, text.encode(errors="replace"))
    catalog = open_source(folder)
    return catalog, read_examples(catalog, catalog.cases, 32)[0]


@pytest.mark.parametrize(("name", "text"), FORMS)
def test_every_form_gives_the_same_box(tmp_path, name, text):
    catalog, examples = read(tmp_path, name, text)
    assert catalog.findings == ("mass",) and examples.box_label.tolist() == [["mass"]]
    np.testing.assert_allclose(examples.boxes, [[[0.25, 0.1, 0.5, 0.5]]])


def test_boxes_are_in_the_upright_picture_of_any_format(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for image in (encoded(np.rot90(WIDE), "JPEG", exif=exif), dicom(WIDE)):
        boxes = read(tmp_path, "boxes.csv", CSV, image)[1].boxes
        np.testing.assert_allclose(boxes, [[[0.25, 0.1, 0.5, 0.5]]])


def test_an_image_without_annotation_is_healthy_only_if_its_folder_says_so(tmp_path):
    write(tmp_path / "Normal" / "b.png", film())
    write(tmp_path / "c.png", film())
    catalog = read(tmp_path, "a.xml", VOC)[0]
    assert {case.file: case.label for case in catalog.cases} == {
        "a.png": "mass",
        "Normal/b.png": "No Finding",
    }
    assert list(catalog.left_out.values()) == [1]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("b.csv", CSV.replace("64,50", "64,150"), r"a.png: the mass box .* outside .* 128 x 100"),
        ("b.csv", CSV.replace("64,50", "32,50"), "a.png: .* has no size"),
        ("b.csv", CSV.replace("32,10,64,50", "0.1,0.1,0.5,0.5"), "a.png: .* expected pixels"),
        ("b.csv", CSV.replace("64,50", "64,"), "b.csv, line 2: the ymax is ''"),
        ("b.csv", CSV.replace("64,", '"1,024",'), "write 1024 or 1.024"),
        ("b.csv", CSV + "a.png,normal,,,,", "a.png is both healthy and 'mass'"),
        ("a.xml", VOC.replace(">256<", ">150<"), "a.png: .* was it turned"),
        ("b.csv", CSV.replace("mass", "0"), "pass --label 0=NAME"),
        ("b.csv", 'file,label,bbox\na.png,mass,"[1, 2, 3, 4]"', "'bbox' seems to hold boxes"),
        ("a.txt", "0 40 40 10 10", "a.txt: .* expected shares"),
        ("a.txt", "0 0.5 0.5 0.1 0.1 0.93", "a.txt: a line has 6 numbers"),
        ("a.xml", VOC[:-9], "a.xml: is not valid XML"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]>' + VOC, "a.xml: is not valid XML"),
        ("c.json", COCO.replace('"image_id": 7', '"image_id": 8'), "c.json: .* unknown id"),
        ("c.json", COCO.replace("file_name", "name"), "c.json: .* 'file_name' is missing"),
        ("c.json", COCO.replace("a.png", "b.png"), "c.json: no such file: 'b.png'"),
    ],
)
def test_unusable_annotations_name_the_file_and_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, text)


@pytest.mark.parametrize("text", ["1250.5", "1,250.5", "1.250,5", "1\u00a0250,5", " 1250,50 "])
def test_numbers_as_spreadsheets_write_them(text):
    assert number(text, "x") == 1250.5


def test_an_empty_xml_among_others_is_not_passed_over(tmp_path):
    write(tmp_path / "b.xml", b"")
    with pytest.raises(InputError, match=r"b\.xml: is not valid XML"):
        read(tmp_path, "a.xml", VOC)


def test_damaged_annotations_give_boxes_or_an_input_error(tmp_path_factory):
    pieces = st.sampled_from(["", "nan", "-1", "1e999", "null", "[]", "{}", '"', "<", "|", "\0"])

    @given(st.sampled_from(FORMS), st.integers(0, 250), st.integers(0, 6), pieces | st.text())
    def check(form, at, length, damage):
        text = form[1][:at] + damage + form[1][at + length :]
        with contextlib.suppress(InputError):
            boxes = read(tmp_path_factory.mktemp("fuzz"), form[0], text)[1].boxes
            assert ((boxes >= 0) & (boxes <= 1)).all()

    check()


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("data.yaml", "names: [nodule, Mass]"),
        ("set.yml", "names:\n  0: nodule\n  1: mass"),
        ("labels/classes.txt", "nodule\r\nmass\r\n"),
    ],
)
def test_yolo_folders(tmp_path, name, names):
    write(tmp_path / name, names.encode())
    for split, stem, text in [("train", "a", "1 0.375 0.3 0.25 0.4\n"), ("val", "b", "")]:
        write(tmp_path / "images" / split / f"{stem}.png", WIDE)
        write(tmp_path / "labels" / split / f"{stem}.txt", text.encode())
    write(tmp_path / "images" / "train" / "unread.png", WIDE)
    catalog = open_source(tmp_path)
    facts = [(case.label, case.split) for case in catalog.cases]
    assert facts == [("mass", "train"), ("No Finding", "validation")]
    assert sum(catalog.left_out.values()) == 1
    boxes = read_examples(catalog, catalog.cases, 32)[0].boxes
    np.testing.assert_allclose(boxes[0], [[0.25, 0.1, 0.5, 0.5]])


def test_most_readers_decide_each_finding_and_box(tmp_path):
    rows = """file,label,rad_id,xmin,ymin,xmax,ymax
        a,mass,1,10,10,30,30
        a,mass,2,14,14,34,34
        a,mass,2,70,70,90,90
        a,nodule,3,50,50,60,60
        b,normal,1
        b,normal,2
        b,mass,3,10,10,30,30
        c,normal,1
        c,mass,2,10,10,30,30"""
    for name in "bc":
        write(tmp_path / f"{name}.png", WIDE)
    catalog = read(tmp_path, "t.csv", rows)[0]
    a, b = catalog.cases
    assert (a.label, a.unknown, b.label, b.boxes) == ("mass", ("nodule",), "No Finding", ())
    assert [box.corners for box in a.boxes] == [(12, 12, 32, 32)]
    assert catalog.left_out == {"have readers who disagree": 1}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", CSV + "b.png,mass,,,,"),
        ("t.csv", CSV + "b.png,mass,0,0,0,0"),
        ("b.xml", "<annotation><object><name>mass</name></object></annotation>"),
        ("b.xml", CVAT.replace("a.png", "b.png").format('<tag label="mass"/>')),
        ("c.json", COCO.replace("a.png", "b.png").replace("[16, 5, 16, 20]", "[]")),
    ],
)
def test_a_sick_film_with_no_box_keeps_its_finding(tmp_path, name, text):
    write(tmp_path / "b.png", WIDE)
    cases = {case.file: case for case in read(tmp_path, name, text)[0].cases}
    assert (cases["b.png"].label, cases["b.png"].boxes) == ("mass", ())


def test_a_film_with_no_box_in_a_diseases_folder_is_not_healthy(tmp_path):
    names = ["tb/1.png", "tb/2.png", "health/3.png", "other/4.png"]
    for name in names:
        write(tmp_path / "imgs" / name, WIDE)
    coco = json.loads(COCO) | {
        "images": [{"id": 7 + i, "file_name": n} for i, n in enumerate(names)]
    }
    write(tmp_path / "json" / "all.json", json.dumps(coco).encode())
    labels = [case.label for case in open_source(tmp_path).cases]
    assert labels == ["mass", "mass", "No Finding", "other"]


@pytest.fixture
def nih(tmp_path):
    """Sixty patients are listed, and the images of the first forty are there, at 128 px."""
    rows, boxes = ["Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Sex"], []
    lists = {"train_val_list.txt": [], "test_list.txt": []}
    for patient in range(1, 61):
        finding = ["No Finding", "Infiltration|Mass", "Hernia", "No Finding"][patient % 4]
        for name in (f"{patient:08}_000.png", f"{patient:08}_001.png"):
            rows.append(f"{name},{finding},0,{patient},{'412Y' if patient == 1 else '058Y'},F")
            lists["test_list.txt" if patient % 3 == 0 else "train_val_list.txt"].append(name)
            boxes += [f"{name},Infiltrate,256,512,256,128"] * (patient % 4 == 1)
            if patient <= 40:
                image = encoded(film(patient=patient, visit=int(name[-5])), "JPEG")
                write(tmp_path / "images_001" / "images" / name.replace("png", "jpg"), image)
    tables = lists | {"Data_Entry_2017.csv": rows}
    tables["BBox_List_2017.csv"] = ["Image Index,Finding Label,Bbox [x,y,w,h],,,", *boxes]
    for name, lines in tables.items():
        write(tmp_path / name, "\r\n".join(lines).encode())
    return tmp_path


def built(name, source, tmp_path_factory):
    options = {"source": source, "image_size": 32, "data_dir": tmp_path_factory.mktemp("tfds")}
    builder = tfds.builder(name, **options)
    builder.download_and_prepare()
    splits = {split: list(tfds.as_numpy(data)) for split, data in builder.as_dataset().items()}
    patients = {split: {int(one["file"][-16:-8]) for one in some} for split, some in splits.items()}
    assert sum(map(len, patients.values())) == len(set.union(*patients.values()))
    return np.array(builder.classes), splits, patients


def test_a_partial_nih_download_keeps_the_official_lists(nih, tmp_path_factory):
    classes, splits, patients = built("nih", nih, tmp_path_factory)
    assert len(classes) == 15 and classes[0] == "No Finding"
    assert patients["test"] == set(range(3, 41, 3))
    (first,) = [one for some in splits.values() for one in some if b"00000001_000" in one["file"]]
    assert classes[first["label"] > 0].tolist() == ["Infiltration", "Mass"] and np.isnan(
        first["age"]
    )


def test_nih_boxes_fit_resized_copies_and_have_their_own_split(nih, tmp_path_factory):
    classes, splits, _ = built("nih_boxes", nih, tmp_path_factory)
    boxed = {
        split: [one for one in some if one["box_label"].any()] for split, some in splits.items()
    }
    assert {split: len(some) for split, some in boxed.items()} == {
        "train": 14,
        "validation": 2,
        "test": 4,
    }
    assert len(classes) == 9 and classes[boxed["test"][0]["box_label"]].tolist() == ["Infiltration"]
    np.testing.assert_allclose(boxed["test"][0]["boxes"], [[0.25, 0.5, 0.5, 0.625]])
    assert sum(map(len, splits.values())) == 60  # hernias are not healthy, and are never boxed


def test_merged_sources_build_with_unknown_findings(nih, rsna, tmp_path_factory):
    options = {"image_size": 32, "data_dir": tmp_path_factory.mktemp("tfds")}
    builder = tfds.builder(
        "chest_merged", source=open_source([rsna(), nih]).for_detection(), **options
    )
    builder.download_and_prepare()
    classes, kinds = np.array(builder.classes), set()
    for one in tfds.as_numpy(builder.as_dataset("train")):
        unknown = classes[one["label"] < 0].tolist()
        kinds.add((*classes[one["label"] > 0], len(unknown), "Lung Opacity" in unknown))
    assert kinds == {
        ("No Finding", 0, False),
        ("Lung Opacity", 15, False),
        ("Other Abnormality", 14, False),
        ("No Finding", 1, False),
        ("Infiltration", "Mass", 2, True),
        ("Hernia", 2, True),
    }


def test_the_real_nih_tables(real_data):
    catalog = open_source(real_data / "nih_512.zip")
    assert len(catalog.cases) == 1954
    assert sum(len(case.boxes) for case in catalog.for_detection().cases) == 781
