"""The gateway between DCMTK and a real Orthanc, which forwards everything that it stores."""

import contextlib
import json
import os
import shutil
import subprocess
from collections import Counter

import pydicom
import pytest

from hospital import SC, SR, Gateway, until, x_ray

# pynetdicom installs scripts with DCMTK's names, and Debian keeps Orthanc in sbin.
SYSTEM = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
NAMES = ("Orthanc", "echoscu", "storescu", "dcmcjpeg", "unshare", "nsenter", "ip")
TOOLS = {name: shutil.which(name, path=SYSTEM) for name in NAMES}
FORWARD_ALL = "function OnStoredInstance(id) SendToModality(id, 'gateway') end"

pytestmark = pytest.mark.skipif(
    not all(TOOLS.values()), reason=f"needs {', '.join(n for n in NAMES if not TOOLS[n])}"
)


@pytest.fixture
def isolated():
    """A command prefix for a network of only loopback: Orthanc listens on every address it has."""
    script = f"{TOOLS['ip']} link set lo up && echo ready && read _"
    command = [TOOLS["unshare"], "--map-root-user", "--net", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"ready\n":
            pytest.skip("no network namespace can be made here, to keep Orthanc on loopback")
        yield [TOOLS["nsenter"], f"--target={holder.pid}", "-U", "-n", "--preserve-credentials"]


@contextlib.contextmanager
def orthanc(folder, prefix):
    (folder / "forward.lua").write_text(FORWARD_ALL)
    settings = {
        "StorageDirectory": str(folder / "storage"),
        "IndexDirectory": str(folder / "index"),
        "HttpServerEnabled": False,
        "DicomPort": 4242,
        "DicomCheckCalledAet": True,
        "DicomAssociationCloseDelay": 0,
        "DicomModalities": {"gateway": ["PNEUMONIA", "127.0.0.1", 11112]},
        "LuaScripts": [str(folder / "forward.lua")],
    }
    (folder / "orthanc.json").write_text(json.dumps(settings))
    command = [*prefix, TOOLS["Orthanc"], "--verbose", f"--logfile={folder / 'orthanc.log'}"]
    with subprocess.Popen([*command, folder / "orthanc.json"]) as process:
        try:
            yield
        finally:
            process.kill()


def test_films_go_round_through_orthanc_once(tmp_path, isolated):
    def dcmtk(name, *arguments):
        command = [*isolated, TOOLS[name], *map(str, arguments)]
        environment = os.environ | {"TCP_NODELAY": "1"}
        return subprocess.run(command, capture_output=True, env=environment).returncode

    def all_are_forwarded():
        parts = (tmp_path / "orthanc.log").read_text().split("Lua: Sending instance")
        return len(parts) > 7 and "trailing timeout" in parts[-1]

    films = [x_ray(1), x_ray(2), x_ray(3, 0 * x_ray().pixel_array)]
    early, routed, blank = files = [tmp_path / f"{number}.dcm" for number in range(3)]
    for one, file in zip(films, files, strict=True):
        one.save_as(file)
    assert dcmtk("dcmcjpeg", early, early) == 0
    options = ["--dicom-port", 11112, "--send-to", "ORTHANC@127.0.0.1:4242"]
    options += ["--allow", "ORTHANC@127.0.0.1", "--allow", "XRAY@127.0.0.1"]
    with Gateway(tmp_path / "state", *options, prefix=isolated) as gateway:
        assert dcmtk("echoscu", "-aet", "XRAY", "127.0.0.1", 11112) == 0
        assert dcmtk("echoscu", "-aet", "STRANGER", "127.0.0.1", 11112) != 0
        # Straight from the machine, as lossless JPEG, while the archive is still down.
        assert dcmtk("storescu", "-aet", "XRAY", "-xs", "127.0.0.1", 11112, early) == 0
        until(lambda: "results wait" in gateway.said)
        with orthanc(tmp_path, isolated):
            until(lambda: dcmtk("echoscu", "-aec", "ORTHANC", "127.0.0.1", 4242) == 0)
            assert dcmtk("storescu", "-aec", "ORTHANC", "127.0.0.1", 4242, routed, blank) == 0
            until(lambda: all_are_forwarded() and not list(gateway.state.rglob("*.dcm")))
        assert len(gateway.log) == 3
    assert "\nE" not in (tmp_path / "orthanc.log").read_text()
    stored = [pydicom.dcmread(p) for p in (tmp_path / "storage").rglob("*-*") if p.is_file()]
    film = films[0].SOPClassUID
    assert [
        Counter(one.SOPClassUID for one in stored if one.StudyInstanceUID == sent.StudyInstanceUID)
        for sent in films
    ] == [{SR: 1, SC: 1}, {film: 1, SR: 1, SC: 1}, {film: 1, SR: 1}]
    assert {one.PatientID for one in stored} == {films[0].PatientID}
