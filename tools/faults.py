"""Kill train, tune, compare and export at random moments, and check that nothing is lost.

With --small-disk, a folder on a nearly full file system, it also runs each out of space there.
"""

import argparse
import contextlib
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from keras_pneumonia.store.folder import checksum, open_folder, versions

RECIPE = {"image_size": 32, "epochs": 8, "min_epoch_steps": 60, "scope": {"epochs": 1}}
TRAINING = ["--data", "demo", "--config", "recipe.json", "--resume"]
COMMANDS = {
    "train": [*TRAINING, "--out", "models"],
    "tune": [*TRAINING, "--trials", "8", "--timed", "0"],
    "compare": [*TRAINING, "--models", "tiny,lda", "--folds", "3", "--out", "models"],
    "export": ["--model", "models/1", "--format", "savedmodel", "--out", "models"],
}


def run(name: str, seconds: float | None = None) -> subprocess.CompletedProcess | None:
    command = [sys.executable, "-m", f"keras_pneumonia.{name}", *COMMANDS[name]]
    with contextlib.suppress(subprocess.TimeoutExpired):  # which sends SIGKILL
        return subprocess.run(command, capture_output=True, text=True, timeout=seconds)
    return None


def check_models(known: dict[Path, str]) -> None:
    for version in versions(Path("models")):
        folder = open_folder(version)
        list(map(folder.checked, folder.card.sha256))
        assert (version / "saved_model.pb").exists(), version
        for file in filter(Path.is_file, version.rglob("*")):
            known.setdefault(file, checksum(file))
    assert all(checksum(file) == digest for file, digest in known.items())


def finish(name: str, known: dict[Path, str]) -> None:
    done = run(name)
    assert done.returncode == 0, done.stderr
    check_models(known)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=5, help="for each command")
    parser.add_argument("--small-disk", type=Path, metavar="DIR")
    options, known, chance = parser.parse_args(), {}, random.Random(0)
    with tempfile.TemporaryDirectory(dir=options.small_disk) as folder, contextlib.chdir(folder):
        os.environ["KERAS_PNEUMONIA_CACHE"] = "cache"
        Path("recipe.json").write_text(json.dumps(RECIPE))
        for name in COMMANDS:
            moments, longest = [], 10.0
            while len(moments) < options.kills:
                if done := run(name, moment := chance.uniform(0.4, 1) * longest):
                    assert done.returncode == 0, done.stderr
                    longest = moment
                else:
                    moments.append(round(moment, 1))
                check_models(known)
            finish(name, known)
            print(f"{name}: killed after {moments} s, then finished", flush=True)
        assert not list(Path("models").glob(".partial-*/*"))
        for name in COMMANDS if options.small_disk else []:
            shutil.rmtree("searches", ignore_errors=True)
            spare = {"tune": 12_000, "export": 600_000}.get(name, 500_000)
            Path("filler").write_bytes(bytes(shutil.disk_usage(".").free - spare))
            done = run(name)
            assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
            check_models(known)
            Path("filler").unlink()
            finish(name, known)
            print(f"{name}: {done.stderr.splitlines()[-1]!r}, then finished", flush=True)


if __name__ == "__main__":
    main()
