"""The searches beside other libraries' on test functions, at equal evaluations.

`swarms` needs mealpy, zoopt and scipy, and tuners/ on the path, but not TensorFlow.
`tpe` needs keras-pneumonia and optuna.
"""

import argparse
import contextlib
import functools
import multiprocessing
from collections.abc import Callable

import numpy as np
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
    while search.spent < search.problem.budget:
        search.tell([function(point) for point in search.ask()])
    return search


def with_mealpy(function: Function, problem: Problem) -> None:
    import mealpy

    bounds = mealpy.FloatVar([0] * problem.dimensions, [1] * problem.dimensions)
    task = {"obj_func": function, "bounds": bounds, "minmax": "min", "log_to": None}
    mealpy.MRFO.OriginalMRFO(epoch=problem.budget // 20, pop_size=10).solve(task, seed=problem.seed)


def with_zoopt(function: Function, problem: Problem) -> None:
    import zoopt

    count = problem.dimensions
    space = zoopt.Dimension(count, [[0, 1]] * count, [True] * count)
    objective = zoopt.Objective(lambda solution: function(np.array(solution.get_x())), space)
    with contextlib.redirect_stdout(None):
        zoopt.Opt.min(objective, zoopt.Parameter(budget=problem.budget, seed=problem.seed))


def with_tpe(function: Function, problem: Problem) -> None:
    import optuna

    def objective(trial: optuna.Trial) -> float:
        axes = range(problem.dimensions)
        return function(np.array([trial.suggest_float(f"x{axis}", 0, 1) for axis in axes]))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=problem.seed)
    optuna.create_study(sampler=sampler).optimize(objective, problem.budget)


def at_random(function: Function, problem: Problem) -> None:
    for point in np.random.default_rng(problem.seed).random((problem.budget, problem.dimensions)):
        function(point)


def ours(kind: type[Search]) -> Callable[[Function, Problem], object]:
    return lambda function, problem: run(kind(problem), function)


OURS = {kind.__name__: ours(kind) for kind in (MRFO, AMRFO, WSA, SOAE, SRACOS)}
METHODS = OURS | {
    "random": at_random,
    "mealpy MRFO": with_mealpy,
    "ZOOpt SRACOS": with_zoopt,
    "Optuna TPE": with_tpe,
}
TABLES = {
    "swarms": (BUDGET, ["random", "mealpy MRFO", *OURS, "ZOOpt SRACOS"]),
    "tpe": (BUDGET, ["Optuna TPE"]),
}


def best_found(method: str, function: str, dimensions: int, budget: int, seed: int) -> float:
    centre, scores = np.random.default_rng(1000 + seed).uniform(0.1, 0.9, dimensions), []

    def recorded(point: np.ndarray) -> float:
        scores.append(float(FUNCTIONS[function](point - centre)))
        return scores[-1]

    METHODS[method](recorded, Problem(dimensions, budget, seed))
    return min(scores[:budget])


def recovers_subset(seed: int) -> tuple[bool, bool]:
    """Ours and ZOOpt's, on 4 of 30 correlated features."""
    import zoopt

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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--dimensions", type=int, nargs="+", default=[5, 20])
    parser.add_argument("--seeds", type=int, default=len(SEEDS))
    options = parser.parse_args()
    table = options.table
    budget, methods = TABLES[table]
    print(f"| Function | {' | '.join(methods)} |\n|{'---|' * (len(methods) + 1)}")
    with multiprocessing.Pool() as pool:
        for dimensions in options.dimensions:
            for name in FUNCTIONS:
                cells = []
                for method in methods:
                    one_run = functools.partial(best_found, method, name, dimensions, budget)
                    bests = pool.map(one_run, range(options.seeds), chunksize=1)
                    low, high = stats.quantile_test(bests).confidence_interval()
                    median, low, high = (float(f"{x:.2g}") for x in (np.median(bests), low, high))
                    cells.append(f"{median:g} ({low:g} to {high:g})")
                print(f"| {name}, {dimensions} | {' | '.join(cells)} |", flush=True)
    if table == "swarms":
        found, theirs = np.sum([recovers_subset(seed) for seed in SEEDS], axis=0)
        print(f"\nSubsets recovered of {len(SEEDS)}: POSS {found}, ZOOpt {theirs}")


if __name__ == "__main__":
    main()
