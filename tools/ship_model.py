"""Train a shipped model from its recipe here, and copy what ships into saved_models.

The test split stays unread unless --test is given. Train the adult model first: the children's
starts from its weights.
"""

import argparse
import shutil
from pathlib import Path

from keras_pneumonia.store import folder
from keras_pneumonia.train import train

TOOLS = Path(__file__).parent
VERSIONS = {"adult": 1, "pediatric": 2}
SHIPPED_FILES = (folder.TFLITE, folder.KERAS, folder.SEEN)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=VERSIONS)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--test", action="store_true", help="put test figures in the card")
    options = parser.parse_args()
    trained = train(
        options.data,
        out=f"saved_models/{options.name}-full",
        config=TOOLS / f"{options.name}.json",
        test=options.test,
        resume=True,
    ).model
    parent = TOOLS.parent / "saved_models" / options.name
    shutil.rmtree(parent, ignore_errors=True)
    (target := parent / str(VERSIONS[options.name])).mkdir(parents=True)
    for name in SHIPPED_FILES:
        shutil.copyfile(Path(trained, name), target / name)
    folder.write_card(target, folder.open_folder(trained).card)


if __name__ == "__main__":
    main()
