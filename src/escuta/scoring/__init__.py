"""Error rates; see docs/recognition.md."""

from escuta.scoring.comparison import Comparison, compare
from escuta.scoring.rates import Counts, Score, Scored, align_words, score
from escuta.transcript.listings import read_transcripts

__all__ = [
    "Comparison",
    "Counts",
    "Score",
    "Scored",
    "align_words",
    "compare",
    "read_transcripts",
    "score",
]
