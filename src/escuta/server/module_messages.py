"""The messages of Julius's module protocol: bits of XML, each ended by a line with a dot."""

import time
from collections.abc import Awaitable, Callable
from xml.sax.saxutils import escape

from escuta.hearing import Listener
from escuta.lexicon import SILENCE
from escuta.live import Update
from escuta.text import SENTENCE_END, SENTENCE_START, fold

Line = Callable[[], Awaitable[str]]
"""Reads a client's next line."""


def element(tag: str, /, **attributes: object) -> str:
    return f"<{_opening(tag, attributes)}/>\n.\n"


def started() -> str:
    return element("STARTPROC") + _input("LISTEN")


def begun() -> str:
    return _input("STARTREC") + element("STARTRECOG")


def terminated() -> str:
    return _ended() + element("REJECTED", REASON="input terminated by request")


def result(update: Update, listener: Listener, grammar: int | None) -> str:
    seconds, features = update.transcript.duration, listener.model.features
    length = element(
        "INPUTPARAM", FRAMES=round(1000 * seconds / features.shift_ms), MSEC=round(1000 * seconds)
    )
    if update.words:
        outcome = _recognised(update, listener, grammar)
    elif update.rejected:
        outcome = element("RECOGFAIL")
    else:
        outcome = element("REJECTED", REASON="result has pause words only")
    return _ended() + length + outcome + _input("LISTEN")


def process(command: str, name: str, grammar: bool, live: bool) -> str:
    kind, variety = ("DFA", "GRAMMAR") if grammar else ("PROB", "NGRAM")
    state = "ACTIVE" if live else "INACTIVE"
    status = element("SR", ID=0, NAME=name, LMTYPE=kind, LMVAR=variety, LIVE=state)
    if command == "SHIFTPROCESS":
        return status
    about = "STATUS" if command == "LISTPROCESS" else "CURRENT"
    return f'<RECOGPROCESS INFO="{about}">\n{status}</RECOGPROCESS>\n.\n'


def _recognised(update: Update, listener: Listener, grammar: int | None) -> str:
    lexicon = (listener.grammar or listener.model).lexicon
    categories = listener.grammar.categories if listener.grammar else {}
    lines = ["<RECOGOUT>"]
    for rank, (text, score) in enumerate(update.transcript.sentences, 1):
        words: list[dict[str, object]] = [
            {
                "WORD": w,
                "CLASSID": categories.get(fold(w), w),
                "PHONE": " ".join(lexicon[fold(w)][0]),
            }
            for w in ([word.text for word in update.words] if rank == 1 else text.split())
            if fold(w) in lexicon
        ]
        for own, word in zip(words, update.words if rank == 1 else (), strict=False):
            own["CM"] = f"{word.confidence:.3f}"
        pause: dict[str, object] = {"WORD": "", "CLASSID": "", "PHONE": SILENCE, "CM": "1.000"}
        first, last = pause | {"CLASSID": SENTENCE_START}, pause | {"CLASSID": SENTENCE_END}
        head = {"RANK": rank, "SCORE": f"{score:f}", "GRAM": grammar}
        lines.append(f"  <{_opening('SHYPO', head)}>")
        lines += [f"    <{_opening('WHYPO', own)}/>" for own in (first, *words, last)]
        lines.append("  </SHYPO>")
    return "\n".join([*lines, "</RECOGOUT>", ".", ""])


def _ended() -> str:
    return _input("ENDREC") + element("ENDRECOG")


def _input(status: str) -> str:
    return element("INPUT", STATUS=status, TIME=int(time.time()))


def _opening(tag: str, attributes: dict) -> str:
    quotes = {'"': "&quot;", "'": "&apos;", "\n": " "}
    given = ((name, str(value)) for name, value in attributes.items() if value is not None)
    return tag + "".join(f' {name}="{escape(value, quotes)}"' for name, value in given)
