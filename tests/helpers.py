import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom.dataset import Dataset
from pydicom.uid import SecondaryCaptureImageStorage

from chest_datasets import phantom
from chest_datasets.pixels import resize

STORED = Path(__file__).parent / "fixtures" / "format1"
"""What the first release wrote, from phantoms. Every later release must open it."""
# Enough steps to exercise everything, and too few to learn much.
QUICK = {"epochs": 2, "min_epoch_steps": 15, "scope": {"epochs": 1, "min_epoch_steps": 100}}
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


def job_for(source, model, changes=None, preset="default"):
    from chest_datasets.sources import open_source
    from keras_pneumonia.recipes.request import RecipeRequest
    from keras_pneumonia.workflows.job import Job, recipe_on

    catalog = open_source(source)
    return Job(catalog, recipe_on(catalog, RecipeRequest(model, preset, changes or {})))


def with_findings(label, patient):
    """The phantom, with each planted finding added."""
    healthy = film("normal", patient).astype(int)
    extra = sum(film(name, patient) - healthy for name in label.split("|"))
    return (healthy + extra).clip(0, 255).astype(np.uint8)


def planted(patient):
    """The box around a bacterial phantom's finding."""
    rows, columns = np.nonzero(phantom.draw("bacterial", patient).finding)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def findings_table(folder, count, first=1000):
    labels, rows = ["normal", "bacterial", "viral", "viral|bacterial"], ["file,findings"]
    for patient in range(first, first + count):
        write(folder / f"{patient}.png", with_findings(labels[patient % 4], patient))
        rows.append(f"{patient}.png,{labels[patient % 4].title().replace('|', ' | ')}")
    return write(folder / "labels.csv", "\n".join(rows).encode())


def box_table(folder, count, first=1000, boxed=True, name="bacterial"):
    """Every second phantom has one finding."""
    rows = ["file,label,xmin,ymin,xmax,ymax"]
    for patient in range(first, first + count):
        write(folder / f"{patient}.png", film(("normal", "bacterial")[patient % 2], patient))
        box = planted(patient) if boxed and patient % 2 else [""] * 4
        rows.append(f"{patient}.png,{('normal', name)[patient % 2]},{','.join(map(str, box))}")
    return write(folder / "boxes.csv", "\n".join(rows).encode())
