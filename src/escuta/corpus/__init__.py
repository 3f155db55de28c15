"""Corpora in their common layouts; see docs/corpora.md."""

from escuta.corpus.layouts import SpeakerFrom, read_corpus
from escuta.corpus.utterances import Corpus, Utterance

__all__ = ["Corpus", "SpeakerFrom", "Utterance", "read_corpus"]
