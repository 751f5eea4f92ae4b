"""The figures that a task builds its report from, as JSON."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_pneumonia.evaluation import intervals
from keras_pneumonia.evaluation.intervals import Measure, Statistic, estimate, share
from keras_pneumonia.evaluation.scored import Scored

if TYPE_CHECKING:
    from chest_datasets.examples import Examples

Figures = dict[str, Any]

_USUAL_PREVALENCES = (0.02, 0.1, 0.3)
_AGE_BANDS = {"under 2": 0, "2 to 5": 2, "6 to 17": 6, "18 to 39": 18, "40 to 64": 40, "65+": 65}


def yes_or_no(
    truth: np.ndarray, called: np.ndarray, score: np.ndarray, known: np.ndarray | None = None
) -> dict[str, Measure]:
    """The usual figures of one decision. Each argument has one value for each image."""
    known = np.ones(len(truth), bool) if known is None else known
    return {
        "accuracy": share(truth == called, known),
        "sensitivity": share(called, truth & known),
        "specificity": share(~called, ~truth & known),
        "precision": share(truth, called & known),
        "f1": intervals.f1(truth & known, called & known),
        "auc": intervals.auc(truth, score, known),
    }


def disease_or_none(scored: Scored) -> dict[str, Measure]:
    return yes_or_no(scored.diseased, scored.positive, scored.score)


def counts(scored: Scored) -> Figures:
    return {"images": len(scored), "patients": len(np.unique(scored.examples.patient))}


def doubts(scored: Scored, right: np.ndarray) -> dict[str, Measure]:
    """How often the model refuses or hesitates, and how often it is ``right`` otherwise."""
    refused = scored.with_status("out_of_scope")
    return {
        "refused": share(refused),
        "uncertain": share(scored.with_status("uncertain")),
        "accuracy_when_ok": share(right, scored.with_status("ok")),
        "accuracy_refusals_as_errors": share(right & ~refused),
    }


def predictive_values(scored: Scored, prevalence: float | None) -> list[Figures]:
    sick, called, patients = scored.diseased, scored.positive, scored.examples.patient
    return [
        {
            "prevalence": rate,
            "positive": intervals.predictive_value(sick, called, rate, patients),
            "negative": intervals.predictive_value(~sick, ~called, 1 - rate, patients),
        }
        for rate in ([prevalence] if prevalence else _USUAL_PREVALENCES)
    ]


def confusion(names: list[str], truth: np.ndarray, called: np.ndarray) -> Figures:
    """Rows are the true class, and columns the answer."""
    cells = np.bincount(truth.astype(int) * len(names) + called, minlength=len(names) ** 2)
    return {"classes": names, "counts": cells.reshape(len(names), -1).tolist()}


def against_the_rest(
    scored: Scored, truth: np.ndarray, called: np.ndarray, known: np.ndarray, columns: list[int]
) -> Figures:
    """For each class in ``columns``, its figures and mistakes. The arrays are (image, class)."""
    rows, chances = {}, scored.outputs["probabilities"]
    for i in columns:
        has, said = truth[:, i] & known[:, i], called[:, i] & known[:, i]
        measures = yes_or_no(has, said, chances[:, i], known[:, i])
        rows[scored.classes[i]] = {
            "images": int(has.sum()),
            "known": int(known[:, i].sum()),
            "missed": int((has & ~said).sum()),
            "false": int((said & ~has).sum()),
            **estimate(measures, scored.examples.patient),
        }
    return rows


def mean_auc(scored: Scored, truth: np.ndarray, known: np.ndarray, columns: list[int]) -> Statistic:
    chances = scored.outputs["probabilities"]
    return intervals.mean_of(
        [intervals.auc(*(a[:, i] for a in (truth, chances, known))) for i in columns]
    )


def by_group(scored: Scored, measures: Callable[[Scored], Mapping[str, Measure]]) -> Figures:
    """``measures`` for each age band, sex, view and site that the data records."""

    def of(group: Scored) -> Figures:
        refused = {"refused": share(group.with_status("out_of_scope"))}
        return counts(group) | estimate({**measures(group), **refused}, group.examples.patient)

    return {
        factor: {name: of(scored[names == name]) for name in order}
        for factor, (names, order) in _groups(scored.examples).items()
    }


def _groups(examples: "Examples") -> dict[str, tuple[np.ndarray, list[str]]]:
    """For each factor that the data records: every image's group, and the groups in order."""
    bands = np.array(list(_AGE_BANDS))[np.digitize(examples.age, list(_AGE_BANDS.values())) - 1]
    factors = {
        "age": np.where(np.isnan(examples.age), "", bands),
        "sex": np.array([{"m": "male", "f": "female"}.get(sex, sex) for sex in examples.sex]),
        "view": np.char.upper(examples.view),
        "site": examples.site,
    }
    groups = {}
    for factor, values in factors.items():
        present = set(values.tolist())
        if present != {""}:
            order = [*(_AGE_BANDS if factor == "age" else sorted(present - {""})), ""]
            names = np.where(values == "", "not recorded", values)
            groups[factor] = names, [name or "not recorded" for name in order if name in present]
    return groups
