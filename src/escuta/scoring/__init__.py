"""Error rates; see docs/scoring.md."""

from escuta.scoring.formats import read_transcripts
from escuta.scoring.rates import Counts, Score, Scored, align_words, score

__all__ = ["Counts", "Score", "Scored", "align_words", "read_transcripts", "score"]
