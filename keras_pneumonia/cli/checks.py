"""Checks of option values. The commands' functions call them, so Python callers get them too."""

import math
from collections.abc import Collection

from chest_datasets.errors import InputError


def check_shares(**shares: float | None) -> None:
    for name, value in shares.items():
        if value is not None and not 0 < value < 1:
            raise InputError(f"the {name} is {value:g}; expected a share between 0 and 1")


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise InputError(f"the seed is {seed}; expected 0 to {2**31 - 1}")


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"the {name} is {value!r}; expected one of {', '.join(choices)}")


def check_positive(**amounts: float | None) -> None:
    for name, value in amounts.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name.replace('_', '-')} is {value:g}; expected a number above 0")
