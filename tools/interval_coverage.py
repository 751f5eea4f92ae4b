"""Simulate patients with several films each, and count how often an interval holds the truth."""

import itertools

import numpy as np

from keras_pneumonia.evaluation import intervals

PROPORTIONS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995)
PATIENTS = (20, 50, 100, 200, 500)
CORRELATIONS = (0.01, 0.3, 0.8)


def coverage(truth: float, patients: int, correlation: float, runs: int) -> float:
    """A patient has 2.5 films on average, which agree with each other by ``correlation``."""
    random, strength, covered = np.random.default_rng(0), 1 / correlation - 1, 0
    for _ in range(runs):
        owner = np.repeat(np.arange(patients), random.geometric(0.4, patients))
        chances = random.beta(truth * strength, (1 - truth) * strength, patients)
        share = intervals.share(random.random(len(owner)) < chances[owner])
        found = intervals.estimate({"": share}, owner)[""]
        covered += found["low"] <= truth <= found["high"]
    return covered / runs


if __name__ == "__main__":
    grid = list(itertools.product(PROPORTIONS, PATIENTS, CORRELATIONS))
    found = {cell: coverage(*cell, runs=10_000) for cell in grid}
    worst = min(found, key=found.get)
    print(
        f"{len(grid)} settings of 10,000 runs: median coverage {np.median([*found.values()]):.1%}"
    )
    print(f"Lowest: {found[worst]:.1%}, at (proportion, patients, correlation) = {worst}")
