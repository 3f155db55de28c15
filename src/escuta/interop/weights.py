"""Decoder settings for a model that comes with no speech to choose them on."""

import numpy as np

from escuta.acoustic.model import SPN, AcousticModel
from escuta.acoustic.scorer import score_path, score_states
from escuta.alignment.tolerant import general_speech
from escuta.options import DecoderOptions

_DRAWS = 20_000


def sharpness(model: AcousticModel) -> float:
    """How much better a frame drawn from a state fits it than speech in general, in nats."""
    mixtures, rng = model.mixtures, np.random.default_rng(0)
    spoken = (model.state_phones > SPN)[mixtures.owner] | (model.state_phones <= SPN).all()
    shares = mixtures.weights.astype(float) * spoken
    drawn = rng.choice(len(shares), _DRAWS, p=shares / shares.sum())
    frames = rng.normal(mixtures.means[drawn := np.sort(drawn)], np.sqrt(mixtures.variances[drawn]))
    frames = frames.astype(np.float32)
    own = score_path(mixtures, frames, mixtures.owner[drawn])
    return float((own - score_states(general_speech(model), frames)[:, 0]).mean())


def starting_settings(model: AcousticModel) -> DecoderOptions:
    return DecoderOptions()
