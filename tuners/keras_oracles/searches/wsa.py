"""The water strider algorithm (Kaveh and Dadras Eslamlou 2020), and SOAE, which adds crossover."""

import numpy as np

from keras_oracles.searches.base import Steps, Swarm


class WSA(Swarm):
    """In each territory the worst strider mates; if no better, feeds; if still no better, dies."""

    def mating_step(self, count: int) -> np.ndarray:
        """Multiples of the distance to the territory's best."""
        return self.uniform(count) + (self.random.random((count, 1)) < 0.5)

    def iterate(self) -> Steps[None]:
        ranked, count = np.argsort(self.scores, kind="stable"), self.population // 2
        territories = [ranked[first::count] for first in range(count)]
        females, movers = (np.array([t[end] for t in territories]) for end in (0, -1))
        low = np.array([self.points[territory].min(axis=0) for territory in territories])
        high = np.array([self.points[territory].max(axis=0) for territory in territories])

        x, before = self.points[movers], self.scores[movers]
        x, scores = yield from self.evaluate(
            x + self.mating_step(count) * (self.points[females] - x)
        )
        failed = scores >= before
        fed = x + 2 * self.uniform(count) * (self.best - x)
        x[failed], scores[failed] = yield from self.evaluate(fed[failed])
        failed = scores >= before
        reborn = low + self.uniform(count) * (high - low)
        x[failed], scores[failed] = yield from self.evaluate(reborn[failed])
        self.points[movers], self.scores[movers] = x, scores


class SOAE(WSA):
    """WSA with a shrinking step; after each iteration, the better half have children."""

    def mating_step(self, count: int) -> np.ndarray:
        sign = self.random.choice([-1, 1], (count, 1))
        return sign * (0.7 - 0.6 * self.progress) * self.uniform(count)

    def iterate(self) -> Steps[None]:
        yield from super().iterate()
        half = self.population // 2
        parents = self.points[np.argsort(self.scores, kind="stable")[:half]]
        children, scores = yield from self.evaluate(
            np.array([self._child(parents) for _ in parents])
        )
        for child, score in zip(children, scores, strict=True):
            worst = self.scores.argmax()
            if score < self.scores[worst]:
                self.points[worst], self.scores[worst] = child, score

    def _child(self, ranked_parents: np.ndarray) -> np.ndarray:
        dimensions = self.problem.dimensions
        fitter, other = ranked_parents[np.sort(self.random.choice(len(ranked_parents), 2, False))]
        child = fitter + (self.random.random() < 0.8) * self.uniform(1)[0] * (other - fitter)
        mutated = self.random.random(dimensions) < 0.15
        mutated[self.random.integers(dimensions)] |= not mutated.any()
        return child + mutated * 0.1 * self.random.normal(size=dimensions)
