"""Moving the Gaussians' means toward new speech: linear transforms (MLLR), then MAP."""

from dataclasses import replace

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.statistics import Moments

TRANSFORM_PRIOR_FRAMES = 1500.0
MAP_PRIOR_FRAMES = 12.0


def transformed_means(mixtures: Mixtures, moments: Moments, classes: np.ndarray) -> Mixtures:
    """One affine map for each class of states, such as a phone's, on top of one for all."""
    means = mixtures.means.astype(float)
    of_gaussian = classes[mixtures.owner]
    for members in (slice(None), *(of_gaussian == name for name in np.unique(classes))):
        count, precision = moments.count[members, None], 1 / mixtures.variances[members]
        extended = np.c_[means[members], np.ones(len(count))]
        # The prior is frames that sit just on the present means.
        weight = (count + TRANSFORM_PRIOR_FRAMES / len(count)) * precision
        misfit = (moments.sums[members] - count * means[members]) * precision
        normal = np.array([(extended.T * own) @ extended for own in weight.T])
        normal += np.eye(extended.shape[1]) * precision.mean()
        means[members] += (
            extended @ np.linalg.solve(normal, (misfit.T @ extended)[:, :, None])[:, :, 0].T
        )
    return replace(mixtures, means=means.astype(np.float32))


def map_means(mixtures: Mixtures, moments: Moments) -> Mixtures:
    """Each mean moves as far as its own frames warrant (Gauvain and Lee, 1994)."""
    means = (moments.sums + MAP_PRIOR_FRAMES * mixtures.means) / (
        moments.count[:, None] + MAP_PRIOR_FRAMES
    )
    return replace(mixtures, means=means.astype(np.float32))
