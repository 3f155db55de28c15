"""Escuta: train, run, align and tune hidden-Markov-model speech recognisers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from escuta.corpus import read_corpus as read_corpus
    from escuta.errors import EscutaError as EscutaError
    from escuta.interop import export_htk as export_htk
    from escuta.interop import import_htk as import_htk
    from escuta.model import Model as Model
    from escuta.options import DecoderOptions as DecoderOptions
    from escuta.recognizer import Recognizer as Recognizer
    from escuta.scoring import score as score
    from escuta.training import adapt as adapt
    from escuta.training import train as train
    from escuta.transcript import Transcript as Transcript
    from escuta.tuning import tune as tune

__version__ = "0.1.0"

# Loaded on first use: Numba takes most of a second, which `escuta --help` should not pay.
_HOMES = {
    "DecoderOptions": "options",
    "EscutaError": "errors",
    "Model": "model",
    "Recognizer": "recognizer",
    "Transcript": "transcript",
    "adapt": "training",
    "export_htk": "interop",
    "import_htk": "interop",
    "read_corpus": "corpus",
    "score": "scoring",
    "train": "training",
    "tune": "tuning",
}
_LIBRARIES = ("features", "hmm", "lm")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _LIBRARIES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
