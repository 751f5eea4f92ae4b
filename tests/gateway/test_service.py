"""A running gateway, by HTTP and by DICOM."""

import contextlib
import io
import json
import os
import select
import shutil
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http.client import HTTPException

import numpy as np
import pydicom
import pytest
from pydicom import uid

from helpers import command, encoded, film, write
from hospital import CLASSIFIER, SC, SR, Gateway, as_bytes, associate, items, until, x_ray
from keras_pneumonia.gateway import web
from keras_pneumonia.predict import predict
from keras_pneumonia.serve import serve


def upload_header(length, token):
    lines = [
        "POST /predict HTTP/1.1",
        f"Content-Length: {length}",
        f"Authorization: Bearer {token}",
    ]
    return "\r\n".join([*lines, "", ""]).encode()


def test_http_gives_predicts_lines_for_every_format(ward, tmp_path):
    gateway, _ = ward
    files = {kind: encoded(film("viral"), kind) for kind in ("PNG", "JPEG", "TIFF", "BMP", "WEBP")}
    files["frames"] = as_bytes(x_ray(10, np.stack([film(), 0 * film()])))
    files |= {"empty": b"", "text": b"not a picture"}
    for name, data in files.items():
        path = write(tmp_path / name, data)
        status, lines = gateway.predict(data, f"?name={name}")
        assert lines == [one.to_json() | {"file": name} for one in predict(path, CLASSIFIER)]
        assert status == (422 if name in ("empty", "text") else 200)
    _, lines = gateway.predict(files["frames"])
    assert [(one["study_uid"], one["instance_uid"]) for one in lines] == 2 * [
        ("2.25.110", "2.25.310")
    ]


def test_eight_clients_each_get_their_own_answers(ward):
    gateway, _ = ward
    files = [encoded(film(label)) for label in ("normal", "bacterial", "viral")]
    alone, logged = list(map(gateway.predict, files)), len(gateway.log)
    assert len({lines[0]["score"] for _, lines in alone}) == 3
    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(gateway.predict, 30 * files)) == 30 * alone
    assert len(gateway.log) == logged + 90


def test_wrong_requests_are_explained(ward):
    gateway, _ = ward
    assert gateway.request("GET", "/predict")[0] == 405
    assert gateway.request("GET", "/")[0] == 404
    status, text = gateway.request("POST", "/predict", b"x", **{"Content-Type": "multipart/form"})
    assert status == 415 and "--data-binary" in text


@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer a-token-from-notepa", "Basic a-token-from-notepad", "Bearer é"]
)
def test_nothing_is_answered_without_the_token(ward, header):
    gateway, _ = ward
    logged = len(gateway.log)
    assert gateway.request("POST", "/predict", encoded(film()), Authorization=header)[0] == 401
    assert gateway.request("GET", "/health", Authorization=header)[0] == 401
    assert len(gateway.log) == logged


def test_a_caller_needs_both_an_allowed_title_and_its_address(ward):
    gateway, _ = ward
    for title in ("STRANGER", "FAR"):
        assert associate(gateway.dicom_port, [x_ray()], title).is_rejected
        assert f"Refused {title}@127.0.0.1" in gateway.said


def test_http_refuses_a_large_file_before_it_is_sent(ward):
    gateway, _ = ward
    assert gateway.request("POST", "/predict", **{"Content-Length": "2000001"})[0] == 413
    assert gateway.predict(bytes(2_000_000))[0] == 422


def test_an_upload_in_chunks_is_answered_and_limited_too(ward):
    gateway, _ = ward
    data = encoded(film())
    assert gateway.predict(iter([data[:99], data[99:]])) == gateway.predict(data)
    over = {"Transfer-Encoding": "chunked"}
    assert gateway.request("POST", "/predict", b"1e8481\r\n", **over)[0] == 400


def test_an_upload_that_breaks_off_is_not_answered(ward):
    gateway, _ = ward
    data = encoded(film(), "JPEG")
    with socket.create_connection(("127.0.0.1", gateway.port), 10) as link:
        link.sendall(upload_header(len(data) + 1, gateway.token) + data)
        link.shutdown(socket.SHUT_WR)
        assert link.recv(12) == b"HTTP/1.1 400"


