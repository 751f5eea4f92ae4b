"""Apply the parts of a ``Reading`` that hold for every layout, and refuse any that fit nothing."""

import dataclasses
from collections.abc import Sequence

from chest_datasets.catalog import Case, Catalog
from chest_datasets.errors import InputError
from chest_datasets.labels import key_of, levels_of, settle
from chest_datasets.layouts.columns import places_named, places_of
from chest_datasets.layouts.rows import among
from chest_datasets.names import SPLIT_SPELLINGS, findings_of, sounds_healthy, tidy
from chest_datasets.reading import ROLES, Reading
from chest_datasets.tables import listed

_FACTS = ("label", "patient", "split", "age", "sex", "view", "site")


def check_roles(reading: Reading) -> None:
    for role in reading.columns:
        if role not in ROLES:
            raise InputError(f"--column has no role {role!r}; expected one of {', '.join(ROLES)}")


def check_heeded(catalogs: Sequence[Catalog], reading: Reading) -> None:
    """A mistyped heading or label would otherwise change nothing, in silence."""
    source = " + ".join(catalog.source for catalog in catalogs)
    headings = list(dict.fromkeys(h for catalog in catalogs for h in catalog.headings if h))
    for role, heading in reading.columns.items():
        names = heading.split(",") if role == "findings" else [heading]
        if heading and not all(places_named(name, headings) for name in names):
            seen = f"its headings are {listed(headings)}" if headings else "its layout takes none"
            raise InputError(f"{source}: has no column {heading!r} for --column {role}; {seen}")
    for heading in reading.where:
        if not places_named(heading, headings) and not any(_fact(c, heading) for c in catalogs):
            facts = [fact for fact in _FACTS if any(_fact(c, fact) for c in catalogs)]
            seen = listed(headings or facts)
            raise InputError(f"{source}: has no column {heading!r} for --where; it has {seen}")
    labels = sorted({name for c in catalogs for name in c.labels}) if reading.labels else []
    known = {level for name in labels for level in levels_of(name)}
    for old, new in reading.labels.items():
        # Beside findings, a healthy name has become "No Finding" already.
        is_spent = sounds_healthy(new) and any(catalog.findings for catalog in catalogs)
        if key_of(old) not in known and not is_spent:
            raise InputError(f"{source}: has no label {old!r} for --label; it has {listed(labels)}")


def as_asked(catalog: Catalog, reading: Reading) -> Catalog:
    """The cases that ``--where`` keeps, under the names that ``--label`` gives."""
    boxed = catalog.with_boxes
    for heading, values in reading.where.items():
        if not places_named(heading, list(catalog.headings)):
            catalog = _where(catalog, heading, values)
    return dataclasses.replace(
        settle(catalog, reading.labels),
        with_boxes=(lambda merged: as_asked(boxed(merged), reading)) if boxed else None,
    )


def _fact(catalog: Catalog, heading: str) -> str:
    """What the source knows of its cases under a heading such as ``View Position``, if anything."""
    fact = next((fact for fact in _FACTS if places_of(fact, [heading], {})), "")
    is_known = fact and any(getattr(case, fact) not in ("", None) for case in catalog.cases)
    return fact if is_known else ""


def _where(catalog: Catalog, heading: str, values: Sequence[str]) -> Catalog:
    fact = _fact(catalog, heading)
    if not fact:
        return dataclasses.replace(
            catalog, notes=(*catalog.notes, f"It has no {heading} to select by.")
        )

    def texts(case: Case) -> list[str]:
        return findings_of(str(getattr(case, fact)))

    spelled = [SPLIT_SPELLINGS.get(tidy(v), v) if fact == "split" else v for v in values]
    seen = {text for case in catalog.cases for text in texts(case)}
    wanted = among(seen, spelled)
    cases = [case for case in catalog.cases if wanted.intersection(texts(case))]
    asked = f"{heading}={','.join(values)}"
    if not cases:
        raise InputError(
            f"{catalog.source}: no image has {asked}; they have {listed(sorted(seen))}"
        )
    left_out = catalog.left_out | {f"do not have {asked}": len(catalog.cases) - len(cases)}
    return dataclasses.replace(catalog, cases=cases, left_out=left_out)
