"""N-gram language models; see docs/language-models.md."""

from escuta.lm.arpa_reader import read_arpa
from escuta.lm.arpa_writer import write_arpa
from escuta.lm.automaton import Automaton, LanguageModel
from escuta.lm.estimate import Perplexity, perplexity, train
from escuta.lm.ngram import NgramModel

__all__ = [
    "Automaton",
    "LanguageModel",
    "NgramModel",
    "Perplexity",
    "perplexity",
    "read_arpa",
    "train",
    "write_arpa",
]
