"""Pronouncing the words that a lexicon lacks."""

import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from escuta.lexicon import portuguese
from escuta.lexicon.entries import MAX_PRONUNCIATION, Lexicon, Pronunciation, Syllable
from escuta.lexicon.joint_sequence import JointSequence

Method = Literal["pt-BR rules", "joint-sequence", "letters"]


@dataclass(frozen=True)
class Guesser:
    method: Method
    trained: JointSequence | None = None
    # A G2P that has seen few words still gets a transcript through, but is not given the
    # thousands of words of a language model.
    reliable: bool = True

    def __call__(self, word: str, phones: Collection[str] | None = None) -> Pronunciation:
        """A folded word's phones, keeping to `phones` if given; none if it cannot be said."""
        if word.startswith("<"):
            return ()
        if self.trained is not None:
            guess = self.trained(word)
        elif self.method == "pt-BR rules":
            guess = portuguese.pronounce(word)
        else:
            forms = (
                c if phones is None or c in phones else unicodedata.normalize("NFKD", c)
                for c in word
            )
            guess = tuple(c for c in "".join(forms) if unicodedata.category(c)[0] in "LMN")
        return tuple(p for p in guess if phones is None or p in phones)[:MAX_PRONUNCIATION]

    def guesses(self, words: Iterable[str], phones: Collection[str] | None = None) -> Lexicon:
        lexicon = Lexicon()
        for word in words:
            if guess := self(word, phones):
                lexicon.add(word, guess)
        return lexicon

    def syllables(self, word: str) -> list[Syllable]:
        """None unless the method knows them."""
        return portuguese.syllables(word) if self.method == "pt-BR rules" else []
