"""Train the finder's locator or judge. Run it again to resume.

cd tools
python -m finder.train locator DATA WORK
python -m finder.train judge DATA WORK
python -m finder.ship DATA WORK
"""

import argparse
import pickle
import time
from pathlib import Path

import cv2
import keras
import numpy as np
import tensorflow as tf
from keras import ops

from chest_datasets.pixels import resize
from finder.batches import batch
from finder.films import read_films
from finder.stock import GROUP_SHARES, Stock
from finder.subjects import Subjects
from keras_pneumonia.models import resnet
from keras_pneumonia.models.finder import JUDGE_SIZE, build_judge, build_locator
from keras_pneumonia.support.keras_internals import FusedAdamW
from keras_pneumonia.training.precision import layers_built_in

RECIPES = {
    "locator": {
        "steps": 4400,
        "batch": 32,
        "learning_rate": 1.5e-3,
        "weight_decay": 0.02,
        "seed": 1,
    },
    "judge": {
        "steps": 4000,
        "batch": 48,
        "learning_rate": 5e-4,
        "weight_decay": 0.05,
        "seed": 2,
        "hard_chests_after": 2000,
    },
}
_WARM_UP_STEPS = 80
_SAVE_EVERY = 200


def stock_of(split: str, data: Path, work: Path) -> Stock:
    """The films of ``train`` or ``validation``, cached in the work folder."""
    path = work / f"{split}.pickle"
    if not path.exists():
        work.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(Stock([f for f in read_films(data) if f.split == split])))
    return pickle.loads(path.read_bytes())


def _locator_losses(outputs, sides, cover):
    columns, rows, cells = outputs
    scores = ops.transpose(ops.concatenate([columns, rows], 3)[:, 0], (0, 2, 1))
    side_loss = ops.mean(ops.categorical_crossentropy(sides, scores, from_logits=True))
    return side_loss, 4 * ops.mean(ops.binary_crossentropy(cover, cells[..., 0], from_logits=True))


def _judge_losses(outputs, verdicts, ages):
    logits, log_age = outputs
    count = logits.shape[1]
    wanted = ops.one_hot(verdicts, count) * 0.99 + 0.01 / count
    verdict_loss = ops.mean(ops.categorical_crossentropy(wanted, logits, from_logits=True))
    miss = ops.relu(ages[:, 0] - log_age[:, 0]) + ops.relu(log_age[:, 0] - ages[:, 1])
    huber = ops.sqrt(miss**2 + 0.04) - 0.2
    return verdict_loss, 2 * ops.mean(huber * ops.cast(verdicts == 0, "float32"))


def _hard_chests(judge: keras.Model, stock: Stock, path: Path) -> list[int]:
    """The 3% of Kermany's films that the judge likes least. Most are cropped very tightly."""
    if not path.exists():
        members = stock.members[list(GROUP_SHARES).index("kermany")]
        crops = np.float32([resize(stock.fields[index], JUDGE_SIZE) for index in members])
        logits, _ = judge.predict(crops[..., None], verbose=0)
        order = np.argsort(logits[:, 0] - logits[:, 1:].max(axis=1))
        np.save(path, members[order[: len(order) * 3 // 100]])
    return np.load(path).tolist()


def train(network: str, subjects: Subjects, work: Path) -> None:
    recipe = RECIPES[network]
    keras.utils.set_random_seed(recipe["seed"])
    with layers_built_in("auto"):
        model = build_judge() if network == "judge" else build_locator()
    resnet.load_weights(model.get_layer("trunk"), resnet.WEIGHTS)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0,
        recipe["steps"] - _WARM_UP_STEPS,
        0.01,
        warmup_target=recipe["learning_rate"],
        warmup_steps=_WARM_UP_STEPS,
    )
    optimiser = FusedAdamW(schedule, recipe["weight_decay"], beta_2=0.99, global_clipnorm=3.0)
    optimiser.build(model.trainable_variables)
    state, saved = [*model.weights, *optimiser.variables], work / f"{network}.state.npz"
    if saved.exists():
        for variable, value in zip(state, np.load(saved).values(), strict=True):
            variable.assign(value)
    losses_of = _judge_losses if network == "judge" else _locator_losses

    @tf.function(autograph=False)
    def step(pictures, *answers):
        with tf.GradientTape() as tape:
            losses = losses_of(model(ops.cast(pictures[..., None], "float32")), *answers)
            total = sum(losses)
        optimiser.apply(tape.gradient(total, model.trainable_variables))
        return losses

    recent, started = [], time.monotonic()
    for done in range(int(optimiser.iterations.numpy()) + 1, recipe["steps"] + 1):
        if done > recipe.get("hard_chests_after", done) and not subjects.hard_chests:
            subjects.hard_chests = _hard_chests(model, subjects.stock, work / "hard_chests.npy")
        recent.append(step(*batch(network, subjects, recipe["batch"], [recipe["seed"], done])))
        if done % _SAVE_EVERY == 0 or done == recipe["steps"]:
            np.savez(saved, *(v.numpy() for v in state))
            np.savez(work / f"{network}.npz", *model.get_weights())
            print(
                done, np.mean(recent, 0).round(3), f"{time.monotonic() - started:.0f} s", flush=True
            )
            recent = []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=RECIPES)
    parser.add_argument("data", type=Path, help="the folder of data archives")
    parser.add_argument("work", type=Path, help="a folder for caches and checkpoints")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    train(options.network, Subjects(stock_of("train", options.data, options.work), 0), options.work)


if __name__ == "__main__":
    main()
