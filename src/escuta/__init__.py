"""Escuta: train, run, align and tune hidden-Markov-model speech recognisers."""

# Loaded on first use: Numba takes most of a second, which `escuta --help` should not pay.
lazy from escuta import features as features
lazy from escuta import hmm as hmm
lazy from escuta import lm as lm
lazy from escuta.corpus import read_corpus
lazy from escuta.errors import EscutaError
lazy from escuta.interop import export_htk, import_htk
lazy from escuta.model import Model
lazy from escuta.options import DecoderOptions
lazy from escuta.recognizer import Recognizer
lazy from escuta.scoring import score
lazy from escuta.training import adapt, train
lazy from escuta.transcript import Transcript
lazy from escuta.tuning import tune

__version__ = "0.1.0"
__all__ = [
    "DecoderOptions",
    "EscutaError",
    "Model",
    "Recognizer",
    "Transcript",
    "adapt",
    "export_htk",
    "import_htk",
    "read_corpus",
    "score",
    "train",
    "tune",
]
