"""Jobs for a process of their own, under a cap on memory and time: capped.py JOB ARGUMENT...

The tests run a short fuzzing. For a long one, in which kernels also check their bounds:

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python tests/lm/capped.py fuzz FOLDER 100000
"""

import gzip
import json
import random
import re
import resource
import signal
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from escuta import EscutaError, lm
from escuta.arrays import MAGIC
from escuta.lexicon import read_lexicon

SPARE_BYTES, SECONDS = 100_000_000, 5
TEXT = "a b c\nb c a á\ná a b\nc c c c\n"
LEXICON = ";;; note\na A\nb(2) [b] 0.5 B IY sp\ná 1.0 0.2 A sil # note\n".encode()
PIECES = [b"", *(piece.encode() for piece in "\n \t\r\\-.e([#=\0\x85\u0301")]
PIECES += [b"\xff", b"1e999", b"-inf", b"nan", b"999", b"9" * 14, b"\\end\\", b"\\2-grams:", b"<s>"]
PIECES += [piece * 50_000 for piece in (b"\n", b" ", b"1", b"0.5 ", b"(1", b"\\data\\\n")]
LIES = [-1, 0, 1, 3, 2**31, 10**30, 1e999, None, "x", "\ud800", "<s>", "<f8", [], [[2**40]], {}]
WORDS = [np.float32(x).tobytes() for x in (np.nan, np.inf, -3e38, 1e12, 5e4)]
WORDS += [np.int32(x).tobytes() for x in (-1, 0, 1, 5, 2**31 - 1)]


def cap_memory():
    """Whatever is allocated from now on counts, touched or not."""
    used = 1024 * int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    resource.setrlimit(resource.RLIMIT_DATA, (used + SPARE_BYTES,) * 2)


def damaged_text(data, rng):
    for _ in range(rng.choice([1, 1, 2, 5])):
        if rng.random() < 0.5:  # one word for another, which often leaves the file well formed
            parts = re.split(rb"(?<=[ \t])([^\s\d]+)", data)
            if len(parts) > 1:
                parts[rng.randrange(1, len(parts), 2)] = rng.choice(parts[1::2])
            data = b"".join(parts)
        else:
            at = rng.randrange(len(data) + 1)
            data = data[:at] + rng.choice(PIECES) + data[at + rng.choice([0, 1, 2, 9, 999]) :]
    return data


def damaged_binary(data, rng):
    line, _, body = data[len(MAGIC) :].partition(b"\n")
    if rng.random() < 0.5:
        at = len(data) - 4 * rng.randint(1, len(body) // 4)
        return data[:at] + rng.choice(WORDS) + data[at + 4 :]
    header = inner = json.loads(line)
    while isinstance(inner, list | dict):
        outer, key = inner, rng.choice([*(inner if isinstance(inner, dict) else range(len(inner)))])
        inner = outer[key] if rng.random() < 0.85 else None
    outer[key] = rng.choice(LIES)
    lying = json.dumps(header, separators=(",", ":")).encode()
    return MAGIC + lying.ljust(len(line)) + b"\n" + body


def use_model(path):
    model = lm.read_lm(path)
    assert not np.isnan(model.log10_probabilities([*model.words[:9], "other"])).any()
    lm.write_arpa(model, path.with_name("written.arpa"))


def use_lexicon(path):
    assert all(word and all(known) for word, known in read_lexicon(path).items())


def fuzz(folder, rounds):
    """Print how many of each kind were read and refused. A file that does worse is left behind."""
    folder, model, outcomes = Path(folder), lm.train(TEXT, order=4), Counter()
    for name in ("lm.arpa", "lm.bin"):
        lm.write_lm(model, folder / name)
        use_model(folder / name)
    arpa, binary = ((folder / name).read_bytes() for name in ("lm.arpa", "lm.bin"))
    kinds = {
        "arpa": (arpa, damaged_text, use_model),
        "gz": (gzip.compress(arpa, mtime=0), damaged_text, use_model),
        "bin": (binary[:-4], damaged_binary, use_model),  # less the checksum, which would catch all
        "dic": (LEXICON, damaged_text, use_lexicon),
    }
    cap_memory()
    for seed in range(int(rounds)):
        for kind, (data, damage, use) in kinds.items():
            (path := folder / f"{seed}.{kind}").write_bytes(damage(data, random.Random(seed)))
            signal.alarm(SECONDS)
            try:
                use(path)
                outcomes[f"{kind} read"] += 1
            except EscutaError as error:
                assert str(error).startswith(str(path)), error
                outcomes[f"{kind} refused"] += 1
            path.unlink()
    signal.alarm(0)
    return outcomes


def count(memory_mb):
    """Fifteen million words, whose sort alone would not fit under the cap."""
    rng = np.random.default_rng(0)
    piece = "".join(" ".join(line) + "\n" for line in rng.choice([*"abcdefgh"], (10_000, 20)))
    lm.train(TEXT, memory_mb=1e-4)
    cap_memory()
    try:
        return lm.train(75 * [piece], memory_mb=float(memory_mb)).counts
    except MemoryError:
        return "out of memory"


if __name__ == "__main__":
    print(json.dumps({"fuzz": fuzz, "count": count}[sys.argv[1]](*sys.argv[2:])))
