"""Kills, full disks and archives that fail: nothing is lost, and nothing is duplicated."""

import contextlib
import errno
import os
import shutil
import sys
import threading
import types
from collections import Counter

import pytest
from pydicom import uid

from chest_datasets.errors import InputError
from hospital import CLASSIFIER, SC, SR, Archive, Gateway, as_bytes, items, store, until, x_ray
from keras_pneumonia.gateway import access, answerer, connections, sender, spool
from keras_pneumonia.gateway.answer_log import AnswerLog
from keras_pneumonia.gateway.health import Health
from keras_pneumonia.gateway.models import CurrentModels
from keras_pneumonia.gateway.receiver import Receiver


def open_spool(folder):
    folder.mkdir(exist_ok=True)
    return spool.Spool(folder, AnswerLog(folder / "log"), limit=10)


@contextlib.contextmanager
def working(folder, archive):
    """The answerer and the sender, on threads of this process."""
    queue, health, stop = open_spool(folder), Health(), threading.Event()
    models = CurrentModels(CLASSIFIER, None, health)
    parts = [
        answerer.Answerer(queue, models, health, reports=True),
        sender.Sender("AI", access.Archive.parse(archive.address), queue, health),
    ]
    threads = [threading.Thread(target=part.run, args=(stop,)) for part in parts]
    for thread in threads:
        thread.start()
    try:
        yield queue, health
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def test_kills_and_an_archive_that_is_down(tmp_path, archive):
    films = [x_ray(number) for number in range(12)]
    options = ["--dicom-port", 0, "--send-to", archive.address, "--max-queue", 10]
    archive.close()
    with Gateway(tmp_path / "state", *options) as gateway:
        assert gateway.store(*films[:4]) == 4 * [0]
        until(lambda: "archive" in gateway.health()["problems"])
        assert gateway.store(*films[4:]) == 6 * [0] + 2 * [0xA700]
        assert "full" in gateway.health()["problems"]["queue"]
    assert not archive.stored

    def kill_before_replying(dataset):
        if len(archive.stored) == 4:
            killable.wait(60)
            gateway.process.kill()
        return 0

    archive.status, killable = kill_before_replying, threading.Event()
    with Gateway(tmp_path / "state", *options) as gateway:
        killable.set()
        archive.start()
        gateway.process.wait(60)
    with Gateway(tmp_path / "state", *options) as gateway:
        gateway.drain()
        assert gateway.store(*films) == 12 * [0]
        gateway.drain()
        assert gateway.health()["status"] == "ok"
        logged = [line["instance_uid"] for line in gateway.log]
    assert sorted(logged) == sorted(one.SOPInstanceUID for one in films)
    # No protocol can tell whether the unanswered file arrived, so it is sent again, unchanged.
    unanswered = archive.stored.pop(4)
    assert unanswered in archive.stored
    for one in films:
        assert Counter(result.SOPClassUID for result in archive.study(one)) == {SR: 1, SC: 1}
    assert not list((tmp_path / "state").rglob("*.dcm"))


