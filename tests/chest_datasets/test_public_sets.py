import numpy as np
import pytest

from chest_datasets.errors import InputError
from chest_datasets.examples import read_examples
from chest_datasets.reading import Reading
from chest_datasets.scan import Scanner
from chest_datasets.sources import open_source
from chest_datasets.splits import assign
from helpers import class_folders, encoded, film, write


def assigned(catalog):
    scans = [scan for scan, _ in Scanner(catalog, 8)]
    assignment = assign(scans, catalog)
    return assignment, {s.case.file: x for s, x in zip(scans, assignment.splits, strict=True)}


@pytest.mark.parametrize(
    ("suffix", "box"),
    [("jpg", "256,512,256,128"), ("dcm", "256,512,256,128"), ("png", "32,64,32,16")],
)
def test_rsna_in_part_and_at_any_size(rsna, suffix, box):
    root = rsna(suffix, 3, box)
    write(root / "headers.csv", b"patientId,age,sex,view\nid-0,51,F,PA\nid-1,155,M,AP")
    write(root / "test_list.txt", b"id-2\r\n")
    for source in (root, root / "stage_2_train_labels.csv"):
        catalog = open_source(source).for_detection()
        assert [(c.label, c.unknown, c.split, c.age, c.view) for c in catalog.cases] == [
            ("No Finding", (), "train", 51, "pa"),
            ("Lung Opacity", ("Other Abnormality",), "train", None, "ap"),
            ("Other Abnormality", (), "test", None, ""),
        ]
    examples = read_examples(catalog, catalog.cases, 8)[0]
    np.testing.assert_allclose(examples.boxes[1, 0], [0.25, 0.5, 0.5, 0.625])
    assert examples.unknown.tolist() == ["", "Other Abnormality", ""]
    assert sum(catalog.left_out.values()) == 1
    assert len(open_source(root, Reading(where={"View Position": ["AP"]})).cases) == 1


def test_rsna_without_its_classes_says_what_healthy_means(rsna):
    root = rsna(count=3)
    (root / "stage_2_detailed_class_info.csv").unlink()
    catalog = open_source(root)
    assert catalog.labels == ["Lung Opacity", "No Finding"]
    assert "every film without an opacity counts as healthy" in " ".join(catalog.understood)


def test_rsnas_split_survives_re_encoding(rsna):
    first, second = (assigned(open_source(rsna(suffix)))[0].splits for suffix in ("jpg", "png"))
    assert first == second and set(first) == {"train", "validation", "test"}


def test_cohens_collection(tmp_path):
    rows = """patientid,offset,sex,age,finding,intubated,view,modality,folder,filename,notes,
2,0,M,65,Pneumonia/Viral/COVID-19,N,PA,X-ray,images,a.jpeg,"fever,
cough",
2,3,M,65,Pneumonia/Viral/COVID-19,Y,L,X-ray,images,b.jpeg,,
3,,F,,Pneumonia/Bacterial/Klebsiella,,AP Supine,X-ray,images,c.jpeg,,
4,,F,,No Finding,,PA,X-ray,images,d.jpeg,,
5,,F,,todo,,PA,X-ray,images,e.jpeg,,
6,,F,,Pneumonia/Viral/COVID-19,,Axial,CT,volumes,f.nii.gz,,"""
    write(tmp_path / "metadata.csv", rows.encode())
    for name in "abcde":
        write(tmp_path / "images" / f"{name}.jpeg", b"x")

    def labels(**options):
        return [case.label for case in open_source(tmp_path, Reading(**options)).cases]

    assert labels() == ["pneumonia/viral/covid-19", "pneumonia/bacterial/klebsiella", "no finding"]
    assert list(open_source(tmp_path).left_out.values()) == [1, 1, 1]
    wider = {"Pneumonia": "other", "Pneumonia/Viral/COVID-19": "covid"}
    assert labels(labels=wider) == ["covid", "other", "no finding"]
    assert len(labels(where={"view": ["L", "PA"]})) == 3


def test_merged_classes_share_one_healthy_class_and_their_patients(tmp_path):
    for name in ("a/Normal/1/x.png", "a/TB/2/y.png", "b/healthy/1/x.png", "b/covid/3/y.png"):
        write(tmp_path / name, film(patient=1000 + sum(name.encode())))
    catalog = open_source([tmp_path / "a", tmp_path / "b"])
    examples = read_examples(catalog, catalog.cases, 8)[0]
    assert examples.label.tolist() == ["normal", "tb", "covid", "normal"]
    assert examples.site.tolist() == ["a", "a", "b", "b"]
    assert examples.patient[0] == examples.patient[3] and len(set(examples.patient)) == 3
    assert "1 patient ids are in both a and b" in " ".join(catalog.understood)
    with pytest.raises(InputError, match="given twice"):
        open_source([tmp_path / "a", tmp_path / "b" / ".." / "a"])


def test_sources_named_as_splits_are_those_splits(tmp_path):
    sources = [class_folders(tmp_path / name, 1) for name in ("train", "test_set")]
    assert {(case.site, case.split) for case in open_source(sources).cases} == {
        ("train", "train"),
        ("test_set", "test"),
    }


@pytest.mark.parametrize(("healthy", "unknown"), [("normal", 0), ("negative", 2)])
def test_only_normal_rules_out_another_sources_findings(rsna, tmp_path, healthy, unknown):
    other = class_folders(tmp_path / "other", 1, names={healthy: "normal", "tb": "viral"})
    well, ill = open_source([rsna(count=3), other]).cases[3:]
    assert (well.label, len(well.unknown)) == ("No Finding", unknown)
    assert (ill.label, ill.unknown) == ("tb", ("Lung Opacity", "Other Abnormality"))


def test_a_picture_in_two_sources_is_kept_once_with_what_both_know(rsna, tmp_path):
    root = rsna()
    write(root / "test_list.txt", b"id-1")
    other = class_folders(tmp_path / "other", 8, names={"normal": "normal", "tb": "viral"})
    write(other / "tb" / "copy.png", encoded(film(patient=2001)))
    assignment, splits = assigned(open_source([root, other]))
    file = "rsna/stage_2_train_images/id-1.jpg"
    assert (splits[file], splits["other/tb/copy.png"]) == ("test", "")
    (case,) = [case for case in assignment.cases if case.file == file]
    assert (case.label, case.unknown) == ("Lung Opacity|tb", ("Other Abnormality",))
    tested = [file.split("/")[0] for file, split in splits.items() if split == "test"]
    assert tested == ["rsna", "other", "other"]


def test_the_demo_merges_for_a_detector(rsna):
    catalog = open_source([rsna(count=3), "demo"]).for_detection()
    assert catalog.findings == ("Lung Opacity", "Other Abnormality", "bacterial", "viral")
    assert catalog.synthetic and catalog.cases[3].label == "No Finding"


def test_the_real_adult_sets(real_data):
    names = ("rsna_224.zip", "nih_512.zip", "nih_more_224.zip")
    catalog = open_source([real_data / name for name in names]).for_detection()
    assert (len(catalog.cases), len(catalog.findings)) == (10_070 + 1954 + 773, 16)
    assert sum(len(case.boxes) for case in catalog.cases) == 1813 + 781
    assert sum(case.split == "test" for case in catalog.cases) == 125 + 115 + 116
