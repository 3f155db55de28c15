"""Damaged files of HTK and Julius, under a cap on memory and time: fuzzing.py FOLDER ROUNDS

It prints how many of each kind were read and refused. A file that does worse is left behind.
"""

import json
import logging
import random
import signal
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.extend(str(Path(__file__).parents[1] / name) for name in ("", "lm"))

from capped import PIECES, SECONDS, WORDS, cap_memory, damaged_text
from htk_samples import JCONF, MLF, MODEL, SLF

from escuta import EscutaError, Model, import_htk
from escuta.features.htk_file import Kind, Parameters, read_cepstra, write_parameters
from escuta.grammar import read_grammar
from escuta.grammar.expansion import WordGraph
from escuta.interop import weights
from escuta.jconf import read_settings
from escuta.options import FeatureOptions
from escuta.transcript.listings import read_transcripts

PIECES += [piece.encode() for piece in ("<", ">", "~", '"', "'", "{", "}", "$", "*", "+", "²", "0")]
PIECES += [piece * 50_000 for piece in (b'"', b"<", b"\\", b"${", b"*a", b" -b")]


def damaged_features(data, rng):
    at = rng.choice([0, 4, 8, 10, rng.randrange(len(data))])
    return data[:at] + rng.choice(WORDS)[:: rng.choice([1, -1])] + data[at + 4 :]


def use_model(path):
    import_htk(path.parent, g2p=False).save(saved := path.parent.with_name("saved"))
    try:
        Model.load(saved)
    except EscutaError as error:
        raise AssertionError(f"imported, but then: {error}") from None


def use_network(path):
    WordGraph(read_grammar(path), str.split)


def use_features(path):
    assert np.isfinite(read_cepstra(path, FeatureOptions()).values).all()


def fuzz(folder, rounds):
    features = Parameters(np.ones((5, 13)), Kind.parse("MFCC_0"), 100_000)
    write_parameters(folder / "a.mfc", features)
    kinds = {
        f"htk/{name}": (text.encode(), damaged_text, use_model) for name, text in MODEL.items()
    }
    kinds |= {
        "a.mfc": ((folder / "a.mfc").read_bytes(), damaged_features, use_features),
        "a.mlf": (MLF.encode(), damaged_text, read_transcripts),
        "a.slf": (SLF.encode(), damaged_text, use_network),
        "a.jconf": (JCONF.encode(), damaged_text, read_settings),
    }
    (folder / "htk").mkdir()
    for name, (data, _, _) in kinds.items():
        (folder / name).write_bytes(data)
    for name, (_, _, use) in kinds.items():
        use(folder / name)
    cap_memory()
    outcomes = {name: Counter() for name in kinds}
    for name, (data, damage, use) in kinds.items():
        for seed in range(rounds):
            (path := folder / name).write_bytes(damage(data, random.Random(seed)))
            signal.alarm(SECONDS)
            try:
                use(path)
                outcomes[name]["read"] += 1
            except EscutaError as error:
                assert str(error).startswith(str(folder)) and len(str(error)) < 2000, str(error)[
                    :300
                ]
                outcomes[name]["refused"] += 1
        path.write_bytes(data)
    signal.alarm(0)
    return outcomes


if __name__ == "__main__":
    weights._DRAWS = 100
    warnings.simplefilter("error", RuntimeWarning)
    logging.disable()
    print(json.dumps(fuzz(Path(sys.argv[1]), int(sys.argv[2]))))