def test_a_kill_at_any_line_of_the_queue(tmp_path, monkeypatch):
    """A copy of the folder before a line is what a kill at that line would leave."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    live, copies, acknowledged, sent = tmp_path / "live", {}, [], []

    def finish(queue, sent):
        while not queue.to_answer.empty():
            key = queue.to_answer.get()
            assert queue.film(key).read_bytes() == b"film"
            with queue.attempt(key):
                queue.put_results(key, [b"report", b"picture"], b"line\n", final=True)
            queue.hand_over(key)
        while not queue.to_send.empty():
            key = queue.to_send.get()
            for file in queue.results(key):
                sent.append(file.read_bytes())
                file.unlink()
            queue.finish(key)

    def copy_each_state(frame, event, argument):
        if not frame.f_code.co_filename.endswith(("spool.py", "answer_log.py")):
            return None
        state = (len(acknowledged), *((p, p.stat().st_size) for p in sorted(live.rglob("*"))))
        if state not in copies:
            copy = shutil.copytree(live, tmp_path / str(len(copies)))
            copies[state] = (copy, bool(acknowledged), list(sent))
        return copy_each_state

    queue, tracer = open_spool(live), sys.gettrace()
    sys.settrace(copy_each_state)
    try:
        acknowledged.append(queue.receive("key", b"film"))
        finish(queue, sent)
    finally:
        sys.settrace(tracer)
    assert len(copies) > 20
    for copy, was_acknowledged, sent in copies.values():
        queue = open_spool(copy)
        if not was_acknowledged:
            queue.receive("key", b"film")
        finish(queue, sent)
        assert sent == [b"report", b"picture"] and (copy / "log").read_bytes() == b"line\n"
        assert not queue.receive("key", b"film") and len(queue) == 0
        assert {path.name for path in copy.rglob("*") if path.is_file()} == {"log", "key"}


def test_a_film_is_acknowledged_only_once_the_disk_has_it(tmp_path, monkeypatch):
    def no_room(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    queue = open_spool(tmp_path)
    with contextlib.closing(Receiver("AI", [], None, queue)) as receiver:
        port = receiver.listen("127.0.0.1", 0, 10**6)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", no_room)
            assert store(port, x_ray()) == [0xA700]
        assert not list(tmp_path.rglob("*.dcm"))
        assert store(port, x_ray()) == [0] and len(list(tmp_path.rglob("*.dcm"))) == 1


def test_other_results_pass_one_that_the_archive_refuses(tmp_path, archive):
    archive.status = lambda dataset: 0xA900 * (dataset.StudyInstanceUID == "2.25.11")
    with working(tmp_path, archive) as (queue, health):
        for number in (1, 2):
            queue.receive(str(number), as_bytes(x_ray(number)))
        until(lambda: len(queue) == 1 and "0xA900" in health.problems.get("archive", ""))
        assert len(archive.study(x_ray(2))) == len(archive.stored) == 2
        archive.status = lambda dataset: 0x0111  # "duplicate": it has them after all
        until(lambda: len(queue) == 0 and not health.problems)


def test_the_work_goes_on_when_the_terminal_has_closed(tmp_path, archive, monkeypatch):
    def write(text):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(sys, "stderr", types.SimpleNamespace(write=write))
    replies = iter([0xA700])
    archive.status = lambda dataset: next(replies, 0)
    with working(tmp_path, archive) as (queue, _):
        queue.receive("key", as_bytes(x_ray()))
        until(lambda: len(queue) == 0)
    assert len(archive.stored) == 2


def test_an_old_archive_still_gets_the_picture(tmp_path):
    old = Archive([SC], [uid.ImplicitVRLittleEndian])
    with contextlib.closing(old), working(tmp_path, old) as (queue, health):
        queue.receive("key", as_bytes(x_ray()))
        until(lambda: "Comprehensive SR" in health.problems.get("archive", ""))
        assert [one.pixel_array.ndim for one in old.stored] == [3] and len(queue) == 1


def test_an_archive_that_hangs_is_tried_again(tmp_path, archive, monkeypatch):
    monkeypatch.setattr(connections, "TIMEOUT_SECONDS", 0.5)
    released = threading.Event()
    archive.status = lambda dataset: released.wait(60) and 0xA700
    with working(tmp_path, archive) as (queue, health):
        queue.receive("key", as_bytes(x_ray()))
        until(lambda: "did not reply" in health.problems.get("archive", ""))
        archive.status = lambda dataset: 0
        released.set()
        until(lambda: len(queue) == 0)
    assert {one.SOPClassUID for one in archive.stored} == {SR, SC}


def test_a_film_that_keeps_killing_the_gateway_is_reported_unread(tmp_path, archive):
    open_spool(tmp_path).receive("key", as_bytes(x_ray()))
    (tmp_path / "inbox" / "key.attempts").write_text("." * answerer.MAX_DEATHS)
    with working(tmp_path, archive) as (queue, _):
        until(lambda: len(queue) == 0)
    (report,) = archive.stored
    assert "stopped 5 times" in items(report, "Comment")[0].TextValue


@pytest.mark.parametrize(
    ("error", "needs_a_restart"), [(InputError("no server"), False), (KeyError("Zzyzx"), True)]
)
def test_a_film_outlasts_a_fault_in_answering(
    tmp_path, archive, monkeypatch, capsys, error, needs_a_restart
):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(answerer, "PAUSE_SECONDS", 0.01)
    with working(tmp_path, archive) as (queue, health):
        with monkeypatch.context() as patch:
            patch.setattr(CurrentModels, "answer", fail)
            queue.receive("first", as_bytes(x_ray(1)))
            until(lambda: health.problems)
        queue.receive("second", as_bytes(x_ray(2)))
        until(lambda: len(queue) == needs_a_restart)
    if needs_a_restart:
        with working(tmp_path, archive) as (queue, _):
            until(lambda: len(queue) == 0)
    assert len(archive.stored) == 4 and "Zzyzx" not in capsys.readouterr().err
