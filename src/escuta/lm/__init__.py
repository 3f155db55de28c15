"""N-gram language models; see docs/language-models.md."""

from escuta.lm.arpa_reader import read_arpa
from escuta.lm.arpa_writer import write_arpa
from escuta.lm.automaton import Automaton, LanguageModel
from escuta.lm.binary import read_lm, write_lm
from escuta.lm.editing import fit_weights, mix, prune
from escuta.lm.estimate import Perplexity, perplexity, train
from escuta.lm.ngram import NgramModel
from escuta.lm.text_files import read_texts

__all__ = [
    "Automaton",
    "LanguageModel",
    "NgramModel",
    "Perplexity",
    "fit_weights",
    "mix",
    "perplexity",
    "prune",
    "read_arpa",
    "read_lm",
    "read_texts",
    "train",
    "write_arpa",
    "write_lm",
]
