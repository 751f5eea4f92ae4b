"""Train the shipped model from pediatric.json, and copy what ships into saved_models/pediatric/1.

The test split stays unread unless --test is given.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from adults import nih_films
from keras_pneumonia.store import folder
from keras_pneumonia.train import train

TOOLS = Path(__file__).parent
SHIPPED_FILES = (folder.TFLITE, folder.KERAS, folder.SEEN)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kermany", type=Path)
    parser.add_argument("nih", type=Path)
    parser.add_argument("--test", action="store_true", help="put test figures in the card")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as adults:
        for film in nih_films(options.nih):
            if film.role == "fit":
                Path(adults, film.name).write_bytes(film.content)
        trained = train(
            options.kermany,
            out="saved_models/pediatric-full",
            config=TOOLS / "pediatric.json",
            refuse=adults,
            test=options.test,
            resume=True,
        ).model
    target = TOOLS.parent / "saved_models" / "pediatric" / "1"
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for name in SHIPPED_FILES:
        shutil.copyfile(trained / name, target / name)
    folder.write_card(target, folder.open_folder(trained).card)


if __name__ == "__main__":
    main()
