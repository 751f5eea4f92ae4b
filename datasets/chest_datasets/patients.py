"""The keys that tie an image to its patient. Images that share any key are one patient's."""

import re
from collections import defaultdict
from collections.abc import Sequence

from chest_datasets.catalog import Case
from chest_datasets.cells import plain_number
from chest_datasets.names import bare, tidy
from chest_datasets.pixels import Header

_PLACEHOLDER = re.compile(r"anon(ymous|ymi[sz]ed)?|unknown|none|null|na|noid|removed|(xxx+)?")
_NAMES = {
    "kermany": re.compile(
        r"(?<![a-z])((?:normal2-)?im-\d{4}(?=-\d{4})|person\d+_(?:bacteria|virus)"
        r"|(?:normal|bacteria|virus)-\d+(?=-\d{4}))[^/]*$(?<!\.dcm)"
    ),
    "nih": re.compile(r"(?:^|/)(000\d{5})_\d{3}(?:[._][^/]*)?$"),
    "chexpert": re.compile(r"(?:^|[/_])(patient\d+)[/_]study\d+[/_]"),
    "mimic": re.compile(r"(?:^|/)(p\d{8})/s\d{8}/"),
}
_AUGMENTED_COPY = re.compile(r"([^/]+)\.rf\.[0-9a-f]{32}\.\w+$")
_MANY_PATIENTS = 5


def header_id(header: Header) -> str:
    """The DICOM ``PatientID``, unless it is a word that anonymisers give everyone."""
    return "" if _PLACEHOLDER.fullmatch(bare(header.patient)) else header.patient


def name_key(file: str) -> str:
    """The patient that a public set's own file name gives.

    >>> name_key("x/person12_virus_35.jpeg"), name_key("00000013_002.png"), name_key("a.png")
    ('kermany person12_virus', 'nih 00000013', '')
    """
    file = file.casefold()
    for source, pattern in _NAMES.items():
        if found := pattern.search(file):
            return f"{source} {found[1]}"
    return ""


def keys_of(case: Case, header: Header) -> tuple[str, ...]:
    """From the table or folder, the DICOM header, and the file's name."""
    stamped = plain_number(tidy(header_id(header)))
    if case.patient and re.fullmatch(r"\d{1,4}", stamped):
        # A table's patient 7 and a header's patient 7 are two numberings.
        stamped = f"dicom {stamped}"
    original = _AUGMENTED_COPY.search(case.file) if ".rf." in case.file else None
    keys = (
        *(case.patient, stamped, name_key(case.file), *case.ids),
        f"dicom {stamped}" if stamped.isdigit() else "",
        header.study_uid and f"study {header.study_uid}",
        original and f"copy {original[1]}",
    )
    return tuple(dict.fromkeys(filter(None, keys)))


def _spans(patients: Sequence[str], keys: Sequence[Sequence[str]]) -> dict[str, set[str]]:
    spans = defaultdict(set)
    for patient, own in zip(patients, keys, strict=True):
        for key in own:
            spans[key].add(patient)
    return spans


def placeholders(cases: Sequence[Case], keys: Sequence[Sequence[str]]) -> set[str]:
    """The keys that some program stamped on every patient whom a source tells apart."""
    found = set()
    for part in {case.part for case in cases}:
        own = [i for i, case in enumerate(cases) if case.part == part]
        patients = [cases[i].patient or cases[i].file for i in own]
        spans, everyone = _spans(patients, [keys[i] for i in own]), len(set(patients))
        found |= {key for key, span in spans.items() if len(span) == everyone >= _MANY_PATIENTS}
        # Some viewers number each patient's exports IM-0001-0001, IM-0002-0001 and so on.
        if "kermany im-0001" in found:
            found |= {key for key in spans if key.startswith("kermany im-")}
    return found


def newly_linked(cases: Sequence[Case], headers: Sequence[Header]) -> bool:
    """Whether any key joins images that their first id alone keeps apart."""
    first = [c.patient or header_id(h) or c.file for c, h in zip(cases, headers, strict=True)]
    keys = list(map(keys_of, cases, headers))
    joining = {key for key, span in _spans(first, keys).items() if len(span) > 1}
    named = [
        Case(c.file, "", patient, part=c.part) for c, patient in zip(cases, first, strict=True)
    ]
    return bool(joining and joining - placeholders(named, keys))
