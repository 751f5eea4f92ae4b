"""`serving_default` refuses a bad or huge file, and still answers the rest of its batch."""

import base64
import json
import re
import struct
import urllib.request
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from helpers import STORED, encoded, film
from keras_pneumonia.exporting import saved_model
from keras_pneumonia.models import answer
from keras_pneumonia.store.folder import KERAS, open_folder
from serving_stand_in import StandIn

PNG, JPEG = encoded(film("bacterial")), encoded(film("bacterial"), "JPEG")


@pytest.fixture(scope="module")
def server(request, once):
    stored = open_folder(STORED / getattr(request, "param", "1"))

    def export(folder):
        saved_model.write(answer.load(stored.checked(KERAS)), folder / "1", stored.card.contract())
        return folder / "1"

    with StandIn(once(f"served_{stored.card.task}", export)) as server:
        yield server


def instances(*files):
    return [{"b64": base64.b64encode(file).decode()} for file in files]


def ask(server, *files):
    body = json.dumps({"instances": instances(*files)}).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{server.url}:predict", body) as reply:
        return json.load(reply)["predictions"]


def chunk(kind, content):
    checksum = zlib.crc32(kind + content)
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


def png_claiming(width, height):
    return PNG[:8] + chunk(b"IHDR", struct.pack(">II", width, height) + PNG[24:29]) + PNG[33:]


def jpeg_claiming(width, height):
    at = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:at] + struct.pack(">HH", height, width) + JPEG[at + 4 :]


@pytest.mark.parametrize("server", ["1", "detector"], indirect=True)
def test_bad_files_get_an_error_of_their_own(server):
    damaged = [b"", b"text", PNG[:20], PNG[:900], JPEG[:900], png_claiming(10_000, 8_000)]
    damaged += [encoded(film(), kind) for kind in ("TIFF", "GIF", "BMP", "WEBP")]
    damaged.append(PNG[:8] + chunk(b"abCd", bytes(8)) + PNG[8:])  # no size where it belongs
    huge = [png_claiming(10_000, 8_001), png_claiming(2**16, 2**16), jpeg_claiming(65_000, 1_300)]
    huge.append(encoded(Image.new("1", (9_000, 9_000))))
    (alone,) = ask(server, PNG)
    first, *rows, last = ask(server, PNG, *damaged, *huge, PNG)
    for row in (first, last):
        assert (row["label"], row["score"]) == ("bacterial", pytest.approx(alone["score"]))
    reasons = len(damaged) * ["not a JPEG or PNG image, or a damaged one"]
    reasons += len(huge) * ["over the limit of 80,000,000 pixels"]
    (refused,) = ask(server, encoded(0 * film()))
    assert refused["status"] == "out_of_scope" and refused["score"] == -1
    assert rows == [refused | {"status": "error", "reason": reason} for reason in reasons]


@given(st.sampled_from([PNG, JPEG]), st.integers(0, 700), st.binary(min_size=1, max_size=8))
def test_no_damage_fails_another_clients_request(server, file, at, noise):
    server.merge_with = instances(file[:at] + noise + file[at + len(noise) :])
    assert [row["label"] for row in ask(server, JPEG)] == ["bacterial"]


def test_the_compose_file_names_one_release():
    compose = (Path(__file__).parents[2] / "tools/serving/compose.yaml").read_text()
    assert re.search(r"image: tensorflow/serving:\d+\.\d+\.\d+\n", compose)
