"""One folder for each class: ``[split/]class/[patient/]image``."""

import posixpath
from pathlib import PurePosixPath

from chest_datasets.catalog import Case, Catalog
from chest_datasets.errors import InputError
from chest_datasets.files import Tree, is_junk, may_be_image
from chest_datasets.names import SPLIT_SPELLINGS, tidy

_NOT_A_PATIENT = ("images", "image", "imgs", "img")


def read(tree: Tree) -> Catalog:
    names = [name for name in tree.names if may_be_image(name)]
    if not names:
        raise InputError(f"{tree.path}: holds no images")
    wrapping = _wrapping(names)
    cases = [_case(tree, name, PurePosixPath(name).parts[wrapping:-1]) for name in names]
    _refuse_empty_classes(tree, cases, wrapping)
    description = "class folders"
    if any(case.patient for case in cases):
        description += ", with a folder for each patient"
    return Catalog(str(tree.path), "folders", description, tree, cases)


def _wrapping(names: list[str]) -> int:
    """How many outer folders, shared by every image, say nothing about split or class."""
    shared = PurePosixPath(posixpath.commonpath([posixpath.dirname(name) for name in names])).parts
    for depth, part in enumerate(shared):
        if tidy(part) in SPLIT_SPELLINGS:
            return depth
    is_a_class = all(name.count("/") == len(shared) for name in names)
    return max(len(shared) - is_a_class, 0)


def _case(tree: Tree, name: str, folders: tuple[str, ...]) -> Case:
    parts = [tidy(folder) for folder in folders]
    # Both train/normal and normal/train are common.
    split = next((part for part in parts[:2] if part in SPLIT_SPELLINGS), "")
    if split:
        parts.remove(split)
    if not parts:
        raise InputError(
            f"{tree.path / name}: is in no class folder; expected CLASS/image, "
            "SPLIT/CLASS/image, or a CSV with the columns file and label"
        )
    patient = next((part for part in parts[1:] if part not in _NOT_A_PATIENT), "")
    return Case(name, parts[0], patient, SPLIT_SPELLINGS.get(split, ""))


def _refuse_empty_classes(tree: Tree, cases: list[Case], wrapping: int) -> None:
    root = "/".join(PurePosixPath(cases[0].file).parts[:wrapping])
    known = {case.label for case in cases} | set(SPLIT_SPELLINGS)
    splits = [posixpath.join(root, n) for n in tree.subfolders(root) if tidy(n) in SPLIT_SPELLINGS]
    for parent in splits or [root]:
        for name in tree.subfolders(parent):
            if not is_junk(name) and tidy(name) not in known:
                raise InputError(
                    f"{tree.path / parent / name}: this class folder holds no images; "
                    "fill it or remove it"
                )
