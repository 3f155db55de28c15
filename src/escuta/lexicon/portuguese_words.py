"""What Portuguese spelling leaves open: the sound of x, of a stressed e or o, and odd words."""

import re

from escuta.text.rules import table

UNSTRESSED = frozenset("a as o os e de do dos da das no nos na nas me te se lhe lhes que".split())  # noqa: SIM905
LETTER_NAMES = table(
    """b=bê, c=cê, d=dê, f=éfe, g=gê, h=agá, j=jóta, k=cá, l=éle, m=ême, n=êne, p=pê, q=quê,
    r=érre, s=ésse, t=tê, v=vê, w=dábliu, x=chis, y=ípsilon, z=zê, ç=cê"""
)
# Written as they sound.
RESPELLINGS = table(
    """porque=purquê, por=pur, cinquenta=cinqüenta, sequência=seqüência, frequência=freqüência,
    frequente=freqüente, frequentes=freqüentes, frequentemente=freqüentemente,
    consequência=conseqüência, consequências=conseqüências, consequentemente=conseqüentemente,
    tranquilo=tranqüilo, tranquila=tranqüila, tranquilidade=tranqüilidade, sequestro=seqüéstro,
    aguentar=agüentar, aguenta=agüenta, linguiça=lingüiça, linguística=lingüística,
    bilíngue=bilíngüe, pinguim=pingüim, ambiguidade=ambigüidade, companhia=companía,
    gratuito=gratúito, subsídio=subssídio, obséquio=obzéquio, show=chôu, shopping=chópin,
    site=sáite, sites=sáites, internet=internéte, online=onláine, email=imêiu, design=dizáin,
    marketing=márketin, software=sóftuer, facebook=feicebúque, google=gúgou, pizza=pítsa,
    ideia=idéia, ideias=idéias, teto=této, perto=pérto, dez=déz, pela=pêla, pelas=pêlas"""
)

_V = "aeiouáéíóúâêôãõ"
_X = [
    (re.compile(before), re.compile(after), sounds.split())
    for before, after, sounds in [
        ("", "$", "k s"),
        ("", f"[^{_V}]", "s"),
        ("^(in|re|co)?[eê]$", "", "z"),
        ("(pr[óo]|m[áa]|^au|trou|sinta)$", "[ií][ml]|[eé]", "s"),
        (
            "(fi|ne|ple|fle|^se|t[óo]|^t[áa]|^[óo]|flu|d[oó]|l[ée]|^a|sa|bó|he|pro)$",
            "",
            "k s",
        ),
    ]
]

# A stressed e or o with no accent, as the rest of the word from it on. The first match decides.
_CLOSED_WORDS = re.compile(
    r"(d|n|aqu|daqu|naqu)?e(le|sse|ste)s?|(pel|mesm|sext|terç|cerc|cab[eç]+|cedo|med|ded|ver[d])[aeo]?s?|"
    r"(tod|boc|forç|moç|gost|rost|for|pess|so[bp]|hoj|doc|tor?r|esp[o]s|folh|bols|got)(re|a|e|o)s?"
)
_OPEN_WORDS = re.compile(
    r"(ma[i]|men|melh|pi|red|su)or(es)?|(mulh|qu|qualqu|colh|sequ|(est|t|h|houv|f|qu|pud|d)i?[vzs]?)er(es)?|"
    r"(mod|vot|fot|log|poss|noss|voss|sol|pol|foc|bloc|cop|col|ag?or|h?or|embor|senhor|for)[oa]s?|"
    r"(nov|ov|jog|pov|olh|corp|fog|port|post|mort|esforç|impost|oss)(os|a|as)"
)
_RHYMES = [
    (re.compile(pattern), opened)
    for pattern, opened in [
        (r"[eo][iu]|[eo][aeo]", False),  # diphthongs, and pessoa
        (
            r"e(r|res|rem|rmos|z|zes|zas?|ses?|sas?|ssem?|ram|tas?|jos?|jam?|lh[oa]s?|d[oe]s?|ç[oa]s?|l[o]s?)$",
            False,
        ),
        (r"e", True),
        (r"o(r|res|ras?|z|ram|ssem?)$|o[^aeiou]+o$", False),
        (r"o", True),
    ]
]


def x_sound(word: str, at: int) -> list[str]:
    for before, after, sounds in _X:
        if before.search(word[:at]) and after.match(word, at + 1):
            return sounds
    return ["ʃ"]


def is_open(start: str, rhyme: str) -> bool:
    """Whether the stressed vowel that begins `rhyme` is ɛ or ɔ, going by the commonest case."""
    if _OPEN_WORDS.fullmatch(start + rhyme):
        return True
    if _CLOSED_WORDS.fullmatch(start + rhyme):
        return False
    return next(opened for pattern, opened in _RHYMES if pattern.match(rhyme))
