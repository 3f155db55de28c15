"""The directions in which speakers differ most, so that seconds of speech give a transform.

After Povey and Yao (2012): the less speech there is, the fewer directions a transform may use.
"""

import numpy as np

from escuta.adaptation.fmllr import Statistics, best_transform, identity

DIRECTIONS = 400
DIRECTIONS_A_FRAME = 0.2
REFINING_DIRECTIONS_A_FRAME = 0.15
FULL_FRAMES = 500  # from here on a transform may leave the basis
ANCHOR_FRAMES = 1000.0  # how strongly it is held near it
_STEPS = 8


def learn_basis(gradients: np.ndarray, total: Statistics) -> np.ndarray:
    """From rows of (an utterance's gradient at the identity) / √frames, and everyone's statistics.

    The result, (directions, d * (d + 1)), is orthonormal under the Hessian of Q for one frame.
    """
    size = len(total.linear)
    hessian = np.zeros((size, size + 1, size, size + 1))
    rows, columns = np.indices((size, size))
    hessian[np.arange(size), :, np.arange(size)] = total.quadratic / total.count
    hessian[rows, columns, columns, rows] += 1  # from the log determinant
    curvatures, axes = np.linalg.eigh(hessian.reshape(total.linear.size, -1))
    whitening = axes / np.sqrt(curvatures.clip(0.05))
    whitened = gradients @ whitening
    _, directions = np.linalg.eigh(whitened.T @ whitened)
    strongest = directions[:, ::-1][:, : min(DIRECTIONS, len(gradients))]
    return np.ascontiguousarray((whitening @ strongest).T, np.float32)


def speaker_transform(stats: Statistics, basis: np.ndarray | None) -> np.ndarray:
    """The transform that this much speech can support; with none, the identity."""
    transform = identity(len(stats.linear))
    if basis is not None and (directions := int(DIRECTIONS_A_FRAME * stats.count)):
        transform = _within(basis[:directions], stats, transform, _STEPS)
    if stats.count < FULL_FRAMES:
        return transform
    held = stats.anchored(transform, ANCHOR_FRAMES)
    return best_transform(held.count, held.linear, held.quadratic, transform)


def refined(transform: np.ndarray, stats: Statistics, basis: np.ndarray) -> np.ndarray:
    """A speaker's transform, moved toward one of their utterances."""
    if not (directions := int(REFINING_DIRECTIONS_A_FRAME * stats.count)):
        return transform
    return _within(basis[:directions], stats, transform, 2)


def _within(basis: np.ndarray, stats: Statistics, transform: np.ndarray, steps: int) -> np.ndarray:
    pull = stats.linear - stats.curve(transform)  # the gradient of Q without its determinant
    for _ in range(steps):
        inverse, gradient = np.linalg.inv(transform[:, :-1]), pull.copy()
        gradient[:, :-1] += stats.count * inverse.T
        step = ((basis @ gradient.ravel().astype(np.float32)) @ basis).reshape(transform.shape)
        turn, bend = inverse @ step[:, :-1], stats.curve(step)
        slope, curvature = np.vdot(pull, step), np.vdot(step, bend)
        hessian = max(curvature + stats.count * np.vdot(turn, turn.T), 1e-10)
        # Newton's length along the step, halved until Q gains.
        for length in np.vdot(gradient, step) / hessian / 2 ** np.arange(6):
            volume = np.linalg.slogdet(np.eye(len(turn)) + length * turn)[1]
            if stats.count * volume + length * (slope - length * curvature / 2) > 0:
                transform, pull = transform + length * step, pull - length * bend
                break
    return transform
