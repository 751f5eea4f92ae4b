"""The paediatric pneumonia set of Kermany et al., from Kaggle or Mendeley Data.

Its traps:

- Kaggle's zip holds the set twice, and Mendeley's version 3 holds retinal scans as well.
- ``val`` has 16 images and no viral case, so it joins ``train``.
- ``personN`` is reused across subtypes and splits: a patient is the number and the subtype.
- Normal images are larger and sharper than the others, which a model can learn instead of disease.
"""

from pathlib import PurePosixPath

from chest_datasets.catalog import Case, Catalog
from chest_datasets.errors import InputError
from chest_datasets.files import Tree, films
from chest_datasets.names import KERMANY_PATIENTS, SPLIT_SPELLINGS, tidy

CREDIT = (
    "Kermany, Zhang and Goldbaum (2018), Labeled Optical Coherence Tomography (OCT) and "
    "Chest X-Ray Images for Classification, Mendeley Data rscbjbr9sj; CC BY 4.0"
)


def _case(name: str) -> Case | None:
    *folders, file = map(tidy, name.split("/"))
    split = SPLIT_SPELLINGS.get(folders[-2], "") if len(folders) > 1 else ""
    for label, pattern in KERMANY_PATIENTS.items():
        patient = pattern.match(file)
        if patient and folders[-1:] == ["normal" if label == "normal" else "pneumonia"]:
            return Case(name, label, patient[0], "train" if split == "validation" else split)
    return None


def recognise(tree: Tree) -> Catalog | None:
    names, left_out = films(tree)
    names = [name for name in names if "chest_xray/" in name.casefold()] or names
    parents = {name.rpartition("/")[0] for name in names}
    if not {tidy(parent.rpartition("/")[2]) for parent in parents} <= {"normal", "pneumonia", ""}:
        return None
    parsed = {name: _case(name) for name in names}
    strangers = [name for name, case in parsed.items() if case is None]
    if 2 * len(strangers) >= len(names):
        return None
    if strangers:
        raise InputError(
            f"{tree.path / strangers[0]}: this is the Kermany set, whose labels and patients come "
            f"from file names, but {len(strangers)} names do not fit; move those files out, or "
            "list all the images in a CSV"
        )
    once = {(case.split, PurePosixPath(name).name): case for name, case in parsed.items() if case}
    description = "the Kermany paediatric pneumonia set"
    cases = list(once.values())
    return Catalog(
        str(tree.path),
        "kermany",
        description,
        tree,
        cases,
        CREDIT,
        any_disease="pneumonia",
        left_out=dict(left_out),
    )
