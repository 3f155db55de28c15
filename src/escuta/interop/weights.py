"""Decoder settings for a model that comes with no speech to choose them on."""

from dataclasses import replace

import numpy as np

from escuta.acoustic.model import SPN, AcousticModel
from escuta.acoustic.scorer import score_path, score_states
from escuta.alignment.tolerant import general_speech
from escuta.options import DecoderOptions
from escuta.training.starting_settings import settings_for

_DRAWS = 20_000
# A model that was not trained with speakers' transforms gains more from one pass of adaptation
# than from the widest part of the beams, which costs as much.
_BEAM_SHARE, _MAX_ACTIVE = 0.85, 2500


def sharpness(model: AcousticModel) -> float:
    """How much better a frame drawn from a state fits it than speech in general, in nats."""
    mixtures, rng = model.mixtures, np.random.default_rng(0)
    spoken = (model.state_phones > SPN)[mixtures.owner] | (model.state_phones <= SPN).all()
    shares = mixtures.weights.astype(float) * spoken
    drawn = np.sort(rng.choice(len(shares), _DRAWS, p=shares / shares.sum()))
    frames = rng.normal(mixtures.means[drawn], mixtures.variances[drawn] ** 0.5).astype(np.float32)
    own = score_path(mixtures, frames, mixtures.owner[drawn])
    return float((own - score_states(general_speech(model), frames)[:, 0]).mean())


def starting_settings(model: AcousticModel, phones: bool) -> DecoderOptions:
    """With `phones` for words the beams stay wide, since a grammar may yet take their place."""
    words = settings_for(sharp := sharpness(model), adaptive=False, phones=False)
    return replace(
        settings_for(sharp, adaptive=False, phones=phones),
        adapt_passes=1,
        beam=round(_BEAM_SHARE * words.beam),
        word_beam=round(_BEAM_SHARE * words.word_beam),
        max_active=_MAX_ACTIVE,
    )
