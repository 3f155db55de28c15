"""The options of the front end, of training and of the decoder. Importing them is quick."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from escuta.errors import EscutaError
from escuta.settings import Settings, option

LN_10 = math.log(10)
MEMORY_MB = 1024  # for features and alignments in training
PAUSE_SECONDS = 0.6  # that end an utterance in a stream


@dataclass(frozen=True)
class FeatureOptions(Settings):
    sample_rate: int = option(16000, "Hz; audio is resampled to it", 4000, 96000)
    window_ms: float = option(25.0, "Length of a frame", 5, 100)
    shift_ms: float = option(10.0, "Time between frames", 1, 100)
    filters: int = option(26, "Triangular filters on the mel scale", 4, 128)
    low_hz: float = option(20.0, "Lower edge of the first filter")
    high_hz: float = option(0.0, "Upper edge of the last filter; 0 is 95% of half the sample rate")
    cepstra: int = option(12, "Cepstral coefficients besides the energy term", 1, 64)
    energy: Literal["c0", "log", "windowed"] = option(
        "c0", "The energy term: c0, or the frame's log energy before or after its window"
    )
    mean_by: Literal["speaker", "utterance", "none"] = option(
        "speaker", "Over what the cepstral mean is taken"
    )
    mean_of: Literal["speech", "all"] = option("speech", "Which frames make the cepstral mean")
    spectrum: Literal["power", "magnitude"] = option("power", "What the filters sum")
    preemphasis: float = option(0.97, "Share of the sample before that is subtracted", 0, 1)
    lifter: int = option(22, "Length of the sine that scales the cepstra; 0 is none", 0, 1000)
    hamming: bool = option(True, "Taper each frame; otherwise the window is rectangular")
    remove_dc: bool = option(True, "Subtract each frame's mean sample")
    peak_scale: float = option(
        0.0, "Log energy becomes 1 less this times its distance from the peak; 0 is off", 0, 1000
    )
    peak_range_db: float = option(50.0, "With `peak_scale`, the floor below the peak", 0, 1000)
    like_htk: bool = option(
        False, "HTK's edge bins and floor for the filters; log energy keeps its mean"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cepstra >= self.filters:
            raise EscutaError(f"{self.cepstra} cepstra need more than {self.filters} filters")
        if not self.low_hz < self.top_hz <= self.sample_rate / 2:
            raise EscutaError("low_hz must lie below high_hz, and that within half the sample rate")
        if self.peak_scale and self.energy == "c0":
            raise EscutaError("peak_scale is for a log energy, not for c0")

    @property
    def top_hz(self) -> float:
        # Resamplers and codecs cut off the last few percent, each in its own way.
        return self.high_hz or 0.95 * self.sample_rate / 2

    @property
    def window(self) -> int:
        return round(self.sample_rate * self.window_ms / 1000)

    @property
    def shift(self) -> int:
        return round(self.sample_rate * self.shift_ms / 1000)

    def seconds(self, boundary: Any) -> Any:
        """The time of the boundary before a frame: midway between its centre and the last one's."""
        lead = (self.window - self.shift) / 2 * (boundary > 0)  # which may be an array
        return (boundary * self.shift + lead) / self.sample_rate


@dataclass(frozen=True)
class TrainingOptions(Settings):
    until: Literal["mono", "triphone", "lda", "sat"] = option(
        "sat", "The last stage of the recipe; very little speech stops it sooner"
    )
    updates: Literal["viterbi", "baum-welch"] = option(
        "viterbi", "How passes after the flat start share frames among states"
    )
    states: int = option(0, "Tied states; 0 follows the amount of speech", 0, 30_000)
    gaussians: int = option(0, "Gaussians in all; 0 follows the amount of speech", 0, 2_000_000)
    rooms: bool = option(
        False, "The last stage also hears the speech in synthetic rooms, with noise"
    )
    network: bool = option(True, "After `sat`, given an hour of speech, add a small neural network")
    thorough: bool = option(
        False, "Four sets of mixtures and a larger network: slower, and more accurate"
    )
    lm_order: int = option(3, "Order of a language model estimated in training", 1, 16)


