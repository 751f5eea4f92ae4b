"""Every use of a private name of KerasTuner. A test fails when one of them changes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import keras_tuner
from keras_tuner.engine.base_tuner import BaseTuner
from keras_tuner.engine.trial import Trial

from keras_oracles.files import replace_json


class Durable(keras_tuner.Oracle):
    """An Oracle that can be killed at any moment. Put it before a stock Oracle to make that so."""

    trials: dict[str, Trial]

    @property
    def folder(self) -> Path:
        return Path(self._project_dir)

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


class StatelessTuner(BaseTuner):
    """A tuner that leaves all state to its Oracle, so a kill has no second file to damage."""

    def _get_tuner_fname(self) -> str:
        return str(Path(self.project_dir, "oracle.json"))

    def save(self) -> None:
        """The Oracle saves itself whenever a trial starts or ends."""

    def reload(self) -> None:
        self.oracle.reload()


def serve_oracle(oracle: keras_tuner.Oracle, address: str) -> tuple[Any, int]:
    """Start a chief on a free port. Returns its gRPC server and the port."""
    import grpc
    from keras_tuner.src import protos
    from keras_tuner.src.distribute.oracle_chief import OracleServicer

    server = grpc.server(ThreadPoolExecutor(1))
    protos.get_service_grpc().add_OracleServicer_to_server(OracleServicer(oracle), server)
    port = server.add_insecure_port(f"{address}:0")
    server.start()
    return server, port
