"""A small hospital for the gateway's tests: films, an X-ray machine, an archive and a gateway."""

import contextlib
import http.client
import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pydicom
from pydicom import uid
from pynetdicom import AE, evt

from helpers import STORED, dicom, film, json_lines

CLASSIFIER = STORED / "1"
SR, SC = uid.ComprehensiveSRStorage, uid.SecondaryCaptureImageStorage
FILM = uid.ComputedRadiographyImageStorage
PATIENT = {
    "PatientName": "Zzyzx^Quentin",
    "PatientID": "ZZYZX-77",
    "PatientBirthDate": "20210304",
    "PatientSex": "M",
    "AccessionNumber": "ZZYZX-ACC",
    "StudyID": "7",
    "StudyDate": "20240506",
    "StudyTime": "101500",
}


def x_ray(number=1, pixels=None, **tags):
    """A film's dataset, in a study of its own."""
    pixels = film("bacterial", 1000 + number % 3) if pixels is None else pixels
    tags = {
        "SOPClassUID": FILM if pixels.ndim == 2 else uid.XRayRadiofluoroscopicImageStorage,
        "Modality": "CR",
        "StudyInstanceUID": f"2.25.1{number}",
        "SeriesInstanceUID": f"2.25.2{number}",
        **PATIENT,
        **tags,
    }
    dataset = pydicom.dcmread(io.BytesIO(dicom(pixels, **tags)))
    dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = f"2.25.3{number}"
    return dataset


def as_bytes(dataset):
    file = io.BytesIO()
    dataset.save_as(file)
    return file.getvalue()


def items(dataset, meaning):
    """Every content item of a report with this concept name, at any depth."""
    found = []
    for item in dataset.get("ContentSequence", []):
        if item.ConceptNameCodeSequence[0].CodeMeaning == meaning:
            found.append(item)
        found += items(item, meaning)
    return found


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def associate(port, datasets, title="XRAY"):
    entity = AE(title)
    for kind in {(one.SOPClassUID, one.file_meta.TransferSyntaxUID) for one in datasets}:
        entity.add_requested_context(*kind)
    return entity.associate("127.0.0.1", port)


def store(port, *datasets):
    """Each C-STORE's status, or None if the connection ended first."""
    association = associate(port, datasets)
    statuses = [association.send_c_store(one).get("Status") for one in datasets]
    association.release()
    return statuses


class Archive:
    """Keeps every C-STORE, so that a second copy shows. ``status`` chooses each reply."""

    def __init__(self, kinds=(SR, SC), syntaxes=None):
        self.stored, self.port, self.status = [], 0, lambda dataset: 0
        self.entity = AE("PACS")
        self.entity.require_called_aet = True
        for kind in kinds:
            self.entity.add_supported_context(kind, syntaxes)
        self.start()
        self.address = f"PACS@127.0.0.1:{self.port}"

    def start(self):
        handlers = [(evt.EVT_C_STORE, self._store)]
        server = self.entity.start_server(("127.0.0.1", self.port), False, evt_handlers=handlers)
        self.port = server.server_address[1]

    def close(self):
        self.entity.shutdown()

    def _store(self, event):
        status = self.status(event.dataset)
        if status == 0:
            self.stored.append(pydicom.dcmread(io.BytesIO(event.encoded_dataset())))
        return status

    def study(self, film):
        return [one for one in self.stored if one.StudyInstanceUID == film.StudyInstanceUID]


class Gateway:
    """``serve`` in a process of its own."""

    def __init__(self, state, *options, model=CLASSIFIER, prefix=()):
        self.state, self.token = state, None
        self._errors = Path(tempfile.mkstemp(dir=state.parent)[1])
        arguments = ["--port", 0, "--state-dir", state, *options]
        arguments += ["--model", model] if model else []
        command = [*prefix, sys.executable, "-m", "keras_pneumonia.serve", *map(str, arguments)]
        with self._errors.open("w") as errors:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors)
        self.port = self._next_port()
        self.dicom_port = self._next_port() if "--dicom-port" in options else None

    def _next_port(self):
        line = self.process.stdout.readline().decode()
        assert "127.0.0.1" in line, self.said
        return int(line.strip("/\r\n").rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    @property
    def said(self):
        return self._errors.read_text()

    @property
    def log(self):
        return json_lines((self.state / "answers.jsonl").read_text())

    def request(self, method, path, body=None, **headers):
        if self.token:
            headers.setdefault("Authorization", f"Bearer {self.token}")
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as link:
            link.request(method, path, body, headers)
            reply = link.getresponse()
            return reply.status, reply.read().decode()

    def predict(self, data, query=""):
        status, text = self.request("POST", f"/predict{query}", data)
        return status, json_lines(text)

    def health(self):
        return json.loads(self.request("GET", "/health")[1])

    def drain(self):
        until(lambda: self.health()["waiting"] == 0)

    def store(self, *datasets):
        return store(self.dicom_port, *datasets)
