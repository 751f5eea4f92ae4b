"""Pareto optimisation for subset selection (Qian, Yu and Zhou 2015)."""

import numpy as np

from keras_oracles.searches.base import Problem, Search, Steps, at_least

_OFF, _ON = 0.25, 0.75


class POSS(Search):
    """Keeps the best subset of each size. Coordinates with two levels are the subset's bits.

    Any other coordinate is redrawn where a bit would be flipped. No subset larger than
    ``max_size`` is proposed.
    """

    def __init__(self, problem: Problem, max_size: int | None = None, batch: int = 1) -> None:
        self.max_size = problem.dimensions if max_size is None else max_size
        at_least(1, max_size=self.max_size, batch=batch)
        self.batch = batch
        self._bits = np.array([problem.levels.get(i) == 2 for i in range(problem.dimensions)])
        super().__init__(problem)

    def size(self, point: np.ndarray) -> int:
        return int((point[self._bits] >= 0.5).sum())

    def allows(self, point: np.ndarray) -> bool:
        return self.size(point) <= self.max_size

    def steps(self) -> Steps[None]:
        archive: list[tuple[np.ndarray, float, int]] = []
        seeds = [np.where(self._bits, _OFF, 0.5), *map(np.array, self.problem.start)]
        points = np.array([point for point in seeds if self.allows(point)])
        tried: set[bytes] = set()
        while True:
            points, scores = yield from self.evaluate(points)
            for point, score in zip(points, scores, strict=True):
                tried.add(point.tobytes())
                size = self.size(point)
                if not any(
                    s <= score and n <= size and (s, n) != (score, size) for _, s, n in archive
                ):
                    archive = [entry for entry in archive if entry[1] < score or entry[2] < size]
                    archive.append((point, score, size))
            parents = [entry[0] for entry in archive]
            points = np.array([self._mutant(parents, tried) for _ in range(self.batch)])

    def _mutant(self, parents: list[np.ndarray], tried: set[bytes]) -> np.ndarray:
        count = self.problem.dimensions
        for _ in range(200):
            parent = parents[self.random.integers(len(parents))]
            changed = np.where(self._bits, np.where(parent < 0.5, _ON, _OFF), self.uniform(1)[0])
            point = np.where(self.random.random(count) < 1 / count, changed, parent)
            if self.allows(point) and point.tobytes() not in tried:
                return point
        return parent
