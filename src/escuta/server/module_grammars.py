"""The grammars that clients of Julius's module protocol send, switch and delete."""

import asyncio
from dataclasses import dataclass, replace
from xml.sax.saxutils import escape

from escuta.errors import EscutaError, log
from escuta.grammar import MAX_BYTES, union
from escuta.grammar.acceptor import Acceptor
from escuta.grammar.binding import Bound, bind
from escuta.grammar.julius import parse_compiled
from escuta.live import Update
from escuta.recognizer import Recognizer
from escuta.server.module_messages import Line, element
from escuta.text import fold

GRAMMAR_COMMANDS = (
    *("GRAMINFO", "SYNCGRAM", "CHANGEGRAM", "ADDGRAM", "ADDWORD"),
    *("DELGRAM", "ACTIVATEGRAM", "DEACTIVATEGRAM"),
)
MAX_GRAMMARS = 100


@dataclass(frozen=True, eq=False)
class _Held:
    name: str
    bound: Bound
    lines: tuple[list[str], list[str]] | None = None  # of its .dfa and .dict, if it came as those
    active: bool = True


class Grammars:
    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer, self.listener = recognizer.with_options(), recognizer.listener
        first = self.listener.grammar
        self._held = {0: _Held("grammar", first)} if first else {}
        self._next, self._lock = len(self._held), asyncio.Lock()
        self.empty = False  # whether clients have left no grammar active

    def matching(self, update: Update) -> int | None:
        words = [fold(word.text) for word in update.words]
        for number, held in self._held.items():
            if held.active and isinstance(lm := held.bound.lm, Acceptor) and lm.accepts(words):
                return number
        return None

    async def obey(self, command: str, name: str, line: Line) -> str:
        if command == "GRAMINFO":
            return self._information()
        if command == "SYNCGRAM":
            return element("GRAMMAR", STATUS="READY")
        sends = command in ("CHANGEGRAM", "ADDGRAM")
        first = await _until("DFAEND", line) if sends else (await line()).split()
        words = await _until("DICEND", line) if sends or command == "ADDWORD" else []
        try:
            async with self._lock:
                if sends:
                    return await asyncio.to_thread(self._add, command, name, first, words)
                return await asyncio.to_thread(self._change, command, first, words)
        except EscutaError as error:
            log.warning(f"{command}: {error}")
            return element("GRAMMAR", STATUS="ERROR", REASON="WRONG DATA", DETAIL=error)

    def _add(self, command: str, name: str, arcs: list[str], words: list[str]) -> str:
        held = dict(self._held) if command == "ADDGRAM" else {}
        if len(held) >= MAX_GRAMMARS:
            raise EscutaError(f"there may be {MAX_GRAMMARS} grammars")
        self._use(held | {self._next: self._parsed(name or "(no name)", arcs, words)})
        self._next += 1
        return element("GRAMMAR", STATUS="RECEIVED") + self._information()

    def _change(self, command: str, names: list[str], words: list[str]) -> str:
        held, reply = dict(self._held), ""
        for name in names:
            number = next((n for n, own in held.items() if name in (str(n), own.name)), None)
            if number is None:
                reply += element("GRAMMAR", STATUS="ERROR", REASON=f"Gram #{name} not found")
            elif command == "DELGRAM":
                del held[number]
            elif command != "ADDWORD":
                held[number] = replace(held[number], active=command == "ACTIVATEGRAM")
            elif lines := held[number].lines:
                grown = self._parsed(held[number].name, lines[0], lines[1] + words)
                held[number] = replace(grown, active=held[number].active)
                reply += element("RECOGPROCESS", INFO="ADDEDWORD", GRAMMARID=number, NUM=len(words))
            else:
                raise EscutaError("words can be added only to a grammar that a client has sent")
        if held != self._held:
            self._use(held)
        return reply

    def _parsed(self, name: str, arcs: list[str], words: list[str]) -> _Held:
        grammar = parse_compiled(enumerate(arcs, 1), enumerate(words, 1), "the .dfa", "the .dict")
        return _Held(name, bind(grammar, self._recognizer.model), (arcs, words))

    def _use(self, held: dict[int, _Held]) -> None:
        if active := [own.bound.source for own in held.values() if own.active]:
            self._recognizer.set_grammar(union(active))
        self._held, self.listener, self.empty = held, self._recognizer.listener, not active

    def _information(self) -> str:
        if self.listener.grammar is None:
            return element("GRAMMAR", STATUS="ERROR", REASON="NOT A GRAMMAR-BASED LM")
        lines = [
            f"  #{number:2}: [{'active' if own.active else 'inactive':11}] "
            f"{len(own.bound.lexicon):4} words, {len(set(own.bound.categories.values())):3} "
            f'categories, {len(own.bound.lm.automaton().shorter):4} nodes "{escape(own.name)}"\n'
            for number, own in self._held.items()
        ]
        return f"<GRAMINFO>\n{''.join(lines)}</GRAMINFO>\n.\n"


async def _until(end: str, line: Line) -> list[str]:
    lines, size = [], 0
    while (text := await line()) != end:
        if (size := size + len(text) + 1) > MAX_BYTES:
            raise ConnectionError("the grammar is too long")
        lines += [text] * bool(text)
    return lines
