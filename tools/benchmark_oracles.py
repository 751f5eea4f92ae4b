"""The searches beside mealpy's MRFO, ZOOpt's SRACOS and POSS, and random search.

It needs mealpy, zoopt and scipy, and tuners/ on the path; it does not need TensorFlow.
"""

import contextlib
from collections.abc import Callable

import mealpy
import numpy as np
import zoopt
from scipy import stats

from keras_oracles.searches.base import Problem, Search
from keras_oracles.searches.mrfo import AMRFO, MRFO
from keras_oracles.searches.poss import POSS
from keras_oracles.searches.sracos import SRACOS
from keras_oracles.searches.wsa import SOAE, WSA

SEEDS, BUDGET = range(21), 300
Function = Callable[[np.ndarray], float]


def rosenbrock(d: np.ndarray) -> float:
    x = 4 * d + 1
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def rastrigin(d: np.ndarray) -> float:
    return ((10.24 * d) ** 2 + 10 - 10 * np.cos(2 * np.pi * 10.24 * d)).sum()


def ackley(d: np.ndarray) -> float:
    x = 65.536 * d
    return (
        20 + np.e - 20 * np.exp(-0.2 * (x**2).mean() ** 0.5) - np.exp(np.cos(2 * np.pi * x).mean())
    )


FUNCTIONS: dict[str, Function] = {
    "sphere": lambda d: (d**2).sum(),
    "Rosenbrock": rosenbrock,
    "Rastrigin": rastrigin,
    "Ackley": ackley,
}


def run(search: Search, function: Function) -> Search:
    while search.spent < BUDGET:
        search.tell([function(point) for point in search.ask()])
    return search


def with_mealpy(function: Function, dimensions: int, seed: int) -> None:
    bounds = mealpy.FloatVar([0] * dimensions, [1] * dimensions)
    problem = {"obj_func": function, "bounds": bounds, "minmax": "min", "log_to": None}
    mealpy.MRFO.OriginalMRFO(epoch=BUDGET // 20, pop_size=10).solve(problem, seed=seed)


def with_zoopt(function: Function, dimensions: int, seed: int) -> None:
    space = zoopt.Dimension(dimensions, [[0, 1]] * dimensions, [True] * dimensions)
    objective = zoopt.Objective(lambda solution: function(np.array(solution.get_x())), space)
    with contextlib.redirect_stdout(None):
        zoopt.Opt.min(objective, zoopt.Parameter(budget=BUDGET, seed=seed))


def ours(kind: type[Search]) -> Callable[[Function, int, int], object]:
    return lambda function, dimensions, seed: run(kind(Problem(dimensions, BUDGET, seed)), function)


METHODS = {
    "random": lambda f, n, seed: list(map(f, np.random.default_rng(seed).random((BUDGET, n)))),
    "mealpy MRFO": with_mealpy,
    **{kind.__name__: ours(kind) for kind in (MRFO, AMRFO, WSA, SOAE, SRACOS)},
    "ZOOpt SRACOS": with_zoopt,
}


def best_within_budget(method: Callable, function: Function, dimensions: int, seed: int) -> float:
    centre, scores = np.random.default_rng(1000 + seed).uniform(0.1, 0.9, dimensions), []

    def recorded(point: np.ndarray) -> float:
        scores.append(float(function(point - centre)))
        return scores[-1]

    method(recorded, dimensions, seed)
    return min(scores[:BUDGET])


def recovers_subset(seed: int) -> tuple[bool, bool]:
    """Ours and ZOOpt's, on 4 of 30 correlated features."""
    random, count, size = np.random.default_rng(seed), 30, 4
    features = random.normal(size=(80, count)) + 0.5 * random.normal(size=(80, 1))
    truth = random.permutation(count) < size
    target = features[:, truth].sum(axis=1) + random.normal(0, 0.5, 80)

    def error(point: np.ndarray) -> float:
        chosen = features[:, np.ravel(point) >= 0.5]
        return float(
            ((chosen @ np.linalg.lstsq(chosen, target, rcond=None)[0] - target) ** 2).mean()
        )

    problem = Problem(count, BUDGET, seed, levels=dict.fromkeys(range(count), 2))
    found = run(POSS(problem, size), error).best >= 0.5
    objective = zoopt.Objective(
        lambda solution: error(np.array(solution.get_x())),
        zoopt.Dimension(count, [[0, 1]] * count, [False] * count),
        constraint=lambda solution: size - np.sum(solution.get_x()),
    )
    with contextlib.redirect_stdout(None):
        theirs = zoopt.Opt.min(
            objective, zoopt.Parameter(algorithm="poss", budget=BUDGET, seed=seed)
        )
    return bool((found == truth).all()), bool((np.ravel(theirs.get_x()) == truth).all())


def main() -> None:
    print(f"| Function | {' | '.join(METHODS)} |\n|{'---|' * (len(METHODS) + 1)}")
    for name, function in FUNCTIONS.items():
        for dimensions in (5, 20):
            cells = []
            for method in METHODS.values():
                bests = [best_within_budget(method, function, dimensions, seed) for seed in SEEDS]
                low, high = stats.quantile_test(bests).confidence_interval()
                median, low, high = (float(f"{x:.2g}") for x in (np.median(bests), low, high))
                cells.append(f"{median:g} ({low:g} to {high:g})")
            print(f"| {name}, {dimensions} | {' | '.join(cells)} |", flush=True)
    found, theirs = np.sum([recovers_subset(seed) for seed in SEEDS], axis=0)
    print(f"\nSubsets recovered of {len(SEEDS)}: POSS {found}, ZOOpt {theirs}")


if __name__ == "__main__":
    main()
