"""Self-contained HTML pages."""

from escuta.reports.evaluation import evaluation_report
from escuta.reports.tuning import tuning_report

__all__ = ["evaluation_report", "tuning_report"]
