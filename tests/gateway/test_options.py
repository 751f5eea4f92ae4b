"""Options that are unsafe or unclear stop the gateway before it opens any socket."""

import socket
import sys
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chest_datasets.errors import InputError
from hospital import CLASSIFIER
from keras_pneumonia import gateway
from keras_pneumonia.gateway import access, uids
from keras_pneumonia.serve import serve


@pytest.fixture
def start(in_tmp, monkeypatch):
    def bind(self, address):
        pytest.fail(f"it tried to listen on {address}")

    monkeypatch.setattr(socket.socket, "bind", bind)
    (in_tmp / "token").write_text("0123456789abcdef\n")
    (in_tmp / "short").write_text("secret\n")
    (in_tmp / "two").write_text("0123456789abcdef\n0123456789abcdef\n")
    return lambda **options: serve(CLASSIFIER, state_dir="state", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host": "0.0.0.0"}, "needs --token-file for HTTP$"),
        ({"host": "::"}, "needs --token-file"),
        ({"host": "192.0.2.1", "dicom_port": 0}, "--token-file for HTTP and --allow"),
        ({"host": "0.0.0.0", "dicom_port": 0, "token_file": "token"}, "needs --allow"),
        ({"host": "0.0.0.0", "send_to": "A@127.0.0.1:1", "token_file": "token"}, "needs --allow"),
        ({"host": "0.0.0.0", "dicom_port": 0, "allow": ["A@127.0.0.1"]}, "needs --token-file"),
        ({"host": ""}, "expected an IP address"),
        ({"host": "*"}, "expected an IP address"),
        ({"token_file": "short"}, "short: expected one token of at least 16"),
        ({"token_file": "two"}, "two: expected one token"),
        ({"allow": ["A@127.0.0.1"]}, "needs --dicom-port"),
        ({"allow": ["XRAY"], "dicom_port": 0}, "XRAY@10.1.0.7"),
        ({"allow": ["127.0.0.1"], "dicom_port": 0}, "AE title"),
        ({"send_to": "127.0.0.1:104"}, "expected AET@HOST:PORT"),
        ({"send_to": "PACS@127.0.0.1:70000"}, "expected AET@HOST:PORT"),
        ({"aet": "A" * 17}, "1 to 16"),
        ({"port": 65536}, "--port is 65536"),
        ({"dicom_port": -1}, "--dicom-port is -1"),
        ({"max_megabytes": float("nan")}, "--max-megabytes is nan"),
        ({"max_queue": 0}, "--max-queue is 0"),
    ],
)
def test_it_refuses_to_start(start, options, message):
    with pytest.raises(InputError, match=message):
        start(**options)


def test_a_missing_library_names_the_extra(start, monkeypatch):
    monkeypatch.delattr(gateway, "web", raising=False)
    monkeypatch.delitem(sys.modules, "keras_pneumonia.gateway.web", raising=False)
    monkeypatch.setitem(sys.modules, "cheroot", None)
    with pytest.raises(InputError, match=r"needs cheroot.*\[serve\]"):
        start()


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for ports in ({"port": port}, {"port": 0, "dicom_port": port}):
            with pytest.raises(InputError, match=f"cannot listen on 127.0.0.1:{port}"):
                serve(CLASSIFIER, state_dir=tmp_path, **ports)


def test_loopback_needs_no_guard_and_guards_open_other_addresses():
    for host, bound in (("LOCALHOST", "127.0.0.1"), ("::1", "::1"), ("127.0.0.2", "127.0.0.2")):
        assert access.checked_host(host, has_token=False, dicom_is_open=True) == bound
    assert access.checked_host("0.0.0.0", has_token=True, dicom_is_open=False) == "0.0.0.0"


def test_a_callers_address_is_matched_in_either_family():
    caller = access.Caller.parse("XRAY@192.0.2.0/25")
    addresses = ("192.0.2.9", "::ffff:192.0.2.9", "192.0.2.200", "::1")
    assert list(map(caller.is_at, addresses)) == [True, True, False, False]


@given(st.lists(st.text()), st.uuids(version=4))
def test_derived_uids_are_valid_uuids_and_are_told_from_others(parts, foreign):
    derived = uids.derive(*parts)
    as_uuid = uuid.UUID(int=int(derived.removeprefix("2.25.")))
    assert (as_uuid.variant, as_uuid.version) == (uuid.RFC_4122, 8)
    assert derived != uids.derive(*parts, "")
    assert uids.is_ours(derived) and not uids.is_ours(f"2.25.{foreign.int}")
