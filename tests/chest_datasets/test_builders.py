import hashlib
import os

import numpy as np
import pytest
import tensorflow_datasets as tfds

import chest_datasets.builders  # noqa: F401  (registers the builders)
from chest_datasets.errors import InputError
from helpers import class_folders, dicom, encoded, film, write


def load(name, source, cache):
    options = {"source": source, "image_size": 128}
    splits, info = tfds.load(name, builder_kwargs=options, data_dir=cache, with_info=True)
    return {split: list(tfds.as_numpy(examples)) for split, examples in splits.items()}, info


def by_file(splits):
    return {example["file"].decode(): example for part in splits.values() for example in part}


def test_class_folders_load_with_the_healthy_class_first(tmp_path):
    splits, info = load("chest_folders", class_folders(tmp_path / "set"), tmp_path / "cache")
    assert info.features["label"].names == ["normal", "bacterial", "viral"]
    assert {k: len(v) for k, v in splits.items()} == {"train": 18, "validation": 3, "test": 3}
    example = by_file(splits)["viral/film1016.png"]
    assert example["label"] == 2
    np.testing.assert_array_equal(example["image"][..., 0], film("viral", 1016))


def test_a_changed_file_is_never_served_from_the_cache(tmp_path):
    source, cache = class_folders(tmp_path / "set"), tmp_path / "cache"
    path = write(source / "normal" / "a.bmp", encoded(film(patient=1), "BMP"))
    before, first = path.stat(), load("chest_folders", source, cache)[1].data_dir
    assert load("chest_folders", source, cache)[1].data_dir == first
    write(path, encoded(film(patient=2), "BMP"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    served = by_file(load("chest_folders", source, cache)[0])["normal/a.bmp"]["image"]
    np.testing.assert_array_equal(served[..., 0], film(patient=2))


@pytest.mark.parametrize("labels", [("0", "1"), ("normal", "2"), ("normal", '肺炎, "old"')])
def test_tables_and_dicom_headers_give_patients_and_groups(tmp_path, labels):
    rows = ["file\tlabel\tsite"]
    for i in range(24):
        tags = {"PatientID": f"p{i // 2}", "PatientAge": "003Y", "PatientSex": "F"}
        write(tmp_path / "set" / f"{i}.dcm", dicom(film(patient=i), **tags))
        rows.append(f"{i}.dcm\t{labels[i // 12]}\tNorth")
    table = write(tmp_path / "set" / "labels.csv", "\n".join(rows).encode())
    splits, info = load("chest_table", table, tmp_path / "cache")
    examples = by_file(splits)
    assert info.features["label"].names == list(labels)
    assert examples["0.dcm"]["patient"] == examples["1.dcm"]["patient"]
    assert len({example["patient"] for example in examples.values()}) == 12
    assert [examples["23.dcm"][k] for k in ("label", "age", "sex", "site")] == [
        1,
        3,
        b"f",
        b"north",
    ]


def test_one_class_is_refused(tmp_path):
    with pytest.raises(InputError, match="only the class 'normal'"):
        load("chest_folders", class_folders(tmp_path / "a", names={"normal": "normal"}), tmp_path)


def test_no_healthy_class_and_seen_pictures(tmp_path):
    source = class_folders(tmp_path / "set", names={"b": "viral", "a": "bacterial"})

    def builder(**options):
        return tfds.builder("chest_folders", source=source, data_dir=tmp_path / "cache", **options)

    with pytest.raises(InputError, match=r"--healthy CLASS.*--no-healthy"):
        builder()
    first = builder(healthy=False)
    first.download_and_prepare()
    assert first.classes == ["a", "b"] and os.stat(first.data_dir).st_mode & 0o077 == 0
    seen = np.stack([one["hash"] for one in tfds.as_numpy(first.as_dataset("test"))])
    second = builder(healthy=False, seen=seen)
    second.download_and_prepare()
    sizes = {name: split.num_examples for name, split in second.info.splits.items()}
    assert sizes == {"train": 14, "validation": 2}


def test_the_config_name_of_stored_runs_is_kept(tmp_path):
    builder = tfds.builder("chest_demo", image_size=64, data_dir=tmp_path)
    expected = hashlib.sha256(f"{builder.fingerprint}normal".encode()).hexdigest()[:24]
    assert builder.builder_config.name == f"64px_{expected}"
    assert ascii(builder.catalog.cases[0]) == (
        "Case(file='normal-0-0.bmp', label='normal', patient='0', split='', age=1, sex='f', "
        "view='', site='', boxes=())"
    )


def test_the_real_kermany_set(real_data, tmp_path):
    splits, info = load("kermany", real_data / "kermany_224.zip", tmp_path)
    assert len(splits["test"]) == 624
    assert len(by_file(splits)) + sum(info.metadata["left_out"].values()) == 5856
    patients = [{example["patient"] for example in part} for part in splits.values()]
    assert sum(map(len, patients)) == len(set.union(*patients))
    assert {example["label"] for example in splits["validation"]} == {0, 1, 2}
