"""The words that people use for classes, splits, views and ages."""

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
_DISEASE = re.compile(
    "pneumo|effusion|edema|atelecta|cardiomeg|consolid|infiltrat|opacit|nodul|^(lung)?mass(es)?$"
    "|emphysema|fibrosis|hernia|thickening|pleuralother|fracture|lesion|tubercul|^tb$|covid"
    "|cardiomediastin|calcific|cavit|^ards$|^ild$|^copd$|tumou?r|cancer|bronch|enlargement"
    "|^(sick|ill|abnormal|diseased?|positive)$"
)
LATERAL = re.compile(r"\b(l|ll|rl|[lr]?lat(eral)?|[lr]l[do]|[lr][ap]o|decub\w*|obl(ique)?)\b")
FRONTAL = re.compile(r"\b(ap|pa|frontal)\b")
AGE = re.compile(r"[>\u2265]? ?(\d*[.,]?\d+(?:e[+-]?\d{1,2})?)\+? ?([a-z/]*)\.?(?: old)?")
YEARS_PER_UNIT = {
    **dict.fromkeys(("", "y", "yr", "yrs", "year", "years", "yo", "y/o"), 1.0),
    **dict.fromkeys(("m", "mo", "mos", "month", "months"), 1 / 12),
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), 7 / 365.25),
    **dict.fromkeys(("d", "day", "days"), 1 / 365.25),
}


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
    return bare(name) in _UNCERTAIN or re.fullmatch(r"-1(\.0)?", name) is not None


def findings_of(label: str) -> list[str]:
    """An image with several findings has one label that joins them, as in ``Mass|Nodule``."""
    return label.split(_SEPARATOR)


def joined(findings: Iterable[str]) -> str:
    return _SEPARATOR.join(sorted(set(findings)))


def label_of(findings: Iterable[str]) -> str:
    return joined(findings) or NO_FINDING


def sounds_diseased(name: str) -> bool:
    """The name is that of a common chest finding."""
    return bool(_DISEASE.search(bare(name))) and not sounds_healthy(name)


def is_side_view(view: str) -> bool:
    """A lateral, decubitus or oblique view.

    >>> [is_side_view(view) for view in ("LL", "left lateral", "AP supine", "PA and LAT")]
    [True, True, False, False]
    """
    view = tidy(view).replace("_", " ")
    return "decub" in view or bool(LATERAL.search(view) and not FRONTAL.search(view))


def split_named(name: str) -> str:
    """The split that a file's or folder's name stands for, if it is about nothing else.

    >>> split_named("valid_labels"), split_named("test_tubes")
    ('validation', '')
    """
    words = set(re.findall("[a-z]+", name.casefold()))
    words -= {"labels", "label", "list", "set", "data", "split", "annotations", "images", "classes"}
    return SPLIT_SPELLINGS.get(words.pop(), "") if len(words) == 1 else ""


def years_of(age: str) -> float | None:
    """An age in years, if the text is one.

    >>> years_of("018M"), years_of("45 years"), years_of("adult")
    (1.5, 45.0, None)
    """
    found = AGE.fullmatch(tidy(age))
    if not found or found[2] not in YEARS_PER_UNIT:
        return None
    return float(found[1].replace(",", ".")) * YEARS_PER_UNIT[found[2]]
