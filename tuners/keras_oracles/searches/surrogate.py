"""Bayesian optimisation for a few dozen noisy evaluations, with a Gaussian process on ranks."""

import warnings

import numpy as np
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from keras_oracles.searches.base import Problem, Search, Steps, at_least

_MOST_POINTS = 100
_CANDIDATES = 500
_STEP = 0.2
_GROWTH_TO_REFIT = 1.15


class Surrogate(Search):
    """Tries the point where a model of the scores, less ``optimism`` deviations, is lowest.

    The model sees only ranks, so that a few very bad scores do not flatten the good ones. It
    learns a length scale for each coordinate, and so ignores those that do not matter.

    >>> search = Surrogate(Problem(dimensions=2, budget=25))
    >>> while search.spent < 25:
    ...     search.tell(((search.ask() - 0.3) ** 2).sum(axis=1))
    >>> search.best.round(1).tolist()
    [0.3, 0.3]
    """

    def __init__(
        self, problem: Problem, population: int | None = None, optimism: float = 1, batch: int = 1
    ) -> None:
        self.population = population or problem.usual_population
        at_least(2, population=self.population)
        at_least(1, batch=batch)
        self.optimism, self.batch = optimism, batch
        scales = Matern([1.0] * problem.dimensions, (0.2, 5), nu=2.5)
        self._kernel = ConstantKernel(1, (0.3, 5)) * scales + WhiteKernel(0.05, (0.01, 0.5))
        self._fitted_at = 0
        super().__init__(problem)

    def steps(self) -> Steps[None]:
        points, scores = yield from self.first_population(self.population)
        while True:
            more, told = yield from self.evaluate(self._propose(points, scores))
            points, scores = np.vstack([points, more]), np.append(scores, told)

    def _propose(self, points: np.ndarray, scores: np.ndarray) -> np.ndarray:
        # Fitting takes cubic time, so a long search keeps its best points and its latest.
        half = _MOST_POINTS // 2
        kept = np.union1d(np.argsort(scores, kind="stable")[:half], np.arange(len(scores))[-half:])
        points, ranks = points[kept], stats.norm.ppf(stats.rankdata(scores[kept]) / (len(kept) + 1))
        is_due = len(scores) >= _GROWTH_TO_REFIT * self._fitted_at
        self._fitted_at = len(scores) if is_due else self._fitted_at
        around = points[self.random.choice(np.argsort(ranks, kind="stable")[:3], _CANDIDATES)]
        nearby = (around + self.random.normal(0, _STEP, around.shape)).clip(0, 1)
        candidates = np.vstack([nearby, self.uniform(_CANDIDATES)])
        for _ in range(self.batch):
            mean, deviation = self._model(points, ranks, is_due).predict(candidates, True)
            best, is_due = np.argmin(mean - self.optimism * deviation), False
            # The rest of a batch takes this point for mediocre, and so looks elsewhere.
            points, ranks = np.vstack([points, candidates[best]]), np.append(ranks, 0)
            candidates = np.delete(candidates, best, axis=0)
        return points[-self.batch :]

    def _model(
        self, points: np.ndarray, ranks: np.ndarray, learn: bool
    ) -> GaussianProcessRegressor:
        model = GaussianProcessRegressor(self._kernel, optimizer="fmin_l_bfgs_b" if learn else None)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a scale at its bound is expected
            self._kernel = model.fit(points, ranks).kernel_
        return model
