"""Escuta against real HTK and Julius. Models and files are kept in FOLDER.

features: our front end beside HCopy's.  imported: HTK's model on libri/test.
exported: our models of an4 in HVite and Julius.  lines: `escuta julius` beside Julius.
jconf: write FOLDER/julius/base.jconf, from which `escuta tune --engine julius` starts.
"""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from common import CORPORA, LIBRI, header, row
from timing.data import HTK_MODEL, LEXICON, TRIGRAM, write_lines
from timing.julius import Julius
from timing.processes import run

import escuta
from escuta.audio import read_audio
from escuta.features import analyse, cepstral_mean, normalised, peak_scaled, vectors
from escuta.features.htk_file import read_parameters
from escuta.interop.front_end import front_end, read_config
from escuta.transcript import formats
from escuta.transcript.listings import read_transcripts

_CONFIGS = (
    "TARGETKIND=MFCC_0_D_A_Z ZMEANSOURCE=T NUMCHANS=26",
    "TARGETKIND=MFCC_E_D_A",
    "TARGETKIND=MFCC_E_D_A_Z ENORMALISE=F RAWENERGY=F USEPOWER=T",
    "TARGETKIND=MFCC_0_D_A_T LOFREQ=300 HIFREQ=3400 DELTAWINDOW=3 SAVECOMPRESSED=T",
    "TARGETKIND=MFCC_D SIMPLEDIFFS=T USEHAMMING=F PREEMCOEF=0 CEPLIFTER=0 NUMCEPS=16",
)
_RESULT_LINE = re.compile(r"^(pass1_best\w*|(?:sentence|wseq|phseq|cmscore|score)1):(.*)$", re.M)
_WORD_TIME = re.compile(r"^\[ *(\d+) +\d+\] +\S+ +(\S+)\t", re.M)
_ESCUTA = Path(sys.executable).with_name("escuta")


def features(folder: Path, given: argparse.Namespace) -> None:
    audio = escuta.read_corpus(LIBRI / "dev").utterances[0].audio
    usual = ["SOURCEFORMAT=WAV", "SOURCERATE=625", "TARGETRATE=100000", "WINDOWSIZE=250000"]
    header("HCopy's settings", "Largest difference", "... but for 4 frames at each end")
    for settings in _CONFIGS:
        config = write_lines(folder / "hcopy.config", usual + settings.split())
        run(given.htk / "HCopy", "-C", config, audio, folder / "hcopy.mfc")
        theirs, kind, _ = read_parameters(folder / "hcopy.mfc")
        options, projection, _ = front_end(read_config(config), kind, theirs.shape[1], config)
        raw = peak_scaled(analyse(read_audio(audio), options), options)
        ours = vectors(normalised(raw, cepstral_mean([raw], options)), projection)
        gaps = np.abs(ours - theirs)
        row(settings, f"{gaps.max():.4f}", f"{gaps[4:-4].max():.4f}")


def imported(folder: Path, _: argparse.Namespace) -> None:
    if not (folder / "imported").exists():
        escuta.import_htk(HTK_MODEL, lexicon=LEXICON, lm=TRIGRAM).save(folder / "imported")
    header("Adaptation passes", "WER %", "RTF")
    recognizer = escuta.Recognizer(folder / "imported")
    for passes in (recognizer.options.adapt_passes, 0):
        result = recognizer.with_options(adapt_passes=passes).evaluate(LIBRI / "test", jobs=1)
        row(passes, f"{result.wer:.2f}", f"{result.rtf:.4f}")


def _an4(folder: Path, stage: str) -> tuple[escuta.Model, Path, dict[str, str]]:
    """A model with a bigram, the folder of its export, and what is said in each test file."""
    own, files = folder / stage, folder / f"{stage}-htk"
    if not files.exists():
        front = {"mean_by": "utterance", "mean_of": "all", "like_htk": True}
        escuta.train(CORPORA / "an4", until=stage, lm_order=2, jobs=1, **front).save(own)
        escuta.export_htk(own, files)
    test = (model := escuta.Model.load(own)).read_corpus(CORPORA / "an4").utterances
    write_lines(files / "test.scp", (utterance.audio for utterance in test))
    return model, files, {utterance.audio.stem: utterance.text or "" for utterance in test}


def _julius(files: Path, *program: object) -> str:
    return run(*program, "-C", "julius.jconf", "-filelist", "test.scp", "-walign", cwd=files).out


