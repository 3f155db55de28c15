"""The decoder settings that a new model starts with."""

import numpy as np

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.model import SP
from escuta.acoustic.scorer import score_path, score_states
from escuta.acoustic.tree import PHONE, tied_states
from escuta.alignment.tolerant import general_speech
from escuta.options import DecoderOptions
from escuta.training.shards import Shard
from escuta.training.trainer import Trainer

_FRAMES_A_SHARD = 10_000
# Fitted on development speech in English and Portuguese.
_BASE_WEIGHT, _WEIGHT_A_NAT, _WEIGHTS = 4.0, 1.25, (12, 30)
_NETWORK_WEIGHT = 10.0
# Phones are far likelier than words, so they need a lighter weight and no penalty.
_PHONE_SHARE = 0.35


def starting_settings(trainer: Trainer, adaptive: bool, phones: bool) -> DecoderOptions:
    return settings_for(_sharpness(trainer), adaptive, phones)


def settings_for(sharpness: float, adaptive: bool, phones: bool) -> DecoderOptions:
    """A sharper model, such as one speaker's, needs a heavier LM, and beams to match."""
    usual = DecoderOptions()
    weight = np.clip(_BASE_WEIGHT + _WEIGHT_A_NAT * sharpness, *_WEIGHTS)
    weight = round(weight * (_PHONE_SHARE if phones else 1))
    penalty, scale = 0 if phones else usual.word_penalty, weight / usual.lm_weight
    return DecoderOptions(
        adapt_passes=usual.adapt_passes * adaptive,
        lm_weight=weight,
        lm_weight2=weight,
        word_penalty=penalty,
        word_penalty2=penalty,
        beam=round(scale * usual.beam),
        word_beam=round(scale * usual.word_beam),
    )


def network_scale(settings: DecoderOptions) -> float:
    """Against the language model, a network's scores have the same worth in every corpus."""
    return settings.lm_weight / _NETWORK_WEIGHT


def _sharpness(trainer: Trainer) -> float:
    """How much better a frame of speech fits its own state than speech in general, in nats."""
    gain, frames = trainer.sum(_gain, general_speech(trainer.model))
    return gain / max(frames, 1)


def _gain(shard: Shard, background: Mixtures) -> tuple[float, int]:
    model, contexts = shard.model, shard.labels.contexts
    edge, depth = (labels[:_FRAMES_A_SHARD] for labels in shard.likeliest())
    features, states = shard.features[: len(edge)], tied_states(model.tree, contexts)
    own = score_path(model.mixtures, features, states[edge, depth])
    speech = (edge >= 0) & (contexts[edge, PHONE] > SP)
    gains = (own - score_states(background, features)[:, 0])[speech]
    return float(gains.sum(dtype=float)), len(gains)
