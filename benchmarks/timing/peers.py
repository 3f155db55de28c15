"""The peers that need no model built: HCopy, lmplz and two Python packages."""

from importlib.util import find_spec

from timing.data import HTK_MODEL, LM_TEXT, Speech, write_lines
from timing.processes import Figures, run
from timing.systems import System


class Htk(System):
    name, needs = "HTK", ("HCopy",)

    def features(self, speech: Speech) -> Figures:
        out = self.scratch()
        pairs = write_lines(out / "pairs", (f'"{u.audio}" {u.id}.mfc' for u in speech.utterances))
        return run(self.program("HCopy"), "-C", HTK_MODEL / "config", "-S", pairs, cwd=out).figures


class KenLm(System):
    name, needs = "KenLM", ("lmplz",)

    def trigram(self, memory: str) -> Figures:
        out = self.scratch()
        files = "-T", out, "--text", LM_TEXT, "--arpa", out / "lm.arpa"
        return run(self.program("lmplz"), "-o", 3, "-S", memory, *files).figures


class _Package(System):
    @property
    def missing(self) -> str:
        return "" if find_spec(self.name.lower()) else "its Python package"


class PocketSphinx(_Package):
    name = "PocketSphinx"


class Hmmlearn(_Package):
    name = "hmmlearn"
