"""Several sources as one catalog, in which each is a site."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from chest_datasets.catalog import Case, Catalog, Files
from chest_datasets.errors import InputError
from chest_datasets.labels import key_of
from chest_datasets.names import (
    NO_FINDING,
    findings_of,
    finds_nothing,
    label_of,
    sounds_healthy,
    sounds_normal,
    split_named,
    tidy,
)


class _FilesBySite:
    def __init__(self, files: dict[str, Files]) -> None:
        self._files = files

    def read(self, name: str) -> bytes:
        site, _, rest = name.partition("/")
        return self._files[site].read(rest)

    def stamp(self, name: str) -> bytes:
        site, _, rest = name.partition("/")
        return self._files[site].stamp(rest)


def merge(parts: Sequence[Catalog]) -> Catalog:
    """Join the cases. Equal patient ids are one patient, since that can never leak."""
    catalog = _merged(parts)

    def with_boxes(_: bool) -> Catalog:
        return _merged([part.with_boxes(True) if part.with_boxes else part for part in parts])

    return dataclasses.replace(catalog, with_boxes=with_boxes)


def _merged(parts: Sequence[Catalog]) -> Catalog:
    sites = _site_names(parts)
    has_findings = any(part.findings for part in parts)
    healthy = [_healthy(part, has_findings) for part in parts]
    spelled: dict[str, str] = {}
    for part, own in zip(parts, healthy, strict=True):
        for name in part.findings or part.labels:
            if name != own:
                spelled.setdefault(key_of(name), name)
    one_healthy = NO_FINDING if has_findings else next(filter(None, healthy), "")
    cases: list[Case] = []
    notes: list[str] = []
    left_out: Counter[str] = Counter()
    for number, (part, site, own) in enumerate(zip(parts, sites, healthy, strict=True)):
        names = {n: one_healthy if n == own else spelled[key_of(n)] for n in part.labels}
        findings = {*spelled.values()} if has_findings else set()
        split = (
            "" if any(case.split for case in part.cases) else split_named(Path(part.source).stem)
        )
        cases += _cases(part, number, site, split, names, own, findings)
        notes.append(f"{site}: {part.description}, {len(part.cases):,} files.")
        notes += [f"  By its name, it is the {split} split."] * bool(split)
        notes += [f"  Its healthy class is {own}."] * (own not in ("", one_healthy))
        notes += [f"  {note}" for note in part.notes]
        left_out.update(part.left_out)
    diseases = {part.any_disease for part in parts}
    return Catalog(
        " + ".join(part.source for part in parts),
        "merged",
        " + ".join(part.description for part in parts),
        _FilesBySite({site: part.files for site, part in zip(sites, parts, strict=True)}),
        cases,
        "; ".join(dict.fromkeys(part.credit for part in parts if part.credit)),
        synthetic=any(part.synthetic for part in parts),
        findings=tuple(spelled.values()) if has_findings else (),
        any_disease=diseases.pop() if len(diseases) == 1 else "disease",
        left_out=dict(left_out),
        notes=(*notes, *_shared_ids(parts, sites)),
        parts=tuple(parts),
    )


def _site_names(parts: Sequence[Catalog]) -> list[str]:
    """Each source's own name, or its folder's if that tells them apart. Never a whole path."""
    paths = [Path(part.source).absolute() for part in parts]
    own = [tidy(path.stem if path.is_file() else path.resolve().name) for path in paths]
    names = [
        name if own.count(name) == 1 else tidy(f"{path.parent.name}-{name}")
        for name, path in zip(own, paths, strict=True)
    ]
    return [name if names.count(name) == 1 else f"{name}-{i}" for i, name in enumerate(names, 1)]


def _healthy(part: Catalog, has_findings: bool) -> str:
    """The source's healthy class, or nothing for a source of diseases only."""
    found = list(filter(sounds_healthy, part.labels))
    if part.findings:
        return next(iter(found), NO_FINDING)
    found = list(filter(finds_nothing, found)) or found
    if (has_findings and not found and len(part.labels) > 1) or len(found) > 1:
        raise InputError(
            f"{part.source} does not say which class is healthy; pass --label CLASS=normal with "
            f"one of: {', '.join(part.labels)}"
        )
    return "".join(found)


def _cases(
    part: Catalog,
    number: int,
    site: str,
    split: str,
    names: dict[str, str],
    healthy: str,
    findings: set[str],
) -> list[Case]:
    unlabelled = findings - set(names.values())
    ruled_out = set(map(key_of, part.also_rules_out))
    is_normal = part.healthy_is_normal or sounds_normal(healthy)
    doubts = {name for name in unlabelled if not is_normal and key_of(name) not in ruled_out}

    @cache
    def relabelled(label: str, unknown: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
        new = label_of(map(names.__getitem__, findings_of(label) if part.findings else [label]))
        others = doubts if label == healthy else unlabelled
        return new, tuple(sorted(others | {names[name] for name in unknown}))

    cases = []
    for case in part.cases:
        label, unknown = relabelled(case.label, case.unknown)
        cases.append(
            dataclasses.replace(
                case,
                file=f"{site}/{case.file}",
                label=label,
                unknown=unknown,
                split=case.split or split,
                site=f"{site}/{case.site}" if case.site else site,
                boxes=tuple(dataclasses.replace(b, label=names[b.label]) for b in case.boxes),
                part=number,
            )
        )
    return cases


def _shared_ids(parts: Sequence[Catalog], sites: list[str]) -> list[str]:
    ids = [{case.patient for case in part.cases} - {""} for part in parts]
    return [
        f"{len(shared):,} patient ids are in both {sites[i]} and {sites[j]}. Each is taken to be "
        "one person, and kept in one split; if they are not, give one source's ids a prefix."
        for i, j in itertools.combinations(range(len(parts)), 2)
        if (shared := ids[i] & ids[j])
    ]
