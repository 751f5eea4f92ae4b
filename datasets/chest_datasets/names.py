"""The words that people use for classes, splits and patients."""

import re
import unicodedata
from collections.abc import Iterable

NO_FINDING = "No Finding"
SPLITS = ("train", "validation", "test")
SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
KERMANY_PATIENTS = {
    "normal": re.compile(r"(normal2-)?im-\d+(?=-)|normal-\d+(?=-\d)"),
    "bacterial": re.compile(r"person\d+_bacteria|bacteria-\d+(?=-\d)"),
    "viral": re.compile(r"person\d+_virus|virus-\d+(?=-\d)"),
}

_SEPARATOR = "|"
_NORMAL = {
    *("normal", "normals", "healthy", "health", "nad", "wnl", "unremarkable", "clear"),
    *("noabnormality", "noabnormalities", "noabnormalitydetected", "nodisease", "nopathology"),
    *("withinnormallimits", "normalchest", "normalstudy", "normalcxr"),
}
_NOTHING_FOUND = {
    *("nofinding", "nofindings", "none", "nil", "negative", "neg", "control", "controls"),
    *("noacutefinding", "noacutefindings", "noacutedisease", "noacuteabnormality"),
}
# Beside "normal", these may be other diseases.
_NOT_THE_DISEASE = {"0", "no", "false", "absent", "noncovid", "nopneumonia"}
_UNCERTAIN = {
    *("uncertain", "unsure", "unknown", "equivocal", "todo", "tbd", "pending"),
    *("unlabelled", "unlabeled", "notlabelled", "notlabeled", "unread", "notread"),
}
_PLACEHOLDER_ID = re.compile(r"anon(ymous|ymi[sz]ed)?|unknown|none|null|na|noid|removed|x*")
_PATIENT_IN_PATH = re.compile(
    r"(?:^|/)(?:(\d{8})_\d{3}(?=[._][^/]*$|$)|(patient\d+)/study\d+/|(p\d{8})/s\d{8}/)"
)
_KERMANY_NAME = re.compile(
    r"(?:normal2-)?im-\d{4}(?=-\d{4})|person\d+_(?:bacteria|virus)"
    r"|(?:normal|bacteria|virus)-\d+(?=-\d{4})"
)


def tidy(name: str) -> str:
    """One spelling for names that differ only in letter case, spacing or Unicode form."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\0", " ")
    return " ".join(plain.split())


def bare(name: str) -> str:
    """Only the letters and digits, in lower case.

    >>> bare("Patient No.")
    'patientno'
    """
    return re.sub(r"[\W_]", "", tidy(name))


def sounds_normal(name: str) -> bool:
    """The name says that the chest has no disease at all."""
    return bare(name) in _NORMAL


def finds_nothing(name: str) -> bool:
    """The name cannot be that of a disease."""
    return bare(name) in _NORMAL or bare(name) in _NOTHING_FOUND


def sounds_healthy(name: str) -> bool:
    return finds_nothing(name) or bare(name) in _NOT_THE_DISEASE


def sounds_uncertain(name: str) -> bool:
    return bare(name) in _UNCERTAIN or bool(re.fullmatch(r"[-\u2212]1([.,]0+)?", name))


def findings_of(label: str) -> list[str]:
    """An image with several findings has one label that joins them, as in ``Mass|Nodule``."""
    return label.split(_SEPARATOR)


def joined(findings: Iterable[str]) -> str:
    return _SEPARATOR.join(sorted(set(findings)))


def label_of(findings: Iterable[str]) -> str:
    return joined(findings) or NO_FINDING


def is_placeholder(patient: str) -> bool:
    """Anonymisers give every patient such an id."""
    return bool(_PLACEHOLDER_ID.fullmatch(bare(patient)))


def patient_in_path(file: str) -> str:
    """The patient that a public set's file name gives: Kermany's, NIH's, CheXpert's or MIMIC's.

    >>> patient_in_path("x/person12_virus_35.jpeg"), patient_in_path("00000013_002.png")
    ('person12_virus', '13')
    """
    file = file.casefold()
    if kermany := _KERMANY_NAME.search(file, file.rfind("/") + 1):
        return kermany[0]
    if found := _PATIENT_IN_PATH.search(file):
        return str(int(found[1])) if found[1] else found[2] or found[3]
    return ""
