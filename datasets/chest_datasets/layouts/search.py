"""Find the labels in a folder or archive, and pass over no file that may hold them."""

import dataclasses
import posixpath
import re
from collections import Counter

from chest_datasets import tables
from chest_datasets.catalog import Case, Catalog
from chest_datasets.errors import InputError
from chest_datasets.files import Tree, films
from chest_datasets.layouts import annotations, folders, kermany, nih, rsna, table, yolo
from chest_datasets.layouts.columns import places_named, roles_of
from chest_datasets.layouts.label_cells import Labels, looks_like_labels
from chest_datasets.layouts.locator import Locator
from chest_datasets.names import bare, sounds_healthy
from chest_datasets.reading import Reading
from chest_datasets.tables import Table, listed

_NOT_READ = (".xls", ".ods", ".parquet")
_ANNOTATIONS = (".json", ".jsonl", ".xml")
_OUR_JSON = re.compile(rb'"(probabilities|class_balance|header_limits)"\s*:')
_MOST_LISTS = 10
"""More text files than this in one folder are one for each image."""
_USE_FOLDERS = "If the folders are the classes, pass --column label="


@dataclasses.dataclass
class _Tables:
    """What became of each table."""

    understood: list[table.Sheet] = dataclasses.field(default_factory=list)
    unlabelled: dict[str, Table] = dataclasses.field(default_factory=dict)
    errors: dict[str, InputError] = dataclasses.field(default_factory=dict)


def read(tree: Tree, reading: Reading) -> Catalog:
    catalog = nih.recognise(tree) or rsna.recognise(tree) or _read(tree, reading)
    unused = [
        name
        for name in sorted(set(tree.documents) - set(catalog.tables))
        if name.casefold().endswith((*tables.SUFFIXES, *_NOT_READ, *_ANNOTATIONS))
    ]
    note = f"Files not used: {listed(unused, most=5)}."
    return dataclasses.replace(catalog, notes=catalog.notes + (note,) * bool(unused))


def _read(tree: Tree, reading: Reading) -> Catalog:
    found = _tables(tree, reading)
    if reading.columns.get("label") == "" and not reading.columns.get("findings"):
        return kermany.recognise(tree) or _with_patients(folders.read(tree), tree, found, reading)
    top = posixpath.commonpath([min(tree.names), max(tree.names)]) if len(tree.names) > 1 else ""
    at_top = [sheet for sheet in found.understood if posixpath.dirname(sheet.name) == top]
    if not at_top and (
        boxed := annotations.recognise(tree, reading) or yolo.recognise(tree, reading)
    ):
        return _with_patients(boxed, tree, found, reading)
    if found.understood:
        for name, error in found.errors.items():
            # Perhaps it is another split of the same source.
            loaded = _any_table(tree, name)
            if table.split_of(name) and (
                not loaded or not loaded.rows or looks_like_labels(loaded)
            ):
                raise error
        catalog = table.read(tree, at_top or found.understood, reading)
        names, others = films(tree)
        unlisted = len(names) - len({case.file for case in catalog.cases})
        unlisted -= sum(n for why, n in catalog.left_out.items() if "missing" not in why)
        others["are not in the table"] = max(unlisted, 0)
        return dataclasses.replace(catalog, left_out=catalog.left_out | +others)
    try:
        catalog = kermany.recognise(tree) or folders.read(tree)
    except InputError:
        _refuse_unread_labels(tree, found, [])
        raise
    _refuse_unread_labels(tree, found, catalog.labels)
    return _with_patients(catalog, tree, found, reading)


def _tables(tree: Tree, reading: Reading) -> _Tables:
    found = _Tables()
    texts = [name for name in tree.documents if name.casefold().endswith(".txt")]
    crowds = Counter(map(posixpath.dirname, texts))
    names = [name for name in tree.documents if name.casefold().endswith(tables.SUFFIXES)]
    lists = [name for name in texts if crowds[posixpath.dirname(name)] <= _MOST_LISTS]
    for name in [*names, *lists]:
        if found.understood and name not in names and found.understood[0].name in names:
            break
        try:
            loaded = table.load(tree, name, reading)
            if name in names or _is_a_list(loaded):
                found.unlabelled[name] = loaded
                found.understood.append(table.understand(name, loaded, reading))
        except table.OurAnswers:
            continue
        except InputError as error:
            if name in found.unlabelled or name in names:
                found.errors[name] = error
    return found


