"""The peers that need no model built: lmplz and two Python packages."""

from importlib.util import find_spec

from timing.data import LM_TEXT
from timing.processes import Figures, run
from timing.systems import System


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
