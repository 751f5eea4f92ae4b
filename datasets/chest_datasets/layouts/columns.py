"""Which column of a table has which role."""

import re
from collections.abc import Mapping

from chest_datasets.cells import is_unknown
from chest_datasets.errors import InputError
from chest_datasets.names import SPLIT_SPELLINGS, bare, tidy
from chest_datasets.reading import BOX_ROLES
from chest_datasets.tables import Table, listed

Roles = dict[str, int]
"""The place of each role's column."""

_LONGEST_HEADING = 100
_ID = "(id|no|nr|num|number|code|key|uid|identifier|index|ref|hash)"
_PERSON = "(patient|patienten|paciente|pt|pat|person|subject|subj|participant|individual|child)"
# After the role's own name, the first pattern that fits any heading decides.
_HEADINGS = {
    "file": (
        "filename|filepath|path|image|imagepath|imagefile|imagename",
        ".*(file|image|img|dicom|dcm|xray|cxr|jpg|png).*(name|path|file)|fname|img|xray|images",
        f"(file|image|img|dicom|xray|cxr){_ID}|sopinstanceuid",
        "id",
    ),
    "label": (
        "class|diagnosis|finding|findings|labels|category|classname",
        "findinglabels?|labelname|diagnoses|dx|groundtruth|pathology|condition|classes",
        "target|classid|labelid|categoryid",
    ),
    "patient": (
        "patientid|subject|subjectid|patientnumber|pid|mrn",
        f"(anon.*|hashed|unique|study)?{_PERSON}s?{_ID}?|{_ID}(of|de|del|du)?{_PERSON}",
        f".*(patient|person|subject|participant).*(id|number|code)|(nhs|hospital|medicalrecord){_ID}",
        f"{_PERSON}s?name",
    ),
    "split": ("set|subset|partition", "(k|cv)?folds?(id|no|number)?|is(valid|val|test|train)"),
    "age": ("patientage|ageyears",),
    "sex": ("gender|patientsex|patientgender",),
    "view": ("viewposition|projection", "appa"),
    "site": ("hospital|institution|centre|center",),
    "reader": (f"(rad|reader|radiologist|annotator|rater|observer|labell?er)({_ID}|name)?",),
    "xmin": ("x|x0|left", "x1|xtl|minx|b?boxx(min|1)?|b?boxleft"),
    "ymin": ("y|y0|top", "y1|ytl|miny|b?boxy(min|1)?|b?boxtop"),
    "xmax": ("right", "x2|xbr|maxx|b?boxx(max|2)|b?boxright", "x1"),
    "ymax": ("bottom", "y2|ybr|maxy|b?boxy(max|2)|b?boxbottom", "y1"),
    "width": ("w", "b?boxw(idth)?"),
    "height": ("h", "b?boxh(eight)?"),
}
_VISIT = re.compile(f"(study|case|exam|visit|accession|encounter)(instance)?{_ID}?|id")
_ABOUT_BOXES = re.compile("b?box(es)?|boundingbox(es)?|[xy](min|max|cent(er|re))|c[xy]|center[xy]")


def places_of(role: str, headings: list[str], chosen: Mapping[str, str]) -> list[int]:
    """The columns that could have a role. A heading that the user chose wins, if it is there."""
    keys = [bare(heading[:_LONGEST_HEADING]) for heading in headings]
    if role in chosen and (named := places_named(chosen[role], headings)):
        return named
    if chosen.get(role) == "":
        return []
    taken = {bare(heading) for other, heading in chosen.items() if other != role}
    for pattern in (role, *_HEADINGS[role]):
        fits = [i for i, key in enumerate(keys) if key not in taken and re.fullmatch(pattern, key)]
        if fits:
            return fits
    return []


def places_named(heading: str, headings: list[str]) -> list[int]:
    exact = [i for i, other in enumerate(headings) if heading and tidy(other) == tidy(heading)]
    return exact or [i for i, other in enumerate(headings) if bare(other) == bare(heading) != ""]


def roles_of(table: Table, chosen: Mapping[str, str]) -> Roles:
    is_numbered = table.headings[:2] == ["1", "2"] and "file" not in chosen
    roles = {r: at for r, at in _numbered(table).items() if r not in chosen} if is_numbered else {}
    for role in _HEADINGS:
        places = places_of(role, table.headings, chosen)
        places = [place for place in places if role in chosen or place not in roles.values()]
        if len(places) > 1:
            rivals = [table.headings[place] for place in places]
            raise InputError(
                f"{table.where}: {listed(rivals, ' and ')} could each be the {role}; "
                f"pass --column '{role}={rivals[0]}'"
            )
        if places:
            roles[role] = places[0]
    # Alone, a column such as "left" or "y" is about something else.
    if not all(any(table.column(roles.get(corner))) for corner in ("xmin", "ymin")):
        if "xmin" not in chosen:
            _refuse_other_boxes(table, roles)
        roles = {role: place for role, place in roles.items() if role not in BOX_ROLES}
    return roles | _by_content(table, roles, chosen)


def _numbered(table: Table) -> Roles:
    """Lists without a header: file and label, or COVIDx's patient, file, label and source."""
    first = next(iter(table.rows), [])
    if len(first) == 2 and "." in first[0]:
        return {"file": 0, "label": 1}
    if len(first) in (3, 4) and "." in first[1]:
        return dict(zip(("patient", "file", "label", "site"), range(len(first)), strict=False))
    return {}


def _refuse_other_boxes(table: Table, roles: Roles) -> None:
    for place in unused(table, roles):
        heading = table.headings[place]
        if _ABOUT_BOXES.fullmatch(bare(heading)) and any(len(row[place]) > 1 for row in table.rows):
            raise InputError(
                f"{table.where}: {heading!r} seems to hold boxes in a form that is not read; give "
                "each box a row with xmin, ymin, xmax and ymax, or pass --column xmin= to do "
                "without boxes"
            )


def _by_content(table: Table, roles: Roles, chosen: Mapping[str, str]) -> Roles:
    """Leaks hide under any heading: a column of train and test, or a study that repeats."""
    found: Roles = {}
    for place in unused(table, roles):
        key, cells = bare(table.headings[place]), {row[place] for row in table.rows}
        if (
            len(cells) < 20
            and {*map(tidy, cells)} - {""} <= {*SPLIT_SPELLINGS}
            and "".join(cells).strip()
        ):
            found.setdefault("split", place)
        elif _VISIT.fullmatch(key) and "file" in roles:
            pairs = set(zip(table.column(place), table.column(roles["file"]), strict=True))
            visits = [visit for visit, _ in pairs if not is_unknown(visit)]
            if 1 < len(set(visits)) < len(visits):
                found.setdefault("patient", place)
    return {role: place for role, place in found.items() if role not in {*roles, *chosen}}


def unused(table: Table, roles: Roles) -> list[int]:
    return [i for i, heading in enumerate(table.headings) if heading and i not in roles.values()]
