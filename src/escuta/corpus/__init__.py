"""Corpora in their common layouts; see docs/corpora.md."""

from escuta.corpus.layouts import Source, SpeakerFrom, read_corpus
from escuta.corpus.utterances import Corpus, Share, Utterance

__all__ = ["Corpus", "Share", "Source", "SpeakerFrom", "Utterance", "read_corpus"]
