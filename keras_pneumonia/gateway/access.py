"""Addresses, AE titles and tokens: whom the gateway listens to, and where it sends."""

import ipaddress
import re
from dataclasses import dataclass
from pathlib import Path

from chest_datasets.errors import InputError, located

MIN_TOKEN_LENGTH = 16


@dataclass(frozen=True)
class Archive:
    """The DICOM node that gets the results."""

    title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Archive":
        """Read ``AET@HOST:PORT``.

        >>> Archive.parse("PACS@[::1]:104")
        Archive(title='PACS', host='::1', port=104)
        """
        parts = re.fullmatch(r"(.+)@(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):([0-9]{1,5})", text.strip())
        if not parts or not 0 < int(parts[4]) < 2**16:
            raise InputError(f"--send-to is {text!r}; expected AET@HOST:PORT")
        return cls(checked_title(parts[1], "--send-to"), parts[2] or parts[3], int(parts[4]))

    def __str__(self) -> str:
        return f"{self.title}@{endpoint(self.host, self.port)}"


@dataclass(frozen=True)
class Caller:
    """An AE title, and the addresses that it may call from. A title alone is easy to claim."""

    title: str
    network: ipaddress.IPv4Network | ipaddress.IPv6Network

    @classmethod
    def parse(cls, text: str) -> "Caller":
        """Read ``AET@ADDRESS`` or ``AET@NETWORK``.

        >>> Caller.parse("XRAY@10.1.0.0/24").is_at("10.1.0.7")
        True
        """
        title, _, place = text.strip().rpartition("@")
        try:
            network = ipaddress.ip_network(place)
        except ValueError as error:
            raise InputError(
                f"--allow is {text!r}; expected a title and an IP address or network, "
                "such as XRAY@10.1.0.7 or XRAY@10.1.0.0/24"
            ) from error
        return cls(checked_title(title, "--allow"), network)

    def is_at(self, address: str) -> bool:
        peer = ipaddress.ip_address(address)
        return (getattr(peer, "ipv4_mapped", None) or peer) in self.network


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def checked_title(text: str, option: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", text.strip()):
        raise InputError(
            f"{option} has the AE title {text!r}; expected 1 to 16 ASCII characters, no backslash"
        )
    return text.strip()


def check_port(port: int, option: str) -> None:
    if not 0 <= port < 2**16:
        raise InputError(f"{option} is {port}; expected 0 to 65535")


def read_token(path: str | Path) -> str:
    """The token in a file. An option would show it to everyone who can list processes."""
    token = Path(path).expanduser().read_text("utf-8-sig", errors="replace").strip()
    with located(str(path)):
        if len(token) < MIN_TOKEN_LENGTH or not re.fullmatch(r"[!-~]+", token):
            raise InputError(
                f"expected one token of at least {MIN_TOKEN_LENGTH} ASCII characters, no spaces"
            )
    return token


def checked_host(host: str, has_token: bool, dicom_is_open: bool) -> str:
    """The address to bind. Any but loopback is refused unless both protocols are guarded."""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host.casefold() == "localhost" else host)
    except ValueError as error:
        raise InputError(f"--host is {host!r}; expected an IP address of this machine") from error
    missing = [] if has_token else ["--token-file for HTTP"]
    missing += ["--allow for each DICOM caller"] if dicom_is_open else []
    if missing and not address.is_loopback:
        raise InputError(f"other machines can reach {host}, so it needs {' and '.join(missing)}")
    return str(address)