def _is_a_list(text: Table) -> bool:
    """Unlike credits and notes, a list has a column of a few short words that repeat."""
    columns = ({row[place] for row in text.rows} for place in range(len(text.headings)))
    return looks_like_labels(text) or any(
        1 < len(cells) <= len(text.rows) / 2 and all(re.fullmatch(r"[\w-]{1,30}", c) for c in cells)
        for cells in columns
    )


def _refuse_unread_labels(tree: Tree, found: _Tables, classes: list[str]) -> None:
    """Folder names are the classes only if no other file may say something else."""
    are_classes = len(classes) > 1 and any(map(sounds_healthy, classes))
    words: set[str] = set()
    for name in tree.documents:
        suffix = posixpath.splitext(name)[1].casefold()
        if name not in found.errors and suffix not in (*_NOT_READ, *_ANNOTATIONS):
            continue
        words = words or _words_in_paths(tree)
        if name in found.errors:
            loaded = found.unlabelled.get(name) or _any_table(tree, name)
            text = " ".join(" ".join(row) for row in loaded.rows) if loaded else ""
            is_harmless = are_classes and loaded is not None and not looks_like_labels(loaded)
            is_harmless &= "label" not in bare(name.rpartition("/")[2]) or not text
            is_about_images = loaded is None or _mentions(text, words)
            cause = str(found.errors[name])
        else:
            data = tree.read(name)
            text = (
                ""
                if _OUR_JSON.search(data)
                else f"{name.rpartition('/')[2]} {tables.text_of(data)}"
            )
            is_harmless = not text or (are_classes and suffix in _ANNOTATIONS)
            is_about_images = suffix in _NOT_READ or _mentions(text, words)
            cause = (
                f"{tree.path / name}: may hold the labels, but is not CSV, .xlsx, COCO JSON, "
                "LabelImg or CVAT XML, or YOLO; save it as one of these"
            )
        if not is_harmless and (is_about_images or len(classes) < 2):
            raise InputError(f"{cause}. {_USE_FOLDERS}" if classes else cause)


def _any_table(tree: Tree, name: str) -> Table | None:
    try:
        data = tree.read(name)
        if not data.strip():
            return Table(name, [], [], [])
        return tables.read_table(data, name, lambda row: sum(map(bool, row)) > 1, any)
    except InputError:
        return None


def _words_in_paths(tree: Tree) -> set[str]:
    """What a list would call the images: their names, or those of their patients' folders."""
    paths = [name.casefold().split("/") for name in films(tree)[0]]
    names = {part for path in paths for part in path[1:] or path if any(map(str.isdigit, part))}
    names |= {path[-1] for path in paths} | {path[0] for path in paths if path[0][-1].isdigit()}
    return {word for name in names for word in _words(name)[-2:-1] or _words(name)} | {""}


def _words(text: str) -> list[str]:
    return re.findall(r"[^\"'/\\.,;<>|\s]+", text.casefold())


def _mentions(text: str, words: set[str]) -> bool:
    return not words.isdisjoint(_words(text))


def _with_patients(catalog: Catalog, tree: Tree, found: _Tables, reading: Reading) -> Catalog:
    """A table without labels may still say whose each image is, and in which split."""
    for name, loaded in found.unlabelled.items():
        roles = roles_of(loaded, {**reading.columns, "xmin": "", "label": ""})
        if "file" not in roles or not roles.keys() & {"patient", "split"}:
            continue
        if any(places_named(heading, loaded.headings) for heading in reading.where):
            raise InputError(f"{loaded.where}: --where needs a table that has the labels too")
        sheet = table.Sheet(name, loaded, roles, [])
        labels = Labels(["?"] * len(loaded.rows), [()] * len(loaded.rows))
        rows = {
            row.file: row for row in table.cases_of(sheet, labels, "", Locator(tree), True) if row
        }
        cases = [_with_facts(case, rows.get(case.file)) for case in catalog.cases]
        said = ", ".join(f"{role} is {loaded.headings[place]!r}" for role, place in roles.items())
        catalog = dataclasses.replace(
            catalog,
            cases=cases,
            notes=(*catalog.notes, f"Table {name}, for {len(rows):,} images: {said}."),
            tables=(*catalog.tables, name),
            headings=(*catalog.headings, *loaded.headings),
        )
    return catalog


def _with_facts(case: Case, row: Case | None) -> Case:
    if row is None:
        return case
    ids = (*case.ids, case.patient) if case.patient else case.ids
    patient, split = row.patient or case.patient, row.split or case.split
    return dataclasses.replace(
        row,
        label=case.label,
        patient=patient,
        split=split,
        boxes=case.boxes,
        unknown=case.unknown,
        ids=ids,
    )
