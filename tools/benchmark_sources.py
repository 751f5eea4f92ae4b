"""CPU time and memory to open a source, at ChestX-ray14's size and at ten times that.

    python tools/benchmark_sources.py [--rows 112120] [--times 10]

Each source is a zip archive of empty images, written to a temporary folder and opened in a fresh
process. The time that Python's zipfile alone takes to list the archive is shown beside it.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
import zipfile
from pathlib import Path

from chest_datasets.sources import open_source

FINDINGS = ("No Finding", "Mass", "No Finding", "Effusion|Mass", "Nodule")
TABLES = {
    "nih": ("Data_Entry_2017.csv", "Image Index,Finding Labels,Patient Age,Patient Sex"),
    "findings": ("labels.csv", "file,label,age,sex,patient"),
    "classes": ("labels.csv", "file,label,age,sex,patient"),
    "wide": ("labels.csv", "file,No Finding,Mass,Effusion,Nodule,age,sex,patient"),
}


def row(layout: str, name: str, i: int) -> str:
    label = FINDINGS[i % len(FINDINGS)]
    if layout == "wide":
        label = ",".join(str(int(x in label)) for x in ("No Finding", "Mass", "Effusion", "Nodule"))
    elif layout == "classes":
        label = label.partition("|")[0]
    return f"{name},{label},{i % 90},{'FM'[i % 2]}" + f",{i // 4}" * (layout != "nih")


def write(path: Path, layout: str, rows: int) -> None:
    names = [f"{i // 4:08}_{i % 4:03}.png" for i in range(rows)]
    with zipfile.ZipFile(path, "w") as archive:
        for i, name in enumerate(names):
            folder = ("normal", "tb")[i % 2] if layout == "folders" else "images"
            archive.writestr(f"{folder}/{name}", b"")
        if layout in TABLES:
            table, header = TABLES[layout]
            lines = (row(layout, f"images/{name}", i) for i, name in enumerate(names))
            archive.writestr(table, "\n".join([header, *lines]))


def measure(path: Path) -> str:
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    catalog = open_source(path)
    done, after = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    zipfile.ZipFile(path).close()
    listing = time.process_time() - done
    return (
        f"{len(catalog.cases):>10,} {done - start:>9.2f} {listing:>9.2f} "
        f"{(after - before) / 1024:>7.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=112_120)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--layouts", nargs="+", default=[*TABLES, "folders"])
    options = parser.parse_args()
    print(f"{'layout':<9} {'images':>10} {'CPU, s':>9} {'zipfile':>9} {'MB':>7}")
    fresh = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        path = Path(folder) / "source.zip"
        for layout in options.layouts:
            for rows in sorted({options.rows, options.rows * options.times}):
                fresh.apply(write, (path, layout, rows))
                print(f"{layout:<9} {fresh.apply(measure, (path,))}", flush=True)


if __name__ == "__main__":
    main()
