"""Julius with HTK's model, from its binary files, which load fastest."""

import re
from itertools import product
from pathlib import Path

from escuta import lm
from timing.data import HTK_MODEL, TRIGRAM, Speech, pronunciations, write_lines
from timing.processes import Figures, run
from timing.systems import System, scored

_RESULT = re.compile(r"input speechfile: (.*)$|^sentence1:(.*)$", re.M)


class Julius(System):
    name, needs = "Julius", ("julius", "mkbingram", "mkbinhmm", "mkbinhmmlist")
    FIXED = "-h hmm.bin -hlist tied.bin -d lm.bin -v words.dic -multipath -iwsp -nostrip"

    def decode(self, speech: Speech, options: str) -> Figures:
        names = {str(utterance.audio): utterance.id for utterance in speech.utterances}
        files = write_lines(self.scratch() / "files", names)
        done = run(
            *(self.program("julius"), "-htkconf", HTK_MODEL / "config", "-input", "rawfile"),
            *("-filelist", files, *f"{self.FIXED} -fallback1pass -quiet {options}".split()),
            cwd=self.models(),
        )
        heard, name = {}, ""
        for audio, words in _RESULT.findall(done.out):
            name = names[audio] if audio else name
            heard[name] = words
        return scored(done.figures, speech, heard)

    def models(self) -> Path:
        folder = self.folder
        if (folder / "words.dic").exists():
            return folder
        # mkbingram needs the n-grams sorted, as Escuta writes them.
        lm.write_arpa(model := lm.read_arpa(TRIGRAM), arpa := self.scratch() / "lm.arpa")
        known = set(model.words)
        entries = [(word, phones) for word, phones in pronunciations() if word in known]
        contexts = sorted({"sil", *(phone for _, phones in entries for phone in phones.split())})
        tied = (HTK_MODEL / "tiedlist").read_text().splitlines()
        write_lines(
            folder / "tied", tied + [f"{a}-sil+{b} sil" for a, b in product(contexts, repeat=2)]
        )
        run(self.program("mkbingram"), "-nlr", arpa, "lm.bin", cwd=folder)
        run(self.program("mkbinhmm"), HTK_MODEL / "hmmdefs", "hmm.bin", cwd=folder)
        run(self.program("mkbinhmmlist"), "hmm.bin", "tied", "tied.bin", cwd=folder)
        # Julius has no optional long pause, so each word may also end in one.
        words = [
            f"{word} [{word}] {phones}{end}" for word, phones in entries for end in ("", " sil")
        ]
        write_lines(folder / "words.dic", ["<s> [] sil", "</s> [] sil", *words])
        return folder
