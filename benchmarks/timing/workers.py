"""Work that has no command, as programs of their own: workers.py FUNCTION ARGUMENT...

Each imports only what it times, and prints its result as JSON.
"""

import json
import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path

_STATES, _ALPHABET, _SYMBOLS, _ITERATIONS = 16, 32, 200_000, 20


def _recordings(data: str) -> list[list[str]]:
    return [line.split(maxsplit=1) for line in Path(data, "wav.scp").read_text().splitlines()]


def features(data: str) -> None:
    """What HCopy does: a file of 39 numbers a frame for each recording."""
    from escuta.audio import read_audio
    from escuta.features import mfcc

    for name, audio in _recordings(data):
        mfcc(read_audio(audio)).tofile(Path(data, f"{name}.mfc"))


def recognizer(data: str, model: str) -> dict[str, str]:
    import escuta

    transcribe = escuta.Recognizer(model).transcribe
    return {name: transcribe(audio, jobs=1).text for name, audio in _recordings(data)}


def pocketsphinx(data: str) -> dict[str, str]:
    import wave

    from pocketsphinx import Decoder

    decoder, heard = Decoder(loglevel="FATAL"), {}
    for name, audio in _recordings(data):
        with wave.open(audio) as sound:
            decoder.start_utt()
            decoder.process_raw(sound.readframes(sound.getnframes()), full_utt=True)
            decoder.end_utt()
        heard[name] = best.hypstr if (best := decoder.hyp()) else ""
    return heard


def baum_welch(library: str) -> tuple[float, float]:
    """Seconds an iteration, and the last log-likelihood, which both libraries must agree on."""
    import numpy as np

    rng = np.random.default_rng(0)
    initial, *rows = rng.dirichlet(np.ones(_STATES), _STATES + 1)
    moves, emitted = np.array(rows), rng.dirichlet(np.ones(_ALPHABET), _STATES)
    symbols = rng.integers(_ALPHABET, size=(_SYMBOLS, 1))

    def with_escuta(iterations: int) -> float:
        from escuta import hmm

        model = hmm.HMM(initial, moves, hmm.Discrete(emitted))
        fit = hmm.baum_welch(model, [symbols], iterations=iterations, tolerance=0, jobs=1)
        return fit.log_likelihoods[-1]

    def with_hmmlearn(iterations: int) -> float:
        from hmmlearn.hmm import CategoricalHMM

        model = CategoricalHMM(
            _STATES, n_iter=iterations, tol=-np.inf, init_params="", implementation="scaling"
        )
        model.startprob_, model.transmat_, model.emissionprob_ = initial, moves, emitted
        return model.fit(symbols).monitor_.history[-1]

    fit: Callable[[int], float] = {"Escuta": with_escuta, "hmmlearn": with_hmmlearn}[library]
    fit(1)  # imports and loads
    start = time.process_time()
    score = fit(_ITERATIONS)
    return (time.process_time() - start) / _ITERATIONS, score


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)  # Escuta says so if it compiles
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
