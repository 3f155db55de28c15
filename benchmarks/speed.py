"""Time each path of Escuta beside its peer, on the same data.

Models are kept in FOLDER, and so are the results, as JSON. A system that is absent or skipped is
shown with the figures of an earlier run there, if any. Times are those of whole processes: loading
and features are included, and compiling is not.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from timing.data import Speech
from timing.htk import Htk
from timing.julius import Julius
from timing.kaldi import Kaldi
from timing.own import Escuta
from timing.peers import Hmmlearn, KenLm, PocketSphinx
from timing.plot import draw
from timing.processes import Failure
from timing.results import Results, slug
from timing.rows import Bench, Row, rows

_SYSTEMS = Escuta, Kaldi, Julius, Htk, KenLm, PocketSphinx, Hmmlearn


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER")
    add("rows", nargs="*", metavar="ROW", help="by default all; see --list")
    for peer in (Kaldi, Julius, Htk, KenLm):
        wanted = f"the folder with {', '.join(peer.needs)}; or several, as in PATH"
        add(f"--{peer.name.lower()}", default="", metavar="DIR", help=wanted)
    add("--kaldi-scripts", type=Path, metavar="DIR", help="a checkout of kaldi-asr/kaldi")
    for flag, what in {
        "--speakers": "decode every Nth speaker",
        "--utterances": "decode every Nth utterance, which leaves less to adapt on",
        "--train-utterances": "train and align on every Nth utterance",
    }.items():
        add(flag, type=_positive, default=1, metavar="N", help=what)
    add("--rounds", type=_positive, default=3, metavar="N", help="of two cores against one")
    add("--decode", choices=["test", "dev"], default="test", help="the part of libri to decode")
    names = [system.name.lower() for system in _SYSTEMS]
    add("--skip", nargs="+", choices=names, default=[], help="systems not to run")
    add("--plot", type=Path, metavar="SVG", help="by default FOLDER/speed.svg")
    add("--list", action="store_true", help="name the rows, and run nothing")
    add("--report", action="store_true", help="show and plot the kept results, and run nothing")
    return parser


def _bench(given: argparse.Namespace, scratch: Path) -> Bench:
    train = Speech.of("train", utterances=given.train_utterances)
    places = given.folder.absolute() / slug(train.name), scratch
    return Bench(
        train,
        Speech.of("dev"),
        Speech.of(given.decode, given.speakers, given.utterances),
        Escuta(*places, train),
        Kaldi(*places, given.kaldi, given.kaldi_scripts, train),
        Julius(*places, given.julius),
        Htk(*places, given.htk),
        KenLm(*places, given.kenlm),
        PocketSphinx(*places),
        Hmmlearn(*places),
        given.rounds,
    )


def _measure(chosen: dict[str, Row], results: Results, skipped: list[str]) -> int:
    """Return how many measurements failed; a failure does not stop the rest."""
    failures = 0
    for name, row in chosen.items():
        for line in row.lines:
            if line.system.name.lower() in skipped:
                continue
            print(
                f"{name}: {line.system.name} {line.setting}: ", end="", file=sys.stderr, flush=True
            )
            if line.system.missing:
                print(f"skipped, for want of {line.system.missing}", file=sys.stderr)
                continue
            try:
                results.add(name, row, line, figures := line.measure())
                print(f"{figures.seconds:.2f} s", file=sys.stderr)
            except Failure as failure:
                failures += 1
                print(f"failed: {failure}", file=sys.stderr)
    return failures


def main() -> int:
    parser = _parser()
    given = parser.parse_intermixed_args()
    results = Results(given.folder, time.strftime("%Y-%m-%d %H:%M:%S"))
    with tempfile.TemporaryDirectory() as scratch:
        known = rows(bench := _bench(given, Path(scratch)))
        if unknown := set(given.rows) - known.keys():
            parser.error(f"no row {', '.join(sorted(unknown))}; there are {', '.join(known)}")
        chosen = {name: known[name] for name in given.rows or known}
        if given.list:
            print("\n".join(f"{name:20}{row.target}" for name, row in chosen.items()))
            return 0
        failures = 0 if given.report else _measure(chosen, results, given.skip)
    results.print(chosen)
    if draw(
        results.everything(), bench.test.name, plot := given.plot or given.folder / "speed.svg"
    ):
        print(f"The plot is in {plot}.", file=sys.stderr)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
