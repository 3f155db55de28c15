"""Julius's options and configuration files; see docs/htk-julius.md."""

from escuta.jconf.search import decoder_settings, jconf_text, julius_arguments, read_settings
from escuta.jconf.syntax import Jconf, Option, parse_arguments, read_jconf

__all__ = [
    "Jconf",
    "Option",
    "decoder_settings",
    "jconf_text",
    "julius_arguments",
    "parse_arguments",
    "read_jconf",
    "read_settings",
]
