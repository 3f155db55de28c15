"""Corpora in their common layouts; see docs/corpora.md."""

from escuta.corpus.layouts import Source, SpeakerFrom, read_corpus
from escuta.corpus.utterances import Corpus, Utterance

__all__ = ["Corpus", "Source", "SpeakerFrom", "Utterance", "read_corpus"]
