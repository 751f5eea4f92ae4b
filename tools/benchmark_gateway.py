"""The gateway's throughput beside predict's, and its memory, with eight clients.

    python tools/benchmark_gateway.py FOLDER

FOLDER holds chest films; the first 100 are sent again and again. The clients and the archive run
on this machine too, and take some of its processor. So each line also gives the processor time of
the answering process alone.
"""

import argparse
import contextlib
import http.client
import io
import itertools
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pydicom
from pydicom import uid
from pynetdicom import AE, evt

from chest_datasets.files import image_files, usable_cores
from chest_datasets.images import read_frames
from keras_pneumonia.gateway import connections
from keras_pneumonia.runtime.predictor import Predictor

CLIENTS = 8
FILM = uid.ComputedRadiographyImageStorage
PROMPTLY = (evt.EVT_CONN_OPEN, connections.limit, [2**30])

Client = Callable[[Iterator[int]], None]


def report(title: str, films: int, seconds: float, processor: float, more: str = "") -> float:
    print(
        f"{title:<19} {films:>6} films {films / seconds:7.1f} a second "
        f"{1e3 * processor / films:6.1f} ms of processor each  {more}",
        flush=True,
    )
    return films / seconds


def time_predict(title: str, files: list[Path], count: int, model: str | None) -> float:
    predictor = Predictor(model)
    list(predictor.answer_all(files[:16]))
    started, processor = time.perf_counter(), time.process_time()
    for answer in predictor.answer_all(itertools.islice(itertools.cycle(files), count)):
        json.dumps(answer.to_json())
    return report(title, count, time.perf_counter() - started, time.process_time() - processor)


class Gateway:
    def __init__(self, state: Path, model: str | None, *options: str) -> None:
        command = [sys.executable, "-m", "keras_pneumonia.serve", "--state-dir", str(state)]
        command += ["--port", "0", *options, *(["--model", model] if model else [])]
        self.process = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
        self.port = self.next_port()

    def next_port(self) -> int:
        return int(self.process.stdout.readline().strip("/\n").rpartition(":")[2])

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()

    def waiting(self) -> int:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as link:
            link.request("GET", "/health")
            return json.load(link.getresponse())["waiting"]

    def measure(self, title: str, client: Client, count: int, seconds: float, base: float) -> None:
        """Stops early after ``seconds``. Memory is the median of each fifth of the films."""
        numbers, memory = itertools.count(), {}
        started, processor = time.perf_counter(), sum(self.process.cpu_times()[:2])

        def share() -> Iterator[int]:
            while time.perf_counter() - started < seconds and (number := next(numbers)) < count:
                memory[number] = self.process.memory_info().rss / 1e6 if number % 8 == 0 else None
                yield number

        with ThreadPoolExecutor(CLIENTS) as clients:
            list(clients.map(client, [share() for _ in range(CLIENTS)]))
        while self.waiting():
            time.sleep(0.05)
        elapsed = time.perf_counter() - started
        samples = [size for _, size in sorted(memory.items()) if size]
        sizes = " ".join(f"{np.median(part):.0f}" for part in np.array_split(samples, 5))
        more = f"{len(memory) / elapsed / base:4.0%} of predict; memory {sizes} MB"
        report(title, len(memory), elapsed, sum(self.process.cpu_times()[:2]) - processor, more)


def by_http(files: list[Path], state: Path, options: argparse.Namespace) -> None:
    base = time_predict("predict", files, options.films // 5, options.model)
    contents = [file.read_bytes() for file in files]

    def client(numbers: Iterator[int]) -> None:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", gateway.port)) as link:
            for number in numbers:
                link.request("POST", "/predict", contents[number % len(contents)])
                reply = link.getresponse()
                if not reply.read() or reply.status != 200:
                    raise SystemExit(f"{files[number % len(files)]}: HTTP {reply.status}")

    with contextlib.closing(Gateway(state, options.model)) as gateway:
        gateway.measure("HTTP", client, options.films, options.seconds, base)


def as_dicom(file: Path) -> bytes:
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = FILM, "CR"
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    dataset.set_pixel_data(next(read_frames(file.read_bytes())).pixels, "MONOCHROME2", 8)
    content = io.BytesIO()
    dataset.save_as(content, enforce_file_format=True)
    return content.getvalue()


def by_dicom(files: list[Path], state: Path, options: argparse.Namespace) -> None:
    """From the first C-STORE until the archive has the last result."""
    contents = list(map(as_dicom, files))
    files = [state.with_name(f"{number}.dcm") for number in range(len(contents))]
    for file, content in zip(files, contents, strict=True):
        file.write_bytes(content)
    base = time_predict("predict, as DICOM", files, options.films // 10, options.model)
    # Only a few films are under way at once, so that the run ends on time.
    room, reports, sent = threading.Semaphore(4 * CLIENTS), [], []

    def store(event: evt.Event) -> int:
        if event.request.AffectedSOPClassUID == uid.ComprehensiveSRStorage:
            reports.append(event.request.AffectedSOPInstanceUID)
            room.release()
        return 0

    def client(numbers: Iterator[int]) -> None:
        machine = AE("XRAY")
        machine.add_requested_context(FILM, uid.ExplicitVRLittleEndian)
        association = machine.associate("127.0.0.1", port, evt_handlers=[PROMPTLY])
        for number in numbers:
            film = pydicom.dcmread(io.BytesIO(contents[number % len(contents)]))
            film.SOPInstanceUID = uid.generate_uid()
            if not room.acquire(timeout=60) or association.send_c_store(film).get("Status") != 0:
                raise SystemExit("the gateway stopped taking films")
            sent.append(number)
        association.release()

    archive = connections.application_entity("PACS")
    for kind in (uid.ComprehensiveSRStorage, uid.SecondaryCaptureImageStorage):
        archive.add_supported_context(kind)
    handlers = [PROMPTLY, (evt.EVT_C_STORE, store)]
    address = archive.start_server(("127.0.0.1", 0), False, evt_handlers=handlers).server_address
    dicom = ("--dicom-port", "0", "--send-to", f"PACS@127.0.0.1:{address[1]}")
    with contextlib.closing(Gateway(state, options.model, *dicom)) as gateway:
        port = gateway.next_port()
        gateway.measure("DICOM, round trip", client, options.films, options.seconds, base)
    archive.shutdown()
    print(f"{len(sent)} films gave {len(reports)} reports, {len(set(reports))} of them distinct.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", help="default: the shipped models")
    parser.add_argument("--films", type=int, default=10_000, help="for each protocol; at least 50")
    parser.add_argument("--seconds", type=float, default=70, help="at most, for each protocol")
    parser.add_argument("--only", choices=("http", "dicom"))
    options = parser.parse_args()
    files = list(itertools.islice(image_files([options.folder]), 100))
    print(f"{len(files)} different films, {CLIENTS} clients, {usable_cores()} cores")
    for name, run in (("http", by_http), ("dicom", by_dicom)):
        if options.only in (None, name):
            with tempfile.TemporaryDirectory() as folder:
                run(files, Path(folder, "state"), options)


if __name__ == "__main__":
    main()
