"""The page that shows a recogniser's errors."""

from escuta.recognizer import Evaluation
from escuta.reports.pages import render


def evaluation_report(result: Evaluation) -> str:
    worst_first = sorted(result.score.utterances, key=lambda scored: -scored.counts.errors)
    return render("evaluation.html", result=result, score=result.score, utterances=worst_first)
