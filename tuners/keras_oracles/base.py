"""Adapts any ask-and-tell search to KerasTuner."""

import json
from collections.abc import Callable
from typing import Any

import keras_tuner
import numpy as np
from keras_tuner.engine.trial import TrialStatus

from keras_oracles.internals import Durable
from keras_oracles.searches.base import Problem, Search
from keras_oracles.space import Cube, Values

_STATE_VERSION = 2
_REPEATS_BEFORE_RESTART = 300
_DRAWS_BEFORE_STOPPING = 2000
_CARRIED_OVER = 3
_NOT_STARTED = {"entries": -1, "budget": 1, "seed": 0, "start": [], "spread": None, "told": []}


class SearchOracle(Durable):
    """Arguments beyond ``keras_tuner.Oracle``'s own go to the search, such as ``population``.

    With ``spread``, the first trial has the space's defaults, and a third of the first population
    is drawn around the best of the rest. ``spread`` is their deviation, as a share of each range.

    A search is a function of its problem and the scores that it was told, so only those are
    saved; a new process replays them. No configuration runs twice: a repeat gets its old score.
    """

    make_search: Callable[..., Search]

    def __init__(
        self,
        objective: Any = None,
        max_trials: int = 100,
        *,
        seed: int | None = None,
        hyperparameters: keras_tuner.HyperParameters | None = None,
        allow_new_entries: bool = True,
        tune_new_entries: bool = True,
        max_retries_per_trial: int = 0,
        max_consecutive_failed_trials: int = 3,
        spread: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            objective=objective,
            max_trials=max_trials,
            hyperparameters=hyperparameters,
            allow_new_entries=allow_new_entries,
            tune_new_entries=tune_new_entries,
            seed=seed,
            max_retries_per_trial=max_retries_per_trial,
            max_consecutive_failed_trials=max_consecutive_failed_trials,
        )
        if seed is not None:
            self.seed = seed  # the base class takes 0 for unset
        self._options, self._spread = options, spread
        self._trial_of: dict[str, str] = {}
        self._replay(_NOT_STARTED | {"budget": max_trials})

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        if len(self.hyperparameters.space) != self._stage["entries"]:
            self._restart(self._best_points())
        repeats, ended = 0, set(self.end_order)
        while repeats < _REPEATS_BEFORE_RESTART:
            batch = [self._cube.values(point) for point in self._search.ask()]
            for values in batch:
                if _key(values) not in self._trial_of:
                    return self._run(values, trial_id)
            trial_ids = [self._trial_of[_key(values)] for values in batch]
            if not ended.issuperset(trial_ids):
                return {"status": TrialStatus.IDLE, "values": None}
            self._stage["told"].append(trial_ids)
            self._search.tell([self._loss(i) for i in trial_ids])
            repeats += len(batch)
        # The search has collapsed onto what it knows. Start again beside an untried point.
        for point in self._draws(_DRAWS_BEFORE_STOPPING):
            values = self._cube.values(point)
            if _key(values) not in self._trial_of and self._search.allows(point):
                self._restart([point.tolist(), *self._best_points()])
                return self._run(values, trial_id)
        return {"status": TrialStatus.STOPPED, "values": None}

    def _run(self, values: Values, trial_id: str) -> dict[str, Any]:
        self._trial_of[_key(values)] = trial_id
        return {"status": TrialStatus.RUNNING, "values": values}

    def _draws(self, count: int) -> np.ndarray:
        random = np.random.default_rng([self.seed, len(self.trials)])
        return random.random((count, self._cube.dimensions))

    def _loss(self, trial_id: str) -> float:
        trial = self.trials[trial_id]
        if trial.status != TrialStatus.COMPLETED:
            return np.inf
        return float(-trial.score if self.objective.direction == "max" else trial.score)

    def _best_points(self) -> list[list[float]]:
        cube, points = Cube(self.hyperparameters.space), []
        for trial_id in sorted(self.end_order, key=self._loss)[:_CARRIED_OVER]:
            points.append(cube.point(self.trials[trial_id].hyperparameters.values))
        if self._spread and not points:
            points.append(cube.point({one.name: one.default for one in self.hyperparameters.space}))
        return points

    def _restart(self, start: list[list[float]]) -> None:
        # A trial may have added entries to its own values; it stands for those too.
        for trial_id in self.end_order:
            self._trial_of.setdefault(_key(self.trials[trial_id].hyperparameters.values), trial_id)
        self._replay(
            {
                "entries": len(self.hyperparameters.space),
                "budget": self.remaining_trials(),
                "seed": int(np.random.default_rng([self.seed, len(self.trials)]).integers(2**31)),
                "start": start,
                "spread": self._spread,
                "told": [],
            }
        )

    def _replay(self, stage: dict[str, Any]) -> None:
        self._stage = stage
        self._cube = cube = Cube(self.hyperparameters.space[: max(stage["entries"], 0)])
        settings = {name: stage[name] for name in ("budget", "seed", "start", "spread")}
        problem = Problem(cube.dimensions, levels=cube.levels, **settings)
        self._search = type(self).make_search(problem, **self._options)
        for trial_ids in stage["told"]:
            self._search.tell([self._loss(i) for i in trial_ids])

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {
            "search": {
                "version": _STATE_VERSION,
                "oracle": type(self).__name__,
                "options": self._options,
                "trial_of": self._trial_of,
                "stage": self._stage,
            }
        }

    def set_state(self, state: dict[str, Any]) -> None:
        saved = state.get("search", {})
        if saved.get("oracle") != type(self).__name__ or saved["version"] > _STATE_VERSION:
            raise ValueError(
                f"{self.folder} holds the search of another Oracle or a newer release, not "
                f"of this {type(self).__name__}; change project_name, or pass overwrite=True"
            )
        super().set_state(state)
        self._options, self._trial_of = saved["options"], saved["trial_of"]
        # An older search had other populations. It keeps its trials, and goes on from its best.
        self._replay(saved["stage"] if saved["version"] == _STATE_VERSION else _NOT_STARTED)


def _key(values: Values) -> str:
    return json.dumps(values, sort_keys=True)
