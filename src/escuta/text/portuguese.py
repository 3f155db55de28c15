"""Numbers, money, dates, times and abbreviations as Brazilians say them."""

import re

from num2words import num2words

from escuta.text.rules import MOST_DIGITS, Rules, either, table

_NUMBER = r"(\d{1,3}(?:\.\d{3})+(?!\d)|\d+)(?:[,.](\d+))?"
_SCALE = r"(?:[^\S\n]+(mil|[mb]ilh(?:ão|ões)|trilh(?:ão|ões)|mi|bi)\b)?"
_END = r"(?![^\W_])"
_MONTHS = "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro"
_CURRENCIES = table(
    "R$=real/reais, US$=dólar/dólares, $=dólar/dólares, €=euro/euros, £=libra/libras"
)
_UNITS = table(
    """%=por cento/por cento, km/h=quilômetro por hora/quilômetros por hora,
    km²=quilômetro quadrado/quilômetros quadrados, m²=metro quadrado/metros quadrados,
    km=quilômetro/quilômetros, m=metro/metros, cm=centímetro/centímetros, mm=milímetro/milímetros,
    kg=quilo/quilos, g=grama/gramas, mg=miligrama/miligramas, ml=mililitro/mililitros,
    min=minuto/minutos, h=hora/horas, °C=grau celsius/graus celsius, ºC=grau celsius/graus celsius,
    °=grau/graus, €=euro/euros"""
)
_FEMININE = re.compile(r".{2,}(as?|ção|ções|são|sões|ião|iões|dades?|gem|gens|tudes?)")
_FEMININE_OTHERS = set(
    """vez vezes mulher mulheres mãe mães noite noites tarde tardes parte partes morte mortes
    classe classes rede redes série séries espécie espécies fase fases frase frases cor cores
    lei leis mão mãos foto fotos moto motos árvore árvores equipe equipes questão questões
    razão razões manhã manhãs irmã irmãs maçã maçãs chance chances fonte fontes""".split()  # noqa: SIM905
)
_NOT_FEMININE = re.compile(
    r"(dia|mapa|clima|planeta|.*[gd]rama|.*[lt]ema|idioma|sintoma|atleta|.+ista|avião|aviõe|"
    r"coração|coraçõe|para|pra|pela|contra|uma|numa|ela|era|foram|ainda|agora|apena|ma|da|na|"
    r"[ned]?es[st]a|.+[aei]ria|.+ava|havia|tinha|cada|nunca|fora|via|acima|sua)s?"
)
_NEXT_WORD = re.compile(r"[^\S\n]+(?:mil[^\S\n]+)?([^\W\d_]+)")
_ROMAN = {"I": 1, "V": 5, "X": 10}


def _cardinal(digits: str, feminine: bool = False) -> str:
    digits = digits.replace(".", "")
    if len(digits) > MOST_DIGITS or (len(digits) > 2 and int(digits[0]) == 0):
        return " ".join(map(_cardinal, digits))
    words = str(num2words(int(digits), lang="pt_BR")).replace(",", "")
    if not feminine:
        return words
    # Millions are nouns of their own, and stay masculine.
    large, rest = re.fullmatch(r"(.*lh(?:ão|ões))?(.*)", words).groups("")  # type: ignore[union-attr]
    rest = re.sub(r"\bdois\b", "duas", re.sub(r"\bum\b", "uma", rest))
    return large + rest.replace("entos", "entas")


def _decimal(whole: str, fraction: str | None, feminine: bool = False) -> str:
    if fraction is None:
        return _cardinal(whole, feminine)
    zeros = len(fraction) - len(rest := fraction.lstrip("0"))
    return f"{_cardinal(whole)} vírgula {'zero ' * zeros}{_cardinal(rest) if rest else ''}"


def _counted(whole: str, fraction: str | None, names: str) -> str:
    one, many = names.split("/")
    single = whole.lstrip("0") == "1" and not fraction
    amount = _decimal(whole, fraction, feminine=one in ("hora", "libra"))
    link = " de" if amount.endswith(("lhão", "lhões")) and one != many else ""
    return f"{amount}{link} {one if single else many}"


def _plain(found: re.Match[str]) -> str:
    following = _NEXT_WORD.match(found.string, found.end())
    noun = following[1].lower() if following else ""
    feminine = noun in _FEMININE_OTHERS or (
        _FEMININE.fullmatch(noun) and not _NOT_FEMININE.fullmatch(noun)
    )
    return _decimal(found[1], found[2], bool(feminine))


