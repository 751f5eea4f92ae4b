"""UIDs for results. The same film and model always give the same ones."""

import hashlib
import json
import re

_MARK = 0x6B70_6E65_756D_8
"""The first 52 bits of each of our UUIDs. The last digit is version 8, for custom ones."""
_HASH_BITS = 76


def derive(*parts: object) -> str:
    """A UID under the root 2.25, which anyone may use with a UUID.

    >>> derive("1.2.3", "report") == derive("1.2.3", "report") != derive("1.2.3", "capture")
    True
    """
    digest = hashlib.sha256(json.dumps(parts).encode()).digest()
    low = int.from_bytes(digest) % 2**_HASH_BITS
    with_variant = low & ~(0b11 << 62) | 0b10 << 62
    return f"2.25.{_MARK << _HASH_BITS | with_variant}"


def is_ours(uid: str | None) -> bool:
    """Whether ``derive`` made this UID, on any machine.

    >>> is_ours(derive("1.2.3")), is_ours("2.25.123")
    (True, False)
    """
    number = re.fullmatch(r"2\.25\.([0-9]{1,39})", uid or "")
    return number is not None and int(number[1]) >> _HASH_BITS == _MARK
