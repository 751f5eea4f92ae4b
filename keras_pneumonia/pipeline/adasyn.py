"""ADASYN (He et al. 2008): blends that fill up the smaller classes where they meet the others."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from chest_datasets.pixels import resize

_NEIGHBOURS = 5
_THUMBNAIL = 32


def _nearest(points: np.ndarray) -> np.ndarray:
    if len(points) == 1:
        return np.zeros((1, 1), int)
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(points) - 1)).fit(points)
    return search.kneighbors(return_distance=False)


def adasyn(images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The images and the blends, shuffled. imbalanced-learn could blend only the thumbnails."""
    random = np.random.default_rng(0)
    points = np.stack([resize(image, _THUMBNAIL).ravel() for image in images]).astype(np.float32)
    hardness = (labels[_nearest(points)] != labels[:, None]).mean(axis=1)
    all_images, all_labels = list(images), list(labels)
    counts = np.bincount(labels)
    for label in np.flatnonzero((counts > 0) & (counts < counts.max())):
        members = np.flatnonzero(labels == label)
        weights = hardness[members] if hardness[members].any() else np.ones(len(members))
        blends = np.rint(weights / weights.sum() * (counts.max() - len(members))).astype(int)
        for member, mates, count in zip(members, _nearest(points[members]), blends, strict=True):
            for mate in members[random.choice(mates, count)]:
                share = random.random()
                blend = (1 - share) * images[member] + share * images[mate]
                all_images.append(blend.round().astype(np.uint8))
                all_labels.append(label)
    order = random.permutation(len(all_labels))
    return np.stack([all_images[i] for i in order]), np.array(all_labels)[order]
