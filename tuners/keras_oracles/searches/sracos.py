"""Sequential classification-based search (Hu, Qian and Yu 2017), and random embedding around it."""

import math

import numpy as np

from keras_oracles.searches.base import Problem, Search, Steps, at_least

_SIZES_BY_BUDGET = ((100, None, 1), (1000, 12, 2), (math.inf, 22, 2))


class SRACOS(Search):
    """Samples in a box that holds one good point and none of the bad ones.

    ``exploration`` is the chance of a uniform point, at the start and at the end of the budget.
    ``batch`` above 1 proposes that many points at once, for parallel workers.
    """

    def __init__(
        self,
        problem: Problem,
        population: int | None = None,
        positives: int | None = None,
        exploration: tuple[float, float] = (0.01, 0.01),
        batch: int = 1,
    ) -> None:
        _, usual, usual_positives = next(s for s in _SIZES_BY_BUDGET if problem.budget <= s[0])
        self.population = population or usual or problem.usual_population
        self.positives = positives or usual_positives
        at_least(self.positives + 1, population=self.population)
        at_least(1, batch=batch, positives=self.positives)
        self.exploration, self.batch = exploration, batch
        self._levels = np.array([problem.levels.get(i, 0) for i in range(problem.dimensions)])
        super().__init__(problem)

    def steps(self) -> Steps[None]:
        points, scores = yield from self.first_population(self.population)
        while True:
            # Replacing the worst and keeping the order is the paper's two-set update.
            kept = np.argsort(scores, kind="stable")[: self.population]
            points, scores = points[kept], scores[kept]
            proposals = np.array([self._propose(points) for _ in range(self.batch)])
            proposals, told = yield from self.evaluate(proposals)
            is_new = ~(proposals[:, None] == points).all(axis=2).any(axis=1)
            points, scores = np.vstack([points, proposals[is_new]]), np.append(scores, told[is_new])

    def snapped(self, points: np.ndarray) -> np.ndarray:
        """Unordered coordinates sit at their cell's centre, so equal values compare equal."""
        cells = np.maximum(self._levels, 1)
        centres = (np.minimum(np.floor(points * cells), cells - 1) + 0.5) / cells
        return np.where(self._levels > 0, centres, points)

    def _propose(self, ranked: np.ndarray) -> np.ndarray:
        for _ in range(20):
            if self.random.random() < np.interp(self.progress, (0, 1), self.exploration):
                break
            positive = ranked[self.random.integers(self.positives)]
            point = self.snapped(self._near(positive, ranked[self.positives :]))
            if not (point == ranked).all(axis=1).any():
                return point
        return self.snapped(self.uniform(1)[0])

    def _near(self, positive: np.ndarray, negatives: np.ndarray) -> np.ndarray:
        dimensions = len(positive)
        low, high = np.zeros(dimensions), np.ones(dimensions)
        negatives = negatives[(negatives != positive).any(axis=1)]  # no cut could exclude these
        while len(negatives):
            axis = self.random.integers(dimensions)
            ours, theirs = positive[axis], self.random.choice(negatives[:, axis])
            if theirs == ours:
                continue
            if self._levels[axis]:
                low[axis] = high[axis] = ours
            else:
                (low if theirs < ours else high)[axis] = ours + self.random.random() * (
                    theirs - ours
                )
            negatives = negatives[
                (low[axis] <= negatives[:, axis]) & (negatives[:, axis] <= high[axis])
            ]
        free = self.random.permutation(np.flatnonzero(low < high))
        most_for_one = 10 if self._levels.all() else 100
        redrawn = free[: 1 if dimensions <= most_for_one else 2]
        point = positive.copy()
        point[redrawn] = self.random.uniform(low[redrawn], high[redrawn])
        return point


class EmbeddedSRACOS(Search):
    """For many dimensions of which few matter: SRACOS in a new random subspace each round."""

    def __init__(self, problem: Problem, rounds: int = 5, batch: int = 1) -> None:
        at_least(1, rounds=rounds)
        self.rounds, self.batch = rounds, batch
        super().__init__(problem)

    def steps(self) -> Steps[None]:
        dimensions, budget = self.problem.dimensions, max(1, self.problem.budget // self.rounds)
        subspace = min(10, math.ceil(dimensions / 2))
        x = 2 * np.array(self.problem.start[0]) - 1 if self.problem.start else np.zeros(dimensions)
        while True:
            # The first row lets a round shrink or reverse the point that it inherits.
            basis = np.vstack([x, self.random.normal(0, subspace**-0.5, (subspace, dimensions))])
            seed = int(self.random.integers(2**31))
            inner = SRACOS(Problem(subspace + 1, budget, seed), batch=self.batch)
            while inner.spent < budget:
                _, scores = yield from self.evaluate(((2 * inner.ask() - 1) @ basis + 1) / 2)
                inner.tell(scores)
            x = ((2 * inner.best - 1) @ basis).clip(-1, 1)
