"""Numbers, money, dates, times and abbreviations as Americans say them."""

import re

from num2words import num2words

from escuta.text.rules import MOST_DIGITS, Rules, either, table

_NUMBER = r"(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(\d+))?"
_SCALE = r"(?:[^\S\n]+(thousand|[mb]illion|trillion)\b|([kKmMB]|bn)\b)?"
_SHORT_SCALES = {"k": "thousand", "m": "million", "b": "billion"}
_END = r"(?![^\W_])"
_MONTHS = "january february march april may june july august september october november december"
_CURRENCIES = table(
    """$=dollar/dollars/cent/cents, US$=dollar/dollars/cent/cents, €=euro/euros/cent/cents,
    £=pound/pounds/penny/pence, R$=real/reais/centavo/centavos"""
)
_UNITS = table(
    """%=percent/percent, km/h=kilometer per hour/kilometers per hour, km=kilometer/kilometers,
    mph=mile per hour/miles per hour, cm=centimeter/centimeters, mm=millimeter/millimeters,
    kg=kilogram/kilograms, mg=milligram/milligrams, ml=milliliter/milliliters, lb=pound/pounds,
    lbs=pound/pounds, oz=ounce/ounces, ft=foot/feet, min=minute/minutes,
    °C=degree celsius/degrees celsius, °F=degree fahrenheit/degrees fahrenheit, °=degree/degrees"""
)


def _words(number: int, form: str = "cardinal") -> str:
    return re.sub(r",? and |[,-] ?", " ", num2words(number, to=form))


def _cardinal(digits: str) -> str:
    digits = digits.replace(",", "")
    if len(digits) > MOST_DIGITS or (len(digits) > 1 and int(digits[0]) == 0):
        return " ".join(map(_cardinal, digits))
    return _words(int(digits))


def _decimal(whole: str, fraction: str | None) -> str:
    return _cardinal(whole) + (f" point {' '.join(map(_cardinal, fraction))}" if fraction else "")


def _counted(whole: str, fraction: str | None, one: str, many: str) -> str:
    return f"{_decimal(whole, fraction)} {one if whole == '1' and not fraction else many}"


def _year(digits: str) -> str:
    return f"oh {_cardinal(digits[1])}" if digits[0] == "0" else _words(int(digits), "year")


def _money(found: re.Match[str]) -> str:
    (one, many, cent, cents), whole, fraction = _CURRENCIES[found[1]].split("/"), found[2], found[3]
    if scale := found[4] or (found[5] and _SHORT_SCALES[found[5][0].lower()]):
        return f"{_decimal(whole, fraction)} {scale} {many}"
    if fraction and len(fraction) > 2:
        return _counted(whole, fraction, one, many)
    small = int((fraction or "").ljust(2, "0"))
    parts = [_counted(whole, None, one, many)] * (whole != "0" or not small)
    return " and ".join(parts + [_counted(str(small), None, cent, cents)] * bool(small))


def _date(found: re.Match[str]) -> str:
    month, day = _MONTHS.split()[int(found["month"]) - 1], _words(int(found["day"]), "ordinal")
    return f"{month} {day} {_year(found['year'])}"


def _time(found: re.Match[str]) -> str:
    half = f" {found[3].lower()} m" if found[3] else ""
    minutes = _year(found[2]) if int(found[2] or 0) else "" if half else "o'clock"
    return f"{_words(int(found[1]))} {minutes}{half}"


def _fraction(found: re.Match[str]) -> str:
    above, below = int(found[1]), int(found[2])
    if above >= below:
        return f"{_words(above)} {_words(below)}"
    part = {2: "half", 4: "quarter"}.get(below) or _words(below, "ordinal")
    return f"{_words(above)} {part}{'s' * (above > 1)}"


def _decade(found: re.Match[str]) -> str:
    return re.sub("y$", "ie", _year(found[1])) + "s"


def _day_of_month(found: re.Match[str]) -> str:
    month = next(name for name in _MONTHS.split() if name.startswith(found[1][:3].lower()))
    return f"{month} {_words(int(found[2]), 'ordinal')}"


_DAY, _MONTH = r"(?P<day>0?[1-9]|[12]\d|3[01])", r"(?P<month>0?[1-9]|1[0-2])"
_YEAR, _HALF = r"(?P<year>[12]\d{3}|\d\d)(?!\d)", rf"[^\S\n]?([aApP])\.?[mM]{_END}"
_NUMBERS = [
    (rf"({either(_CURRENCIES)})[^\S\n]?{_NUMBER}{_SCALE}", _money),
    (rf"{_MONTH}/{_DAY}/{_YEAR}", _date),
    (rf"{_DAY}/{_MONTH}/{_YEAR}", _date),
    (rf"(?=\d{{4}}){_YEAR}-{_MONTH}-{_DAY}(?!\d)", _date),
    (r"([1-9])/([2-9]|10)(?![\d/])", _fraction),
    (rf"([01]?\d|2[0-4]):([0-5]\d)(?!\d)(?:{_HALF})?", _time),
    (rf"(1[0-2]|[1-9])(){_HALF}", _time),
    (rf"(\d{{1,9}})(?i:st|nd|rd|th){_END}", lambda m: _words(int(m[1]), "ordinal")),
    (rf"((?:1\d|20)\d0|[1-9]0)['’]?s{_END}", _decade),
    (
        rf"{_NUMBER}[^\S\n]?({either(_UNITS)}){_END}",
        lambda m: _counted(m[1], m[2], *_UNITS[m[3]].split("/")),
    ),
    (r"(1[1-9]\d\d|20\d\d)(?![.,]?\d)", lambda m: _year(m[1])),
    (r"[-−]", lambda m: "minus"),
    (_NUMBER, lambda m: _decimal(m[1], m[2])),
]
_MONTH_NAMES = [
    form.title() for name in _MONTHS.split() for form in (name, name[:3], name[:3] + ".")
]

RULES = Rules(
    [(re.compile(pattern), reading) for pattern, reading in _NUMBERS],
    # As LibriSpeech spells them, so that one lexicon serves both.
    abbreviations=table(
        """mr.=mister, mr=mister, mrs.=missus, mrs=missus, ms.=ms, dr.=doctor, prof.=professor,
        jr.=junior, sr.=senior, etc.=et cetera, etc=et cetera, e.g.=for example, i.e.=that is,
        vs.=versus, vs=versus, ave.=avenue, mt.=mount, ltd.=limited, inc.=incorporated,
        dept.=department, capt.=captain, lt.=lieutenant, sgt.=sergeant, st.=street, rd.=road"""
    ),
    titles=table(
        "st.=saint, gen.=general, col.=colonel, rev.=reverend, gov.=governor, sen.=senator"
    ),
    symbols=table("&=and, %=percent, §=section, +=plus, @=at"),
    special=[
        (
            re.compile(rf"({either(_MONTH_NAMES)})[^\S\n]+([12]\d|3[01]|[1-9])(?![.,:]?\w)"),
            _day_of_month,
        ),
        (re.compile(r"[Nn]o\.(?=[^\S\n]*\d)"), lambda m: "number"),
    ],
)
