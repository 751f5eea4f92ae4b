"""Prepare the data, train, evaluate, export and write the report."""

import sys
from collections.abc import Sequence
from pathlib import Path

from chest_datasets.catalog import tidy
from chest_datasets.errors import InputError
from keras_pneumonia import cli
from keras_pneumonia.config import Config, recipe_changes
from keras_pneumonia.console import say
from keras_pneumonia.runs import DEFAULT_RUN_DIR, Outcome

STRATEGIES = ("auto", "mirrored", "multi-worker", "tpu")


def train(
    data: str | Path = "kermany",
    model: str | None = None,
    out: str | Path | None = None,
    *,
    recipe: str = "default",
    config: Config = None,
    task: str | None = None,
    epochs: int | None = None,
    image_size: int | None = None,
    members: int | None = None,
    weights: str | Path | None = None,
    frozen: bool | None = None,
    start_from: str | Path | None = None,
    preprocess: Sequence[str] | None = None,
    balance: str | None = None,
    seed: int = 0,
    healthy: str | None = None,
    refuse: str | Path | None = None,
    sensitivity: float | None = None,
    prevalence: float | None = None,
    strategy: str = "auto",
    resume: bool = False,
    test: bool = True,
    data_dir: str | Path | None = None,
    run_dir: str | Path = DEFAULT_RUN_DIR,
) -> Outcome:
    """Write the next version folder in ``out``. The arguments are the command's options."""
    from chest_datasets.sources import open_source
    from keras_pneumonia.exporting.versions import destination
    from keras_pneumonia.runtime.folder import is_model_folder, open_folder

    cli.check_shares(sensitivity=sensitivity, prevalence=prevalence)
    cli.check_seed(seed)
    cli.check_choice("strategy", strategy, STRATEGIES)
    if weights and is_model_folder(Path(weights).expanduser()):
        start_from, weights = start_from or weights, None
    changes, source = recipe_changes(
        config,
        task=task,
        epochs=epochs,
        image_size=image_size,
        members=members,
        weights=weights and str(weights),
        frozen=frozen,
        preprocess=preprocess,
        balance=balance,
    )
    folder = open_folder(start_from) if start_from else None
    catalog = open_source(data)
    say(f"Found {catalog.description}: {len(catalog.cases):,} files.")

    # TensorFlow loads only now, so that a mistake above is reported at once.
    from keras_pneumonia.job import Job, default_model, recipe_on
    from keras_pneumonia.models.registry import overlaid
    from keras_pneumonia.origin import Origin
    from keras_pneumonia.training.strategies import cluster_for
    from keras_pneumonia.workflow import run_job

    cluster, origin = cluster_for(strategy), Origin(folder) if folder else None
    named = model or changes.get("model")
    if origin:
        name = origin.folder.card["config"]["model"]
        if (named and tidy(str(named)) != name) or weights or recipe != "default":
            raise InputError(
                f"--from continues a {name}; leave out --model, --weights and --recipe"
            )
        how = recipe_on(catalog, name, overlaid(origin.recipe_changes(), changes), source)
        say("The new model refuses by its new images alone; pass --refuse for other age groups.")
    else:
        name = tidy(str(named or default_model(catalog)))
        how = recipe_on(catalog, name, changes, source, recipe)
    job = Job(catalog, how, seed, healthy, data_dir, test, refuse, sensitivity, prevalence, origin)
    target = destination(out or Path("saved_models", name))
    return run_job(job, target, Path(run_dir), resume, cluster)


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("train", __doc__, "data", "healthy", "data-dir", "run-dir")
    add = parser.add_argument
    add("--model", metavar="NAME", help="default: swift; efficientdet for boxes; tiny for demo")
    add("--out", metavar="DIR", help="parent of the version folders (default: saved_models/NAME)")
    cli.add_recipe_options(parser)
    add("--members", type=int, metavar="N", help="train an ensemble of N networks")
    add("--weights", metavar="SOURCE", help="a Hugging Face repository, a folder, or none")
    add("--frozen", action="store_true", help="keep the pretrained weights; train only the head")
    add("--from", dest="start_from", metavar="DIR", help="fine-tune this model folder, or shipped")
    add(
        "--preprocess",
        type=cli.comma_list,
        metavar="STEP,...",
        help="equalise, bilateral, diffusion, wavelet, fuzzy, bicubic; or none",
    )
    add("--balance", choices=("weights", "adasyn", "none"))
    add("--refuse", metavar="PATH", help="a folder of images that the model must learn to refuse")
    cli.add_sensitivity(parser)
    cli.add_prevalence(parser)
    add("--strategy", choices=STRATEGIES, help="how to use several devices (default: auto)")
    add("--no-test", dest="test", action="store_false", help="report on validation data instead")
    return cli.run(parser, lambda **options: cli.show(train(**options)), argv)


if __name__ == "__main__":
    sys.exit(main())