def test_requests_beyond_the_queue_are_turned_away_at_once(ward):
    gateway, _ = ward
    with contextlib.ExitStack() as stack:
        links = []
        for _ in range(web.THREADS + web.MAX_WAITING + 1):
            link = socket.create_connection(("127.0.0.1", gateway.port), 10)
            stack.enter_context(link).sendall(upload_header(1, gateway.token))
            links.append(link)
        replied, _, _ = select.select(links, [], [], 8)
        assert replied[0].recv(12) == b"HTTP/1.1 503"
    until(lambda: gateway.request("GET", "/health")[0] == 200)


def test_the_dicom_size_limit_is_for_each_film(ward):
    gateway, archive = ward
    large, fitting = np.zeros((1100, 2000), np.uint8), np.zeros((990, 2000), np.uint8)
    assert gateway.store(x_ray(20, large)) == [None]
    assert "--max-megabytes, 2,000,000 bytes" in gateway.said
    assert gateway.store(*(x_ray(number, fitting) for number in (21, 22, 23))) == [0, 0, 0]
    gateway.drain()
    assert [len(archive.study(x_ray(number))) for number in (20, 21, 22, 23)] == [0, 1, 1, 1]


def test_a_large_packet_from_an_unknown_caller_is_not_waited_for(ward):
    with socket.create_connection(("127.0.0.1", ward[0].dicom_port), 10) as link:
        link.sendall(b"\x01\x00\x00\x10\x00\x00")
        assert link.recv(1) == b""


@pytest.mark.parametrize(
    ("number", "syntax"), [(30, None), (31, uid.RLELossless), (32, uid.JPEGLSLossless)]
)
def test_a_film_gets_a_report_and_a_picture_in_its_study(ward, number, syntax):
    gateway, archive = ward
    sent = x_ray(number, syntax=syntax)
    assert gateway.store(sent) == [0]
    gateway.drain()
    report, picture = archive.study(sent)
    assert (report.SOPClassUID, picture.SOPClassUID) == (SR, SC)
    (answer,) = gateway.predict(as_bytes(sent))[1]
    (score,) = items(report, "Probability of disease")
    assert score.MeasuredValueSequence[0].NumericValue == answer["score"]
    assert items(report, "Finding")[0].ConceptCodeSequence[0].CodeValue == answer["label"]


@pytest.mark.parametrize(
    ("number", "syntax"), [(35, uid.ImplicitVRLittleEndian), (36, uid.ExplicitVRBigEndian)]
)
def test_films_from_old_machines_are_answered(ward, number, syntax):
    gateway, archive = ward
    sent, file = x_ray(number, PregnancyStatus=4), io.BytesIO()
    sent.file_meta.TransferSyntaxUID = syntax
    pydicom.dcmwrite(file, sent)
    assert gateway.store(pydicom.dcmread(io.BytesIO(file.getvalue()))) == [0]
    gateway.drain()
    assert [one.PregnancyStatus for one in archive.study(sent)] == [4, 4]


def test_a_damaged_film_is_reported_and_may_be_sent_again_whole(ward):
    gateway, archive = ward
    damaged = x_ray(40)
    damaged.PixelData = damaged.PixelData[:100]
    for sent in (damaged, x_ray(40)):
        assert gateway.store(sent) == [0]
        gateway.drain()
    failure, report, _ = archive.study(damaged)
    assert "Could not be read" in items(failure, "Comment")[0].TextValue
    assert failure.SOPInstanceUID != report.SOPInstanceUID
    statuses = [one["status"] for one in gateway.log if one.get("instance_uid") == "2.25.340"]
    assert statuses[0] == "error" != statuses[1]


def test_a_header_that_claims_too_much_or_too_little(ward):
    gateway, archive = ward
    endless, sizeless, homeless = x_ray(41, NumberOfFrames=101), x_ray(42), x_ray(43)
    del sizeless.Rows, homeless.StudyInstanceUID
    assert gateway.store(endless, sizeless, homeless) == [0, 0, 0xC000]
    gateway.drain()
    for sent, cause in ((endless, "limit of 100 frames"), (sizeless, "size of the image")):
        (report,) = archive.study(sent)
        assert cause in items(report, "Comment")[0].TextValue


