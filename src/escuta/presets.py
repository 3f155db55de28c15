"""Named trade-offs between speed and accuracy."""

import math
from collections.abc import Mapping

from escuta.errors import EscutaError
from escuta.options import DecoderOptions

# Factors for the score beams and for the number of active states.
PRESETS = {"fast": (0.72, 0.25), "default": (1.0, 1.0), "accurate": (1.15, 2.5)}


def with_preset(
    options: DecoderOptions, tuned: Mapping[str, Mapping], preset: str
) -> DecoderOptions:
    """The model's tuned preset, or else its own `options` with the beams scaled."""
    if preset not in PRESETS:
        raise EscutaError(f"there is no preset {preset!r}; choose {', '.join(PRESETS)}")
    if preset in tuned:
        return options.updated(tuned[preset])
    width, count = PRESETS[preset]
    beams = {
        "beam": options.beam * width,
        "word_beam": options.word_beam * width,
        "max_active": math.ceil(options.max_active * count),
    }
    return (with_shortcuts(options) if preset == "fast" else options).updated(beams)


def with_shortcuts(options: DecoderOptions) -> DecoderOptions:
    """What `fast` saves besides the search: most of adaptation, and the Gaussians if it can."""
    passes = min(options.adapt_passes, 1)
    return options.updated({"adapt_passes": passes, "adapt_seconds": 30, "network_share": 1})
