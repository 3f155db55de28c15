"""HTK: its features, and the recipe of its book from a flat start to 8-Gaussian triphones."""

import re
from pathlib import Path

from timing.data import HTK_MODEL, Speech, pronunciations, write_lines
from timing.processes import Figures, run
from timing.systems import System

_DIMENSIONS, _KIND = 39, "MFCC_0_D_A_Z"
_BEAMS = "-t", 250, 150, 1000
_LEAST_FRAMES, _LEAST_GAIN = 100, 800  # of a leaf and of a split
_MIXTURES, _PASSES_A_SPLIT = (2, 4, 6, 8), 4
_PAUSE_ARCS = "AT 2 4 0.2 {sil.transP}", "AT 4 2 0.2 {sil.transP}"


class Htk(System):
    name, needs = "HTK", ("HCopy", "HCompV", "HERest", "HHEd", "HLEd", "HVite")

    def features(self, speech: Speech, out: Path | None = None) -> Figures:
        out = out or self.scratch()
        pairs = write_lines(out / "pairs", (f'"{u.audio}" {u.id}.mfc' for u in speech.utterances))
        return run(self.program("HCopy"), "-C", HTK_MODEL / "config", "-S", pairs, cwd=out).figures

    def train(self, speech: Speech) -> Figures:
        """27 passes of Baum-Welch in all."""
        recipe = _Recipe(self, self.scratch())
        recipe.spent = self.features(speech, recipe.folder)
        recipe.monophones(speech)
        recipe.triphones()
        return recipe.spent


class _Recipe:
    def __init__(self, htk: Htk, folder: Path) -> None:
        self.htk, self.folder, self.spent = htk, folder, Figures()
        self.phones = sorted({p for _, spoken in pronunciations() for p in spoken.split()})

    def run(self, program: str, *arguments: object) -> None:
        self.spent += run(self.htk.program(program), *arguments, cwd=self.folder).figures

    def write(self, name: str, *lines: str) -> Path:
        return write_lines(self.folder / name, lines)

    def estimate(self, passes: int, labels: str, models: str) -> None:
        files = "-I", labels, "-S", "files", "-s", "stats", "-H", "hmmdefs"
        for _ in range(passes):
            self.run("HERest", "-B", *_BEAMS, *files, models)

    def edit(self, models: str, *commands: str) -> None:
        self.run("HHEd", "-B", "-H", "hmmdefs", self.write("edits", *commands), models)

    def monophones(self, speech: Speech) -> None:
        # Words go by number, since HTK reads an apostrophe as a quote.
        said = sorted({word for u in speech.utterances for word in u.text.split()})
        number = {word: f"W{k:06}" for k, word in enumerate(said)}
        known = sorted((number[w], spoken) for w, spoken in pronunciations() if w in number)
        entries = (f"{word} {spoken} {pause}" for word, spoken in known for pause in ("sp", "sil"))
        self.write("words", "SILENCE sil", *entries)
        self.write("files", *(f"{u.id}.mfc" for u in speech.utterances))
        labels = (
            "\n".join([f'"*/{u.id}.lab"', *(number[word] for word in u.text.split()), "."])
            for u in speech.utterances
        )
        self.write("words.mlf", "#!MLF!#", *labels)
        script = self.write("edits", "EX", "IS sil sil", "DE sp")
        self.run("HLEd", "-l", "*", "-d", "words", "-i", "phones.mlf", script, "words.mlf")

        self.flat_start()
        self.estimate(3, "phones.mlf", self.write("monophones", *self.phones, "sil", "sp").name)
        tee = "AT 1 3 0.3 {sp.transP}", "TI pause {sil.state[3],sp.state[2]}"
        self.edit("monophones", *_PAUSE_ARCS, *tee)
        self.estimate(2, "phones.mlf", "monophones")
        aligning = "-a", "-m", "-b", "SILENCE", "-o", "SWT", "-y", "lab", "-l", "*", *_BEAMS
        files = "-H", "hmmdefs", "-I", "words.mlf", "-S", "files", "-i", "aligned.mlf"
        self.run("HVite", *aligning, *files, "words", "monophones")
        aligned = re.findall(r"([^/]+)\.lab", (self.folder / "aligned.mlf").read_text())
        self.write("files", *(f"{name}.mfc" for name in aligned))
        self.estimate(2, "aligned.mlf", "monophones")

    def flat_start(self) -> None:
        options = f"~o <VECSIZE> {_DIMENSIONS} <{_KIND}>"
        unit = " ".join(f"<{n}> {_DIMENSIONS} {'1 ' * _DIMENSIONS}" for n in ("MEAN", "VARIANCE"))
        self.write("proto", options, _model("proto", unit, 3))
        self.run("HCompV", "-f", 0.01, "-m", "-S", "files", "-M", ".", "proto")
        flat = re.findall(r"<MEAN>.*?(?=<GCONST>)", (self.folder / "proto").read_text(), re.S)[0]
        models = (_model(p, flat, 1 if p == "sp" else 3) for p in (*self.phones, "sil", "sp"))
        self.write("hmmdefs", options, (self.folder / "vFloors").read_text(), *models)

    def triphones(self) -> None:
        script = self.write("edits", "NB sp", "TC", "IT", "CH sil * sil *", "CH sp * sp *")
        self.run("HLEd", "-l", "*", "-n", "seen", "-i", "triphones.mlf", script, "aligned.mlf")
        tied = (f"TI T_{p} {{(*-{p}+*).transP}}" for p in self.phones)
        self.edit("monophones", "CL seen", *tied)
        self.estimate(2, "triphones.mlf", "seen")

        around = [*self.phones, "sil"]
        every = (f"{left}-{p}+{right}" for left in around for p in self.phones for right in around)
        self.write("all", "sil", "sp", *every)
        # The questions of the corpus's own HTK model.
        questions = re.findall(r"^QS .*", (HTK_MODEL / "trees").read_text(), re.M)
        trees = (
            f"TB {_LEAST_GAIN} {p}_{state}_ {{(*-{p}+*).state[{state}]}}"
            for p in self.phones
            for state in (2, 3, 4)
        )
        closing = "AU all", "CO tiedlist"
        self.edit("seen", f"RO {_LEAST_FRAMES} stats", *questions, *trees, *closing)
        self.estimate(2, "triphones.mlf", "tiedlist")
        for size in _MIXTURES:
            self.edit("tiedlist", f"MU {size} {{*.state[2-4].mix}}")
            self.estimate(_PASSES_A_SPLIT, "triphones.mlf", "tiedlist")


def _model(name: str, gaussian: str, states: int) -> str:
    """A left-to-right model whose states are all alike."""
    size = states + 2
    moves = {(0, 1): 1.0} | {
        (k, k + step): chance for k in range(1, size - 1) for step, chance in ((0, 0.6), (1, 0.4))
    }
    matrix = " ".join(str(moves.get((a, b), 0)) for a in range(size) for b in range(size))
    body = " ".join(f"<STATE> {k} {gaussian}" for k in range(2, size))
    return f'~h "{name}" <BEGINHMM> <NUMSTATES> {size} {body} <TRANSP> {size} {matrix} <ENDHMM>'