def test_neither_a_second_copy_nor_its_own_output_is_answered(ward):
    gateway, archive = ward
    sent = x_ray(50)
    gateway.store(sent, sent)
    gateway.drain()
    report, picture = archive.study(sent)
    stored, logged = len(archive.stored), len(gateway.log)
    assert gateway.store(sent, report, picture) == [0, 0, 0]
    picture.Manufacturer = "Rewritten by a router"
    assert gateway.store(picture) == [0]
    rewritten = as_bytes(picture)
    picture.Manufacturer, picture.SOPInstanceUID = report.Manufacturer, "2.25.999"
    assert gateway.store(picture) == [0]
    gateway.drain()
    assert (len(archive.stored), len(gateway.log)) == (stored, logged)
    (answer,) = gateway.predict(rewritten)[1]
    assert answer["score"] is None and "result of this gateway" in answer["reason"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_logs_hold_uids_and_the_time_but_no_names(ward):
    gateway, _ = ward
    odd = x_ray(61, PatientName="Zzyzx" * 20, PatientBirthDate="Zzyzx", PatientSex="Zzyzx")
    unreadable = x_ray(62)
    unreadable.PhotometricInterpretation = "ZZYZX"
    films = [x_ray(60), odd, unreadable]
    assert gateway.store(*films) == [0, 0, 0]
    for one in films:
        gateway.predict(as_bytes(one), "?name=Zzyzx.dcm")
    gateway.drain()
    lines = [one for one in gateway.log if one.get("instance_uid") == "2.25.360"]
    assert sorted(one["via"] for one in lines) == ["dicom", "http"]
    for line in lines:
        assert line["study_uid"] == "2.25.160"
        assert abs(datetime.now(UTC) - datetime.fromisoformat(line["time"])).seconds < 120
    files = [path for path in gateway.state.rglob("*") if path.is_file()]
    kept = b"".join(path.read_bytes() for path in files) + gateway.said.encode()
    assert b"zzyzx" not in kept.lower() and b"20210304" not in kept
    if os.name == "posix":
        modes = [path.stat().st_mode for path in (gateway.state, gateway.state / "answers.jsonl")]
        assert list(map(stat.S_IMODE, modes)) == [0o700, 0o600]


def test_a_second_gateway_cannot_share_the_queue(ward):
    options = ["--port", 0, "--dicom-port", 0, "--model", CLASSIFIER]
    done = command("serve", *options, "--state-dir", ward[0].state, timeout=60)
    assert done.returncode == 2 and "another gateway uses it" in done.stderr


def test_a_new_version_is_picked_up_and_a_damaged_one_is_not(tmp_path):
    def publish(version, damage=b""):
        staged = shutil.copytree(CLASSIFIER, tmp_path / "staged")
        with open(staged / "model.tflite", "ab") as file:
            file.write(damage)
        staged.rename(tmp_path / "clinic" / str(version))

    def answering():
        status, (line,) = gateway.predict(encoded(film()))
        assert status == 200
        return line["model"].partition("@")[0]

    (tmp_path / "clinic").mkdir()
    publish(1)
    with Gateway(tmp_path / "state", "--dicom-port", 0, model=tmp_path / "clinic") as gateway:
        assert answering() == "clinic/1"
        publish(2, b"damage")
        until(lambda: gateway.health()["problems"])
        status, text = gateway.request("GET", "/health")
        assert status == 503 and "checksum" in json.loads(text)["problems"]["model"]
        assert answering() == "clinic/1"
        publish(3)
        until(lambda: answering() == "clinic/3" and gateway.health()["status"] == "ok")
        gateway.store(x_ray())
        gateway.drain()
        assert [one["model"][:8] for one in gateway.log if one["via"] == "dicom"] == ["clinic/3"]
        gateway.process.terminate()
        assert gateway.process.wait(30) == 0


@pytest.mark.parametrize("sign", [signal.SIGTERM, signal.SIGINT])
def test_it_stops_when_told_to_while_clients_come_and_go(tmp_path, sign):
    def keep_asking(gateway):
        with contextlib.suppress(OSError, HTTPException):
            while True:
                answered.append(gateway.request("GET", "/health"))

    # A shell's background job ignores SIGINT, and the gateway would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    answered = []
    with ThreadPoolExecutor(4) as clients, Gateway(tmp_path / "state") as gateway:
        for _ in range(4):
            clients.submit(keep_asking, gateway)
        until(lambda: len(answered) > 50)
        gateway.process.send_signal(sign)
        assert gateway.process.wait(30) == 0


def test_a_server_that_stops_by_itself_is_a_failure(tmp_path, monkeypatch):
    monkeypatch.setattr(web.wsgi.Server, "serve", lambda self: None)
    with pytest.raises(OSError, match="stopped by itself"):
        serve(CLASSIFIER, port=0, state_dir=tmp_path)


def test_it_needs_no_tensorflow():
    script = """
import sys
from keras_pneumonia.gateway import answerer, receiver, sender, service, web
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
