"""TIMIT's 61 phones, folded to 48 for training and to 39 for scoring (Lee and Hon, 1989).

Silence is among both sets. Here it is a pause, so it is neither a word nor scored.
"""

from collections.abc import Iterable

from escuta.text.rules import table

TIMIT_PHONES = "en-x-timit"
"""The language of a model whose words are those phones."""

_TO_48 = table(
    """ux=uw, axr=er, ax-h=ax, em=m, nx=n, eng=ng, hv=hh, pcl=cl, tcl=cl, kcl=cl, bcl=vcl, dcl=vcl,
    gcl=vcl, q=, h#=, pau=, sil="""
)
_TO_39 = table("ao=aa, ax=ah, ix=ih, el=l, en=n, zh=sh, cl=, vcl=, epi=")


def _folded(phones: Iterable[str], folding: dict[str, str]) -> list[str]:
    return [folded for phone in phones if (folded := folding.get(phone.lower(), phone.lower()))]


def for_training(phones: Iterable[str]) -> list[str]:
    return _folded(phones, _TO_48)


def for_scoring(phones: Iterable[str]) -> list[str]:
    return _folded(for_training(phones), _TO_39)