def _julius_wer(output: str, said: dict[str, str]) -> str:
    heard = re.findall(r"^sentence1:(.*)$", output, re.M)
    return f"{escuta.score(said, dict(zip(said, heard, strict=True))).wer:.1f}"


def _hvite(htk: Path, files: Path, options: escuta.DecoderOptions) -> Path:
    words = {line.split()[0] for line in (files / "dict").read_text().splitlines()}
    write_lines(files / "words", sorted(words))
    bigram = "-n", "lm.arpa", "-s", "<s>", "</s>", "-z", "-u", "<unk>"
    run(htk / "HBuild", *bigram, "words", "net.slf", cwd=files)
    weights = "-s", options.lm_weight, "-p", options.word_penalty * np.log(10), "-t", 250
    names = "-C config -H hmmdefs -S test.scp -w net.slf -i hvite.mlf dict tiedlist"
    run(htk / "HVite", *weights, *names.split(), cwd=files)
    return files / "hvite.mlf"


def exported(folder: Path, given: argparse.Namespace) -> None:
    header("Model of an4", "Escuta", "HVite", "Julius", "HResults on Escuta's MLF")
    for stage in ("mono", "triphone"):
        model, files, said = _an4(folder, stage)
        ours = escuta.Recognizer(model).evaluate(CORPORA / "an4", jobs=1)
        hvite = escuta.score(said, read_transcripts(_hvite(given.htk, files, model.decoder)))
        results = ((r.utterance.audio.stem, r.transcript) for r in ours.results)
        (files / "escuta.mlf").write_text("".join(formats.mlf(results)))
        labels = (line for n, text in said.items() for line in (f'"*/{n}.lab"', *text.split(), "."))
        write_lines(files / "said.mlf", ["#!MLF!#", *labels])
        compare = "-I", "said.mlf", "words", "escuta.mlf"
        scored = re.search(r"Acc=\S+", run(given.htk / "HResults", *compare, cwd=files).out)
        julius = _julius_wer(_julius(files, given.julius), said)
        row(stage, f"{ours.wer:.1f}", f"{hvite.wer:.1f}", julius, scored and scored[0])


def lines(folder: Path, given: argparse.Namespace) -> None:
    _, files, said = _an4(folder, "triphone")
    outputs = _julius(files, given.julius), _julius(files, _ESCUTA, "julius")
    print("\nWER % of Julius and of Escuta:", *(_julius_wer(text, said) for text in outputs))
    # Julius draws its first pass again and again on one line; the last stands.
    theirs, ours = (
        [dict(_RESULT_LINE.findall(part)) for part in text.split("input speechfile: ")[1:]]
        for text in outputs
    )
    both, same = Counter[str](), Counter[str]()
    for one, other in zip(theirs, ours, strict=True):
        both.update(title for title in one if title in other)
        same.update(title for title in one if one[title] == other.get(title))
    header("Julius's line", f"In both, of {len(said)}", "Letter for letter")
    for title in theirs[0]:
        row(title, both[title], same[title])
    shifts = []
    for parts in zip(*(text.split("input speechfile: ")[1:] for text in outputs), strict=True):
        (starts, words), (own, ours) = (zip(*_WORD_TIME.findall(p), strict=True) for p in parts)
        if words == ours:
            shifts += np.abs(np.array(starts, int) - np.array(own, int))[1:].tolist()
    print(f"\nWord starts within a frame: {np.mean(np.array(shifts) <= 1):.1%} of {len(shifts)}")


def jconf(folder: Path, given: argparse.Namespace) -> None:
    julius = Julius(folder, folder, ":".join(map(str, given.julius.parent.parent.iterdir())))
    more = f"-htkconf {HTK_MODEL / 'config'}", "-fallback1pass"
    print(write_lines(julius.models() / "base.jconf", [Julius.FIXED, *more]))


if __name__ == "__main__":
    experiments = {own.__name__: own for own in (features, imported, exported, lines, jconf)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=lambda name: Path(name).resolve(), metavar="FOLDER")
    parser.add_argument("experiments", nargs="+", choices=experiments)
    for flag, usual, what in (
        ("--julius", "julius/julius/julius", "the executable, in the tree where it was built"),
        ("--htk", "htk/HTKTools", "the folder with HCopy, HBuild, HVite and HResults"),
    ):
        parser.add_argument(flag, type=lambda name: Path(name).resolve(), default=usual, help=what)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.experiments:
        experiments[name](arguments.folder, arguments)
