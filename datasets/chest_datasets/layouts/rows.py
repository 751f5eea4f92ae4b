"""Which of a table's rows are wanted."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from chest_datasets.cells import class_name
from chest_datasets.errors import InputError
from chest_datasets.layouts.columns import places_named
from chest_datasets.names import bare, is_side_view
from chest_datasets.tables import Table, listed

_COHEN_HEADINGS = {"patientid", "finding", "view", "modality", "filename"}
_OTHER_MODALITIES = {"ct", "mr", "mri", "us", "pet"}


def among(cells: Collection[str], values: Sequence[str]) -> set[str]:
    """The cells that are one of the values, however they are spelled."""
    wanted = set(map(class_name, values))
    return {cell for cell in cells if class_name(cell) in wanted}


def wanted_rows(table: Table, where: Mapping[str, Sequence[str]]) -> tuple[Table, Counter[str]]:
    """Apply ``--where``. Unless it says otherwise, public sets give their frontal X-rays."""
    left_out = Counter[str]()

    def keep(place: int, wanted: set[str], reason: str) -> Table:
        cells = table.column(place)
        kept = table.only([cell in wanted for cell in cells])
        if not kept.rows:
            raise InputError(
                f"{table.where}: all the rows {reason}; they have {listed(sorted({*cells}))}"
            )
        left_out[reason] += len(cells) - len(kept.rows)
        return kept

    asked = set()
    for heading, values in where.items():
        for place in places_named(heading, table.headings)[:1]:
            asked.add(place)
            wanted = among(set(table.column(place)), values)
            table = keep(place, wanted, f"do not have {heading}={','.join(values)}")
    keys = list(map(bare, table.headings))
    rules: list[tuple[str, Callable[[str], bool], str]] = [
        ("modality", _is_not_x_ray, "are not X-rays"),
        ("view" if set(keys) >= _COHEN_HEADINGS else "frontallateral", is_side_view, "are lateral"),
    ]
    for key, is_other, reason in rules:
        if key in keys and (place := keys.index(key)) not in asked:
            cells = set(table.column(place))
            if (others := set(filter(is_other, cells))) and cells - others - {""}:
                option = f"--where '{table.headings[place]}={min(others)}'"
                table = keep(place, cells - others, f"{reason} ({option} takes those)")
    return table, left_out


def _is_not_x_ray(modality: str) -> bool:
    return bare(modality) in _OTHER_MODALITIES
