"""Hidden Markov models for any kind of sequence; see docs/hmm.md."""

from escuta.hmm.emissions import Discrete, Emissions, Gaussian, Mixture
from escuta.hmm.graph import Path
from escuta.hmm.model import HMM, Fit, Sample, baum_welch

__all__ = [
    "HMM",
    "Discrete",
    "Emissions",
    "Fit",
    "Gaussian",
    "Mixture",
    "Path",
    "Sample",
    "baum_welch",
]
