"""An Oracle that can be killed at any moment. Put it before a stock Oracle to make that one so."""

import json
import os
from pathlib import Path
from typing import Any

import keras_tuner
from keras_tuner.engine.trial import Trial


class Durable(keras_tuner.Oracle):
    trials: dict[str, Trial]

    def reload(self) -> None:
        """The base class would run the last finished trial again, and keep a half-started one."""
        super().reload()
        self.trials = {trial_id: self.trials[trial_id] for trial_id in self.start_order}
        ended = set(self.end_order)
        self._retry_queue = [i for i in reversed(self.start_order) if i not in ended]
        for trial_id in self._retry_queue:
            self.trials[trial_id] = Trial(self.trials[trial_id].hyperparameters, trial_id)

    def save(self) -> None:
        replace_json(Path(self._get_oracle_fname()), self.get_state())

    def _save_trial(self, trial: Trial) -> None:
        replace_json(Path(self._get_trial_dir(trial.trial_id), "trial.json"), trial.get_state())


def replace_json(path: Path, content: Any, indent: int | None = None) -> None:
    """KerasTuner writes in place, so a kill at the wrong moment would lose the whole search."""
    partial = path.with_suffix(f".{os.getpid()}.partial")
    partial.write_text(json.dumps(content, indent=indent), encoding="utf-8")
    partial.replace(path)
