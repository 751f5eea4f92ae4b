"""Is one model better than another, on the same images?"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_pneumonia.evaluation.intervals import Measure, Proportion, resamples, value_of


def compare_paired(
    ours: Mapping[str, Measure], theirs: Mapping[str, Measure], patients: np.ndarray
) -> dict[str, Any]:
    """Each measure that both models have, with its difference, and a verdict.

    The verdict is ``better``, ``worse`` or ``cannot tell``. It rests on the first measure alone,
    so that looking at several does not find a difference by chance.
    """
    rows: dict[str, Any] = {}
    for name in (name for name in ours if name in theirs):
        pair = ours[name], theirs[name]
        mine, other = (value_of(measure, len(patients)) for measure in pair)
        if np.isnan(mine - other):
            continue
        with np.errstate(invalid="ignore", divide="ignore"):
            gaps = [pair[0].compute(w) - pair[1].compute(w) for w in resamples(patients)]
        low, high = np.nanpercentile(np.concatenate(gaps), [2.5, 97.5]).tolist()
        difference = {"value": mine - other, "low": low, "high": high}
        rows[name] = {"model": mine, "against": other, "difference": difference}
    name, first = next(iter(rows.items()))
    gap = first["difference"]
    is_clear = gap["low"] * gap["high"] > 0 and _enough_patients_differ(
        ours[name], theirs[name], patients
    )
    verdict = "cannot tell" if not is_clear else "better" if gap["value"] > 0 else "worse"
    return {"verdict": verdict, "by": name, "figures": rows}


def _enough_patients_differ(ours: Measure, theirs: Measure, patients: np.ndarray) -> bool:
    """An exact sign test, since resampling is too sure when only a few answers differ."""
    from scipy.stats import binomtest

    if not (isinstance(ours, Proportion) and isinstance(theirs, Proportion)):
        return True
    gaps = np.bincount(np.unique(patients, return_inverse=True)[1], ours.hits - theirs.hits)
    return bool(binomtest(int((gaps > 0).sum()), np.count_nonzero(gaps)).pvalue < 0.05)