def _money(found: re.Match[str]) -> str:
    names, whole, cents, scale = _CURRENCIES[found[1]], found[2], found[3], found[4]
    if scale:
        if len(scale) == 2:
            scale += "lhão" if whole == "1" else "lhões"
        amount = "" if (whole, cents, scale) == ("1", None, "mil") else _decimal(whole, cents)
        return f"{amount} {scale}{' de' * (scale != 'mil')} {names.split('/')[1]}"
    if cents and len(cents) > 2:
        return _counted(whole, cents, names)
    cents = (cents or "").ljust(2, "0")
    parts = [_counted(whole, None, names)] * (whole != "0" or cents == "00")
    return " e ".join(parts + [_counted(cents, None, "centavo/centavos")] * (cents != "00"))


def _ordinal(number: int, feminine: bool = False, plural: bool = False) -> str:
    words = str(num2words(number, lang="pt_BR", to="ordinal")).split()
    return " ".join(re.sub("o$", "a" if feminine else "o", word) + "s" * plural for word in words)


def _date(found: re.Match[str]) -> str:
    day, month = int(found["day"]), _MONTHS.split()[int(found["month"]) - 1]
    year = f" de {_cardinal(found['year'])}" if found["year"] else ""
    return f"{'primeiro' if day == 1 else _cardinal(str(day))} de {month}{year}"


def _time(found: re.Match[str]) -> str:
    hours = _counted(found[1], None, "hora/horas")
    if not int(found[2]):
        return hours
    return f"{_cardinal(found[1], feminine=True)} e {_cardinal(found[2])}"


def _fraction(found: re.Match[str]) -> str:
    above, below = int(found[1]), int(found[2])
    if above >= below:
        return f"{_cardinal(found[1])} por {_cardinal(found[2])}"
    part = {2: "meio", 3: "terço"}.get(below) or _ordinal(below)
    return f"{_cardinal(found[1])} {part}{'s' * (above > 1)}"


def _century(found: re.Match[str]) -> str:
    values = [_ROMAN[letter] for letter in found[1].upper()]
    number = sum(-v if v < after else v for v, after in zip(values, [*values[1:], 0], strict=True))
    return f"século {_ordinal(number) if number < 10 else _cardinal(str(number))}"


_DAY, _MONTH = r"(?P<day>0?[1-9]|[12]\d|3[01])", r"(?P<month>0?[1-9]|1[0-2])"
_NUMBERS = [
    (rf"({either(_CURRENCIES)})[^\S\n]?{_NUMBER}{_SCALE}", _money),
    (rf"{_DAY}º?[/.-]{_MONTH}[/.-](?P<year>\d{{4}}|\d\d)(?!\d)", _date),
    (rf"(?P<year>\d{{4}})-{_MONTH}-{_DAY}(?!\d)", _date),
    (r"([1-9])/([2-9]|10)(?![\d/])", _fraction),
    (rf"{_DAY}/(?=\d\d){_MONTH}(?P<year>)(?![\d/])", _date),
    (rf"([01]?\d|2[0-4])[h:]([0-5]\d)(?:min|m|h)?{_END}", _time),
    # The degree sign is often typed for the ordinal's.
    (
        r"([1-9]\d{0,3})\.?(º(?!C)|ª|°(?=[^\S\n](?!graus|de\b|e\b|n[oa]\b|C\b)[^\W\d]))(s?)",
        lambda m: _ordinal(int(m[1]), m[2] == "ª", bool(m[3])),
    ),
    (rf"{_NUMBER}[^\S\n]?({either(_UNITS)}){_END}", lambda m: _counted(m[1], m[2], _UNITS[m[3]])),
    (r"[-−]", lambda m: "menos"),
    (_NUMBER, _plain),
]

RULES = Rules(
    [(re.compile(pattern), reading) for pattern, reading in _NUMBERS],
    abbreviations=table(
        """sr.=senhor, sra.=senhora, srs.=senhores, sras.=senhoras, srta.=senhorita, dr.=doutor,
        dra.=doutora,
        prof.=professor, profa.=professora, av.=avenida, etc.=etcétera, etc=etcétera,
        pág.=página, págs.=páginas, nº=número, n.º=número, n°=número, ltda.=limitada,
        cia.=companhia, tel.=telefone, exmo.=excelentíssimo, exma.=excelentíssima, jr.=júnior,
        a.c.=antes de cristo, d.c.=depois de cristo, sta.=santa, sto.=santo, vs.=versus,
        obs.=observação, séc.=século, art.=artigo, cap.=capítulo,
        sr=senhor, sra=senhora, dr=doutor"""
    ),
    titles=table("gen.=general, cel.=coronel, pe.=padre, dep.=deputado, gov.=governador"),
    symbols=table("&=e, %=por cento, §=parágrafo, +=mais, @=arroba"),
    special=[(re.compile(r"[Ss]éc(?:ulo|\.)[^\S\n]+([IVXivx]{1,6})\b"), _century)],
)
