import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_oracles.searches.base import Problem
from keras_oracles.searches.mrfo import AMRFO, MRFO
from keras_oracles.searches.poss import POSS
from keras_oracles.searches.sracos import SRACOS, EmbeddedSRACOS
from keras_oracles.searches.wsa import SOAE, WSA


def minimise(search, function):
    while search.spent < search.problem.budget:
        search.tell([function(point) for point in search.ask()])
    return search


@pytest.mark.parametrize("kind", [MRFO, AMRFO, WSA, SOAE, SRACOS, EmbeddedSRACOS])
def test_each_beats_random_search_on_a_shifted_sphere(kind):
    ours, theirs = [], []
    for seed in range(21):
        random = np.random.default_rng(100 + seed)
        centre = random.uniform(0.1, 0.9, 5)
        search = minimise(kind(Problem(5, 300, seed)), lambda x, c=centre: ((x - c) ** 2).sum())
        ours.append(search.best_score)
        theirs.append(((random.random((search.spent, 5)) - centre) ** 2).sum(axis=1).min())
    assert np.median(ours) < np.median(theirs) / (1 if kind is EmbeddedSRACOS else 5)


@pytest.mark.parametrize(("budget", "population"), [(8, 4), (21, 7), (30, 10), (5000, 10)])
def test_a_swarm_is_sized_to_its_budget(budget, population):
    assert len(MRFO(Problem(3, budget)).ask()) == population
    assert len(MRFO(Problem(3, budget), population=12).ask()) == 12


@given(
    st.sampled_from([MRFO, AMRFO, WSA, SOAE, SRACOS, EmbeddedSRACOS, POSS]),
    st.integers(1, 4),
    st.lists(st.floats(), min_size=1, max_size=9),
)
def test_any_scores_give_points_inside_the_cube(kind, dimensions, scores):
    search = kind(Problem(dimensions, 20, levels={0: 2}))
    while search.spent < 50:
        points = search.ask()
        assert points.shape[1] == dimensions and ((points >= 0) & (points <= 1)).all()
        search.tell(np.resize(np.roll(scores, search.spent), len(points)))


def test_poss_recovers_a_known_subset_within_its_limit():
    random = np.random.default_rng(0)
    features, subset = random.normal(size=(60, 20)), [2, 7, 15]
    target = features[:, subset].sum(axis=1) + random.normal(0, 0.1, 60)

    def error(point):
        chosen = features[:, point >= 0.5]
        assert chosen.shape[1] <= 3
        return ((chosen @ np.linalg.lstsq(chosen, target)[0] - target) ** 2).mean()

    search = minimise(POSS(Problem(20, 300, levels=dict.fromkeys(range(20), 2)), 3), error)
    assert np.flatnonzero(search.best >= 0.5).tolist() == subset