@dataclass(frozen=True)
class DecoderOptions(Settings):
    """Scores are in log10, as in Julius. A limit of 0 is no limit."""

    adapt_passes: int = option(
        2, "Quick searches, each of which refines the speaker's transform; 0 is none", 0, 10
    )
    adapt_seconds: float = option(
        0.0, "Speech of each speaker that those searches hear; 0 is all, and less is faster"
    )
    network_share: float = option(
        0.5, "The network's part in a state's score; at 1 the Gaussians are skipped", 0, 1
    )
    top_gaussians: int = option(
        0, "Best Gaussians of a state that are summed; 0 is all, and fastest", julius="tmix"
    )
    right_context: Literal["exact", "best", "max", "avg"] = option(
        "exact",
        "A word's last phone in pass 1: one copy for each next phone, or one copy scored by the "
        "mean of the best, the maximum or the mean of all candidates",
        julius="iwcd1",
    )
    right_context_best: int = option(
        3, "Candidates that `best` averages", 1, 64, julius="iwcd1 best"
    )
    history: int = option(
        0, "Words of history in pass 1; 0 is all the language model has, 1 is a bigram", 0, 15
    )
    lm_weight: float = option(18.0, "Language model weight in pass 1", 0, 1000, julius="lmp")
    word_penalty: float = option(
        -3.0, "Added for each word in pass 1; lower gives fewer words", -1000, 1000, julius="lmp"
    )
    max_active: int = option(
        5000, "States kept in a frame; more is slower and more accurate", 0, 10**8, julius="b"
    )
    beam: float = option(
        94.0, "Pass 1 drops states this far below the frame's best; wider is slower", julius="bs"
    )
    word_beam: float = option(
        66.0, "Pass 1 drops word ends this far below the frame's best state; wider is slower"
    )
    lookahead_frames: int = option(
        3, "Frames of acoustic look-ahead in pruning; each delays live results", 0, 16
    )
    second_pass: Literal["lattice", "stack", "none"] = option(
        "lattice", "Rescore the lattice, search backward with a stack, or keep pass 1's result"
    )
    lm_weight2: float = option(18.0, "Language model weight in pass 2", 0, 1000, julius="lmp2")
    word_penalty2: float = option(-3.0, "Added for each word in pass 2", -1000, 1000, julius="lmp2")
    sentences: int = option(1, "Sentences that pass 2 finds and ranks", 1, 10_000, julius="n")
    least_risk: bool = option(
        True, "Lattice: choose the words that expect the fewest errors, not the best-scoring path"
    )
    lattice_beam: float = option(
        40.0, "Lattice: words on no path this close to the best are dropped; wider is slower"
    )
    rejection: float = option(
        11.0, "Grammar: speech that fits worse than this is rejected; lower is stricter"
    )
    stack_width: int = option(
        30, "Stack: hypotheses of one length that are extended", 0, 10**9, julius="b2"
    )
    stack_beam: float = option(
        80.0, "Stack: drops states this far below the best seen in their frame", julius="sb"
    )
    lookup_range: int = option(
        5,
        "Stack: frames around a word's start in which to seek the word before",
        0,
        10**6,
        julius="lookuprange",
    )
    stack_size: int = option(500, "Stack: hypotheses that may wait", 0, 10**9, julius="s")
    max_expansions: int = option(
        0, "Stack: hypotheses extended before it gives up", 0, 10**9, julius="m"
    )


SCORING = ("network_share", "top_gaussians")
"""The decoder options on which the states' scores depend."""

FIRST_PASS = (
    *SCORING,
    "right_context",
    "right_context_best",
    "history",
    "lm_weight",
    "word_penalty",
    "max_active",
    "beam",
    "word_beam",
    "lookahead_frames",
)
"""The decoder options on which the trellis depends."""


@dataclass(frozen=True)
class TuningOptions(Settings):
    strategy: Literal["tpe", "genetic", "random"] = option("tpe", "How candidates are proposed")
    candidates: int = option(
        0, "How many to try; 0 is 128, or all the genetic generations", 0, 10**6
    )
    minutes: float = option(0.0, "Stop searching after about this long; 0 is no limit")
    sample_minutes: float = option(12.0, "Speech to tune on, spread over the speakers", 0.01)
    held_out_minutes: float = option(12.0, "Most speech on which to judge the finalists", 0.01)
    max_rtf: float = option(0.0, "The slowest that the result may be; 0 is no limit")
    seed: int = option(0, "Of the sample and the search", 0, 2**32 - 1)
    population: int = option(8, "Genetic: individuals in a generation", 2, 10_000)
    generations: int = option(40, "Genetic: generations", 1, 10**5)
    elite: int = option(2, "Genetic: parents that are the best of all generations")
    mutants: int = option(2, "Genetic: parents that mutate; the others cross in pairs")
    cache_mb: int = option(2048, "Memory for state scores and trellises")
    timeout: float = option(
        120.0,
        "Julius: seconds allowed for loading, and again for each minute of speech",
        0.1,
        10**6,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        crossing = self.population - self.mutants
        if self.strategy == "genetic" and (
            crossing < 0 or crossing % 2 or self.elite > self.population
        ):
            raise EscutaError(
                "the population must hold the elite, and the mutants plus whole pairs"
            )

    @property
    def budget(self) -> int:
        if self.strategy == "genetic":
            return self.candidates or self.population * self.generations
        return self.candidates or 128


@dataclass(frozen=True)
class ServerLimits(Settings):
    max_upload_mb: float = option(200.0, "Size of a request", 0.001)
    max_minutes: float = option(60.0, "Length of an uploaded recording", 0.001)
    max_uploads: int = option(16, "Requests under way, of which `--jobs` are worked on at once", 1)
    max_streams: int = option(32, "Open WebSockets, and also clients of `--module`", 1)
    idle_seconds: float = option(60.0, "An upload or stream that stalls this long is closed", 0.1)


def natural_beam(log10_beam: float) -> float:
    return log10_beam * LN_10 or math.inf
