"""Models and files of HTK and Julius; see docs/htk-julius.md."""

from escuta.interop.exporting import export_htk
from escuta.interop.importing import import_htk
from escuta.interop.julius import run_julius

__all__ = ["export_htk", "import_htk", "run_julius"]
