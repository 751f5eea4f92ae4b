import io
import json
import subprocess
import sys

import numpy as np
from PIL import Image
from pydicom.dataset import Dataset
from pydicom.uid import SecondaryCaptureImageStorage

from chest_datasets import phantom
from chest_datasets.pixels import resize

# Enough steps to exercise everything, and too few to learn much.
QUICK = {"epochs": 2, "min_epoch_steps": 15, "scope": {"epochs": 1}}
DETECTOR = {
    "weights": None,
    "options": {"backbone": "tiny"},
    "detection": {"anchor_scale": 1.5},
    "image_size": 64,
    "epochs": 3,
    "min_epoch_steps": 400,
    "learning_rate": 0.002,
}


def command(name, *arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", f"keras_pneumonia.{name}", *map(str, arguments)],
        capture_output=True,
        text=True,
        **options,
    )


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def film(label="normal", patient=1000, visit=0):
    """A phantom. Patients from 1000 up are not in the demo set."""
    return phantom.draw(label, patient, visit).pixels


def films(count, size):
    """Unseen phantoms of the three classes in turn."""
    return np.stack([resize(film(phantom.CLASSES[i % 3], 1000 + i), size) for i in range(count)])


def encoded(pixels, format="PNG", mode=None, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    data = io.BytesIO()
    (image.convert(mode) if mode else image).save(data, format, **options)
    return data.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else encoded(content))
    return path


def class_folders(root, patients=8, first=1000, names=None):
    """``names`` maps each folder to the phantom class that it holds."""
    for k, (name, label) in enumerate((names or {c: c for c in phantom.CLASSES}).items()):
        for patient in range(first + k * patients, first + (k + 1) * patients):
            write(root / name / f"film{patient}.png", film(label, patient))
    return root


def dicom(pixels, photometric="MONOCHROME2", bits=None, syntax=None, **tags):
    dataset = Dataset()
    dataset.SOPClassUID = SecondaryCaptureImageStorage
    dataset.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize)
    dataset.update(tags)
    if syntax:
        dataset.compress(syntax)
    data = io.BytesIO()
    dataset.save_as(data, enforce_file_format=True)
    return data.getvalue()
