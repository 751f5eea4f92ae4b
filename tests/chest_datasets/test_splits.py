import hashlib
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chest_datasets.catalog import Case, Catalog
from chest_datasets.errors import InputError
from chest_datasets.hashes import near_pairs, picture_hash
from chest_datasets.images import read_frames
from chest_datasets.pixels import Header, resize
from chest_datasets.scan import Scan
from chest_datasets.splits import assign
from helpers import encoded, film

SET = Catalog("set", "table", "", None, [])


def scan(picture, patient="", label="normal", split="", encoding=""):
    """Scans of one ``picture`` are near duplicates; with one ``encoding`` too, exact ones."""
    bits = np.frombuffer(hashlib.sha256(str(picture).encode()).digest(), np.uint8)
    digest = hashlib.sha256(f"{picture}/{encoding}".encode()).digest()
    case = Case(f"{picture}{patient}{label}{split}{encoding}", label, str(patient), split)
    return Scan(case, None, Header(), 1, 1, 1, digest, bits)


def cohort(split=""):
    return [scan(f"c{i}", f"c{i}", ("normal", "tb")[i % 2], split) for i in range(40)]


EXTRA = st.builds(
    scan,
    st.integers(0, 25),
    st.sampled_from(["", *"abcdefgh"]),
    st.sampled_from(["normal", "tb"]),
    st.sampled_from(["", "train", "test"]),
    st.sampled_from("xy"),
)


@given(st.lists(EXTRA, max_size=30))
def test_no_patient_or_picture_is_ever_on_two_sides(extra):
    scans = cohort() + extra
    sides = defaultdict(set)
    for one, split in zip(scans, assign(scans, SET).splits, strict=True):
        assert split == "test" or one.case.split != "test"
        if split:
            sides[one.hash.tobytes()].add(split)
            sides[one.case.patient or one.case.file].add(split)
    assert all(len(found) == 1 for found in sides.values())


def test_held_out_shares_do_not_favour_patients_with_many_images():
    scans = [
        scan(f"{p}-{visit}", p, ("normal", "tb")[p % 2])
        for p in range(1000)
        for visit in range(8 if p % 5 == 0 else 1)
    ]
    splits = assign(scans, SET).splits
    for split in ("validation", "test"):
        assert splits.count(split) / len(scans) == pytest.approx(0.15, abs=0.03)
    assert assign(scans[::-1], SET).splits == splits[::-1]


def test_what_is_left_out_is_counted():
    extra = [
        scan("leak", "p", split="train"),
        scan("leak", "q", split="test", encoding="jpeg"),
        scan("c0", "r", split="train"),
        scan("both", "s", "normal", "train"),
        scan("both", "t", "tb", "train"),
    ]
    assignment = assign(cohort("train") + extra, SET)
    assert assignment.left_out == {
        "shared a patient or a picture with the test split": 1,
        "were exact duplicates": 1,
        "had conflicting labels": 2,
    }
    assert Counter(assignment.splits) == {"train": 34, "validation": 6, "test": 1, "": 4}


def test_too_few_patients():
    scans = cohort() + [scan(i, "only", "fungal") for i in range(9)]
    with pytest.raises(InputError, match=r"too few patients.*'fungal' image \(1 distinct"):
        assign(scans, SET)


def test_patients_that_a_parent_model_has_seen_are_only_trained_on():
    scans = [*cohort(), scan("visit", "c1", "tb")]
    drawn = assign(scans, SET).splits
    seen = [drawn.index("validation"), drawn.index("test"), 40]
    splits = assign(scans, SET, np.stack([scans[i].hash for i in seen])).splits
    assert splits == ["train" if i in (*seen, 1) else split for i, split in enumerate(drawn)]
    with pytest.raises(InputError, match="parent model has seen 20 of those 20 patients"):
        assign(scans, SET, np.stack([one.hash for one in scans]))


def test_seen_patients_leave_a_given_test_split():
    scans = [*cohort("train"), scan("a", "p", split="train"), scan("b", "p", split="test")]
    assignment = assign(scans, SET, scans[40].hash[None])
    assert assignment.splits[40:] == ["train", ""] and sum(assignment.left_out.values()) == 1


def test_hashes_match_copies_and_nothing_else():
    originals = [film("bacterial", 1000 + i) for i in range(30)]
    copies = [
        next(read_frames(encoded(resize(x, 90), "JPEG", quality=80))).pixels for x in originals
    ]
    hashes = [np.stack([picture_hash(x) for x in pictures]) for pictures in (originals, copies)]
    assert list(near_pairs(*hashes)) == [(i, i) for i in range(30)]
