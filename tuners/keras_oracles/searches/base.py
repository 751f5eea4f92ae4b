"""Ask and tell over the unit cube."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

Result = TypeVar("Result")
Steps = Generator[np.ndarray, np.ndarray, Result]
"""Yields points, and is sent their scores."""


@dataclass(frozen=True)
class Problem:
    dimensions: int
    budget: int
    """Evaluations over which a schedule runs. A search may be asked for more."""
    seed: int = 0
    start: Sequence[Sequence[float]] = ()
    """Points for the first population; the rest of it is random."""
    levels: dict[int, int] = field(default_factory=dict)
    """For each unordered coordinate, the number of equal cells that stand for its values."""
    spread: float | None = None
    """With it, a third of the first population lies about this far from the best of the rest."""

    @property
    def usual_population(self) -> int:
        """A third of the budget, from 4 to the papers' 10. Smaller ones miss good regions."""
        return min(max(self.budget // 3, 4), 10)


class Search(ABC):
    """Minimises. The same problem and scores always give the same points."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.random = np.random.default_rng(problem.seed)
        self.spent = 0
        self.best = np.full(problem.dimensions, 0.5)
        self.best_score = np.inf
        self._steps = self.steps()
        self._asked = next(self._steps)

    @abstractmethod
    def steps(self) -> Steps[None]:
        """The algorithm, as an endless generator."""

    def ask(self) -> np.ndarray:
        """(count, dimensions) points that can be evaluated at the same time."""
        return self._asked.copy()

    def tell(self, scores: ArrayLike) -> None:
        """A score for each point asked. NaN means that it failed."""
        told = np.array(scores, float)
        if told.shape != (len(self._asked),):
            raise ValueError(f"got scores of shape {told.shape}; expected ({len(self._asked)},)")
        told[np.isnan(told)] = np.inf
        self.spent += len(told)
        if told.min() < self.best_score:
            self.best, self.best_score = self._asked[told.argmin()].copy(), float(told.min())
        self._asked = self._steps.send(told)

    def allows(self, point: np.ndarray) -> bool:
        return True

    @property
    def progress(self) -> float:
        return min(self.spent / self.problem.budget, 1.0)

    def uniform(self, count: int) -> np.ndarray:
        """On (0, 1], so that a logarithm is safe."""
        return 1 - self.random.random((count, self.problem.dimensions))

    def first_points(self, count: int) -> np.ndarray:
        points, start = self.uniform(count), self.problem.start[:count]
        points[: len(start)] = np.reshape(start, (-1, self.problem.dimensions))
        return points

    def first_population(self, count: int) -> Steps[tuple[np.ndarray, np.ndarray]]:
        """A good start gets neighbours, and a poor one does not trap the search."""
        near = count // 3 if self.problem.spread else 0
        points, scores = yield from self.evaluate(self.snapped(self.first_points(count - near)))
        steps = self.random.normal(0, self.problem.spread or 0, (near, self.problem.dimensions))
        more, told = yield from self.evaluate(self.snapped((self.best + steps).clip(0, 1)))
        return np.vstack([points, more]), np.append(scores, told)

    def snapped(self, points: np.ndarray) -> np.ndarray:
        return points

    def evaluate(self, points: np.ndarray) -> Steps[tuple[np.ndarray, np.ndarray]]:
        points = points.clip(0, 1)
        return points, (yield points) if len(points) else np.empty(0)


class Swarm(Search):
    """A search that moves a population, one iteration after another."""

    def __init__(self, problem: Problem, population: int | None = None) -> None:
        population = problem.usual_population if population is None else population
        at_least(4, population=population)
        self.population = population
        super().__init__(problem)

    def steps(self) -> Steps[None]:
        self.points, self.scores = yield from self.first_population(self.population)
        while True:
            yield from self.iterate()

    @abstractmethod
    def iterate(self) -> Steps[None]: ...


def at_least(minimum: int, **options: int) -> None:
    for name, value in options.items():
        if value < minimum:
            raise ValueError(f"{name} is {value}; expected at least {minimum}")
