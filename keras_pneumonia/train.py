"""Prepare the data, train, evaluate, export and write the report."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from chest_datasets.catalog import tidy
from chest_datasets.errors import InputError
from keras_pneumonia import cli
from keras_pneumonia.config import read_config
from keras_pneumonia.console import say
from keras_pneumonia.runs import DEFAULT_RUN_DIR, Outcome


def train(
    data: str | Path = "kermany",
    model: str | None = None,
    out: str | Path | None = None,
    *,
    config: str | Path | Mapping[str, Any] | None = None,
    epochs: int | None = None,
    members: int | None = None,
    weights: str | Path | None = None,
    seed: int = 0,
    healthy: str | None = None,
    refuse: str | Path | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    resume: bool = False,
    test: bool = True,
    run_dir: str | Path = DEFAULT_RUN_DIR,
) -> Outcome:
    """Write the next version folder in ``out``. The arguments are the command's options."""
    from chest_datasets.sources import open_source

    cli.check_shares(sensitivity=sensitivity, prevalence=prevalence)
    if not 0 <= seed < 2**31:
        raise InputError(f"the seed is {seed}; expected 0 to {2**31 - 1}")
    from_file = isinstance(config, str | Path)
    changes = read_config(config) if isinstance(config, str | Path) else dict(config or {})
    options = {"epochs": epochs, "members": members, "weights": weights and str(weights)}
    changes |= {name: value for name, value in options.items() if value is not None}
    catalog = open_source(data)
    say(f"Found {catalog.description}: {len(catalog.cases):,} files.")

    # TensorFlow loads only now, so that a mistake above is reported at once.
    from keras_pneumonia.models.registry import recipe_for
    from keras_pneumonia.workflow import Job, run_job

    name = tidy(str(model or changes.get("model") or ("tiny" if catalog.synthetic else "swift")))
    job = Job(
        catalog=catalog,
        recipe=recipe_for(name, changes, str(config) if from_file else "the options"),
        out=Path(out or Path("saved_models", name)).expanduser(),
        run_dir=Path(run_dir),
        seed=seed,
        healthy=healthy,
        refuse=refuse,
        sensitivity=sensitivity,
        prevalence=prevalence,
        resume=resume,
        test=test,
    )
    return run_job(job)


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("train", __doc__, "data", "healthy", "run-dir")
    add = parser.add_argument
    add("--model", metavar="NAME", help="default: swift; with --data demo, tiny")
    add("--out", metavar="DIR", help="parent of the version folders (default: saved_models/NAME)")
    add("--config", metavar="FILE", help="JSON changes to the model's recipe")
    add("--epochs", type=int)
    add("--members", type=int, metavar="N", help="train an ensemble of N networks")
    add("--weights", metavar="SOURCE", help="a Hugging Face repository or a folder")
    add("--seed", type=int, help="default: 0")
    add("--refuse", metavar="PATH", help="a folder of images that the model must learn to refuse")
    cli.add_sensitivity(parser)
    cli.add_prevalence(parser)
    add("--resume", action="store_true", help="continue an unfinished run with these options")
    add("--no-test", dest="test", action="store_false", help="report on validation data instead")
    return cli.run(parser, lambda **options: cli.show(train(**options)), argv)


if __name__ == "__main__":
    sys.exit(main())
