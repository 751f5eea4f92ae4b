"""One folder for each class: ``[split/]class/[patient/]image``."""

import posixpath
from pathlib import PurePosixPath

from chest_datasets.catalog import Case, Catalog
from chest_datasets.errors import InputError
from chest_datasets.files import Tree, films, is_junk
from chest_datasets.names import SPLIT_SPELLINGS, tidy

IMAGE_FOLDERS = ("images", "image", "imgs", "img")


def read(tree: Tree) -> Catalog:
    names, left_out = films(tree)
    if not names:
        raise InputError(f"{tree.path}: holds no images")
    wrapping = _wrapping(names)
    facts: dict[str, tuple[str, str, str]] = {}
    cases = []
    for name in names:
        if (folder := name.rpartition("/")[0]) not in facts:
            facts[folder] = _facts(tree, name, name.split("/")[wrapping:-1])
        cases.append(Case(name, *facts[folder]))
    _refuse_empty_classes(tree, cases, wrapping)
    description = "class folders"
    if any(case.patient for case in cases):
        description += ", with a folder for each patient"
    return Catalog(str(tree.path), "folders", description, tree, cases, left_out=dict(left_out))


def _wrapping(names: list[str]) -> int:
    """How many outer folders, shared by every image, say nothing about split or class."""
    shared = PurePosixPath(
        posixpath.commonpath([*{name.rpartition("/")[0] for name in names}])
    ).parts
    for depth, part in enumerate(shared):
        if tidy(part) in SPLIT_SPELLINGS:
            return depth
    is_a_class = all(name.count("/") == len(shared) for name in names)
    return max(len(shared) - is_a_class, 0)


def _facts(tree: Tree, name: str, folders: list[str]) -> tuple[str, str, str]:
    """The class, patient and split that an image's folders give."""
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
    patient = next((part for part in parts[1:] if part not in IMAGE_FOLDERS), "")
    return parts[0], patient, SPLIT_SPELLINGS.get(split, "")


def _refuse_empty_classes(tree: Tree, cases: list[Case], wrapping: int) -> None:
    root = "/".join(PurePosixPath(cases[0].file).parts[:wrapping])
    known = {case.label for case in cases} | set(SPLIT_SPELLINGS)
    splits = [posixpath.join(root, n) for n in tree.subfolders(root) if tidy(n) in SPLIT_SPELLINGS]
    for parent in splits or [root]:
        for name in tree.subfolders(parent):
            if (
                not is_junk(name)
                and tidy(name) not in known
                and not _holds_files(tree, parent, name)
            ):
                raise InputError(
                    f"{tree.path / parent / name}: this class folder holds no images; "
                    "fill it or remove it"
                )


def _holds_files(tree: Tree, parent: str, folder: str) -> bool:
    """A folder of masks, heat maps, tables or a run's results is not a class."""
    prefix = posixpath.join(parent, folder, "")
    documents = (".pdf", ".doc", ".docx", ".zip", ".gz", ".tar", ".npy", ".npz")
    return any(name.startswith(prefix) and not name.endswith(documents) for name in tree.names)
