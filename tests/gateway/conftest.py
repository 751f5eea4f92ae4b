import contextlib

import pytest

from hospital import Archive, Gateway


@pytest.fixture
def archive():
    with contextlib.closing(Archive()) as archive:
        yield archive


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    """A guarded gateway and its archive. Tests that share them use studies of their own."""
    folder = tmp_path_factory.mktemp("ward")
    (folder / "token").write_bytes(b"\xef\xbb\xbfa-token-from-notepad\r\n")
    with contextlib.closing(Archive()) as archive:
        options = ["--dicom-port", 0, "--send-to", archive.address, "--max-megabytes", 2]
        options += ["--allow", "XRAY@127.0.0.1", "--allow", "FAR@127.9.0.0/16"]
        with Gateway(folder / "state", *options, "--token-file", folder / "token") as gateway:
            gateway.token = "a-token-from-notepad"
            yield gateway, archive
