"""Every command works on every shipped model, and on all that an earlier release stored."""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest

from chest_datasets.sources import open_source
from helpers import QUICK, STORED, box_table, class_folders, findings_table, job_for, write
from keras_pneumonia.app import app
from keras_pneumonia.calibrate import calibrate
from keras_pneumonia.compare import compare
from keras_pneumonia.evaluate import evaluate
from keras_pneumonia.export import export
from keras_pneumonia.predict import predict
from keras_pneumonia.recipes.request import RecipeRequest
from keras_pneumonia.store.folder import SHIPPED, open_folder
from keras_pneumonia.train import train
from keras_pneumonia.tune import tune
from keras_pneumonia.workflows.begun import first_released_recipe


def children(request, folder):
    """Films from Kermany's test split, which the model has not seen, as a clinic's two folders."""
    archive = request.getfixturevalue("real_data") / "kermany_224.zip"
    with zipfile.ZipFile(archive) as files:
        for i, name in enumerate([name for name in files.namelist() if "/test/" in name][::10]):
            write(
                folder / ("normal" if "NORMAL/" in name else "ill") / f"{i}.jpg", files.read(name)
            )
    return folder


def adults(request, folder):
    """Films from RSNA's test list, which the model has not seen, as a table."""
    catalog = open_source(request.getfixturevalue("real_data") / "rsna_224.zip")
    rows = ["file,label,xmin,ymin,xmax,ymax,width,height"]
    for i, case in enumerate([case for case in catalog.cases if case.split == "test"][::6]):
        write(folder / f"{i}.jpg", catalog.files.read(case.file))
        places = [(*box.corners, *box.drawn_on) for box in case.boxes] or [[""] * 6]
        rows += [f"{i}.jpg,{case.label},{','.join(map(str, place))}" for place in places]
    return write(folder / "boxes.csv", "\n".join(rows).encode())


def three_diseases(request, folder):
    names = {"fungal": "normal", "bacterial": "bacterial", "viral": "viral"}
    return class_folders(folder, 14, first=4000, names=names)


MODELS = {
    "pediatric": (lambda request: "pediatric", children),
    "adult": (lambda request: "adult", adults),
    "classifier": (lambda request: STORED, lambda request, at: class_folders(at, 14, first=4000)),
    "multilabel": (lambda _: STORED / "multilabel", lambda _, at: findings_table(at, 48, 4000)),
    "detector": (lambda _: STORED / "detector", lambda _, at: box_table(at, 40, 4000)),
    "no_healthy": (lambda request: request.getfixturevalue("no_healthy_run").model, three_diseases),
}


def test_every_shipped_model_is_listed():
    assert set(SHIPPED) <= set(MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_it_goes_through_every_command(name, request, in_tmp):
    model, data = MODELS[name][0](request), MODELS[name][1](request, in_tmp / "site")
    answers = list(predict(in_tmp / "site", model))
    assert len({answer.label for answer in answers} - {None}) > 1

    figures = evaluate(data, model).metrics
    assert figures["images"] == len(answers)
    assert figures["accuracy_refusals_as_errors"]["value"] > 0.7

    calibrated = calibrate(data, "calibrated", model)
    before, after = (open_folder(at).card for at in (model, calibrated.model))
    assert after.operating_point != before.operating_point and after.task == before.task
    assert calibrated.metrics["accuracy_refusals_as_errors"]["value"] > 0.7

    assert export("onnx", "exported", model, data=data)["decisions"] >= 0.99
    assert [a.score for a in predict(in_tmp / "site", "exported")] == [a.score for a in answers]

    config = QUICK | {"epochs": 1, "min_epoch_steps": 2}
    tuned = train(data, start_from=model, config=config, quick=name in SHIPPED)
    assert tuned.metrics["images"] > 3
    if name not in SHIPPED:  # calibrate has exported those already, and it takes a minute
        assert open_folder(tuned.model).card.fine_tuned_from == before.sha256["model.keras"]

    if shutil.which("npm"):
        app(model, "page")
        content = open_folder(model).checked("model.tflite").read_bytes()
        assert content in [path.read_bytes() for path in in_tmp.glob("page/**/*.tflite")]


@pytest.fixture
def unfinished(in_tmp):
    shutil.copytree(STORED / "unfinished", in_tmp, dirs_exist_ok=True)

    def history(pattern):
        (checkpoint,) = in_tmp.glob(pattern)
        return json.loads(str(np.load(checkpoint)["history"]))

    return history


def test_an_unfinished_run_resumes(unfinished):
    before = unfinished("runs/train-*/*/network_1.npz")
    outcome = train("folders.zip", config="config.json", resume=True)
    history = open_folder(outcome.model).card.training.history
    assert (len(before), len(history), history[:2]) == (2, 3, before)


RECIPES = json.loads((STORED / "recipes.json").read_text())
"""Checksums of the first release's recipes. Runs and searches are found again by them."""


@pytest.mark.parametrize("case", RECIPES)
def test_work_begun_with_an_earlier_default_is_recognised(case, in_tmp):
    request = RecipeRequest(*case.split())
    job = job_for(class_folders(in_tmp, 1), request.model, preset=request.preset)
    text = first_released_recipe(job, request).model_dump_json(exclude_defaults=True)
    assert hashlib.sha256(text.encode()).hexdigest()[:12] == RECIPES[case]


def test_a_run_with_an_earlier_default_resumes_as_it_began(in_tmp):
    def interrupt(epoch, logs):
        raise KeyboardInterrupt

    small = {"image_size": 32, "epochs": 2, "options": {"filters": [4]}}
    earlier = small | {"learning_rate": 1e-3, "head": {"dropout": 0.5}}
    stop = keras.callbacks.LambdaCallback(on_epoch_end=interrupt)
    with pytest.raises(KeyboardInterrupt):
        train("demo", "plain_cnn", config=earlier, quick=True, callbacks=[stop])
    (begun,) = Path("runs").iterdir()
    assert train("demo", "plain_cnn", config=small, quick=True, resume=True).model == begun


def test_a_search_with_an_earlier_default_goes_on(in_tmp):
    small = {"image_size": 32, "epochs": 1, "min_epoch_steps": 1, "options": {"filters": [4]}}
    earlier = small | {"learning_rate": 1e-3, "head": {"dropout": 0.5}}
    begun, again = (
        tune("demo", "plain_cnn", config=config, trials=1, timed=0) for config in (earlier, small)
    )
    assert again.trials == begun.trials and len(list(in_tmp.glob("searches/*/v1-*"))) == 1


def test_an_unfinished_search_resumes(unfinished, in_tmp):
    losses = [
        json.loads(path.read_text())["metrics"]["loss"] for path in in_tmp.glob("search/*/trials/*")
    ]
    search = tune("folders.zip", out="search", config="config.json", trials=4, timed=0)
    assert len(search.trials) == 4 and len(list(in_tmp.glob("search/v1-*"))) == 1
    assert sorted(row["loss"] for row in search.trials[:2]) == sorted(losses)


def test_an_unfinished_comparison_resumes(unfinished, in_tmp):
    seconds = sum(epoch["seconds"] for epoch in unfinished("runs/compare-*/*/tiny_fold1.npz"))
    (run,) = in_tmp.glob("runs/compare-*")
    results = compare("table.zip", "tiny,logistic", folds=2, config="config.json", resume=True)
    assert (run / "comparison.json").exists() and results["models"].keys() == {"tiny", "logistic"}
    assert results["models"]["tiny"]["training_seconds"] > seconds / 2
