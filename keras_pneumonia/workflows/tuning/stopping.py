"""Which trials to stop early, and what the search should make of them.

A curve is a trial's validation loss after each epoch. Its rivals are the earlier trials' curves.
"""

import numpy as np

_RIVALS_TO_JUDGE = 2
_SHARE_THAT_GOES_ON = 1 / 3

Curve = list[float]


def is_hopeless(curve: Curve, rivals: list[Curve]) -> bool:
    """Only the best third of the trials that came this far go on, as in successive halving."""
    so_far = [min(rival[: len(curve)]) for rival in rivals if len(rival) >= len(curve)]
    if len(so_far) < _RIVALS_TO_JUDGE:
        return False
    return bool(min(curve) > np.quantile(so_far, _SHARE_THAT_GOES_ON))


def gain_to_come(curve: Curve, rivals: list[Curve]) -> float:
    """How much further a stopped trial's loss would have fallen, to judge by longer ones.

    Without it, a promising trial that was stopped looks worse than a poor one that finished.

    >>> gain_to_come([5.0], [[4.0, 3.0], [4.5, 2.5], [9.0]])
    1.5
    """
    longest = max(map(len, rivals), default=0)
    if longest <= len(curve):
        return 0.0
    finished = [rival for rival in rivals if len(rival) == longest]
    return float(np.median([min(rival[: len(curve)]) - min(rival) for rival in finished]))
