"""The CMU dictionary's phones in the International Phonetic Alphabet."""

from collections.abc import Collection

from escuta.text.rules import table

_ARPABET = table(
    """AA=ɑ, AE=æ, AH=ʌ, AO=ɔ, AW=aʊ, AY=aɪ, B=b, CH=tʃ, D=d, DH=ð, EH=ɛ, ER=ɝ, EY=eɪ, F=f, G=ɡ,
    HH=h, IH=ɪ, IY=i, JH=dʒ, K=k, L=l, M=m, N=n, NG=ŋ, OW=oʊ, OY=ɔɪ, P=p, R=ɹ, S=s, SH=ʃ, T=t,
    TH=θ, UH=ʊ, UW=u, V=v, W=w, Y=j, Z=z, ZH=ʒ, AX=ə, AH0=ə, ER0=ɚ"""
)
_STRESS = {"1": "ˈ", "2": "ˌ"}


def ipa_names(phones: Collection[str]) -> dict[str, str] | None:
    """For a set of ARPAbet phones, with stress digits or without; None for any other set."""
    if not all(phone.rstrip("012") in _ARPABET for phone in phones):
        return None
    return {p: _ARPABET.get(p) or _STRESS.get(p[-1], "") + _ARPABET[p[:-1]] for p in phones}
