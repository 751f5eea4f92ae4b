"""Manta ray foraging (Zhao, Zhang and Wang 2020), and its adaptive form."""

import numpy as np

from keras_oracles.searches.base import Steps, Swarm


class MRFO(Swarm):
    """Each phase moves the whole population from where it stood, so a phase runs in parallel.

    >>> from keras_oracles.searches.base import Problem
    >>> search = MRFO(Problem(dimensions=2, budget=200))
    >>> while search.spent < 200:
    ...     search.tell(((search.ask() - 0.3) ** 2).sum(axis=1))
    >>> search.best.round(1).tolist()
    [0.3, 0.3]
    """

    def iterate(self) -> Steps[None]:
        yield from self.keep_improvements(self._chain_or_cyclone())
        toward, away = self.random.random((2, len(self.points), 1))
        yield from self.keep_improvements(
            self.points + 2 * (toward * self.best - away * self.points)
        )

    def keep_improvements(self, moved: np.ndarray) -> Steps[None]:
        moved, scores = yield from self.evaluate(moved)
        better = scores < self.scores
        self.points = np.where(better[:, None], moved, self.points)
        self.scores = np.minimum(scores, self.scores)

    def _chain_or_cyclone(self) -> np.ndarray:
        x, count = self.points, len(self.points)
        coin, wander, phase = self.random.random((3, count, 1))
        is_chain = coin < 0.5
        reference = np.where(~is_chain & (self.progress < wander), self.uniform(count), self.best)
        follow = self.uniform(count) * (np.vstack([reference[:1], x[:-1]]) - x)
        r = self.uniform(count)
        alpha = 2 * r * np.sqrt(np.abs(np.log(r)))
        beta = 2 * np.exp(phase * (1 - self.progress)) * np.sin(2 * np.pi * phase)
        return follow + np.where(
            is_chain, x + alpha * (reference - x), reference + beta * (reference - x)
        )


class AMRFO(MRFO):
    """MRFO with opposition learning, and a population that grows and shrinks at random."""

    def steps(self) -> Steps[None]:
        first = self.first_points(self.population)
        self.points, self.scores = yield from self.evaluate(np.vstack([first, 1 - first]))
        self._keep_best(self.population)
        while True:
            yield from self.iterate()
            if self.random.random() < 0.3:
                x = self.points
                yield from self.keep_improvements(x.min(axis=0) + x.max(axis=0) - x)
            wanted = round(len(self.points) * (1 + self.random.uniform(-0.5, 0.5)))
            yield from self._resize(min(max(wanted, 4), 2 * self.population))

    def _keep_best(self, count: int) -> None:
        kept = np.argsort(self.scores, kind="stable")[:count]
        self.points, self.scores = self.points[kept], self.scores[kept]

    def _resize(self, count: int) -> Steps[None]:
        self._keep_best(count)
        noise = self.random.normal(size=(count - len(self.points), self.problem.dimensions))
        born, scores = yield from self.evaluate(self.best + 0.1 * noise)
        self.points, self.scores = np.vstack([self.points, born]), np.append(self.scores, scores)
