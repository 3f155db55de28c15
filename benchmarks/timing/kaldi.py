"""Kaldi, through the scripts and with the sizes of its mini_librispeech recipe.

Everything runs as one job, so that no model or graph is loaded twice.
"""

import gzip
import os
import shutil
import tempfile
from functools import cached_property
from pathlib import Path

from timing.data import LEXICON, TRIGRAM, Speech, pronunciations, write_lines
from timing.processes import Figures, run
from timing.systems import System, scored

# Each stage aligns with the model of the one before, then trains.
_STAGES = {
    "mono": "steps/train_mono.sh --boost-silence 1.25 --nj 1 data/short data/lang exp/mono",
    "triphone": "steps/align_si.sh --boost-silence 1.25 --nj 1 data/train data/lang exp/mono ali"
    " && steps/train_deltas.sh --boost-silence 1.25 2000 10000 data/train data/lang ali"
    " exp/triphone",
    "lda": "steps/align_si.sh --nj 1 data/train data/lang exp/triphone ali"
    " && steps/train_lda_mllt.sh --splice-opts '--left-context=3 --right-context=3' 2500 15000"
    " data/train data/lang ali exp/lda",
    "sat": "steps/align_si.sh --nj 1 --use-graphs true data/train data/lang exp/lda ali"
    " && steps/train_sat.sh 2500 15000 data/train data/lang ali exp/sat",
}
_MONOPHONE_UTTERANCES = 500
_LM_WEIGHT = {"lda": 14, "sat": 15}  # the best on libri/dev


class Kaldi(System):
    name, needs = "Kaldi", ("gmm-decode-faster", "fstcompile")

    def __init__(
        self, folder: Path, scratch: Path, programs: str, scripts: Path | None, train: Speech
    ) -> None:
        super().__init__(folder, scratch, programs)
        self._scripts, self._train = scripts and scripts / "egs/wsj/s5", train
        self._spent: dict[str, Figures] = {}  # in this run, up to the end of each stage

    @property
    def missing(self) -> str:
        found = self._scripts and (self._scripts / "steps").is_dir()
        return super().missing or ("" if found else "a checkout for --kaldi-scripts")

    def train(self, until: str) -> Figures:
        """From audio and the lexicon on. Stages that this run has trained are not repeated."""
        if until not in self._spent:
            earlier = list(_STAGES)[: list(_STAGES).index(until)]
            spent = self.train(earlier[-1]) if earlier else self._prepare()
            self._spent[until] = spent + self._shell(_STAGES[until])
        return self._spent[until]

    def align(self, speech: Speech) -> Figures:
        model, data = self._model("triphone"), self.scratch()
        return self._features(speech, data) + self._shell(
            f"steps/align_si.sh --nj 1 {data} data/lang {model} {data}/ali"
        )

    def new_language_model(self, clip: Speech) -> Figures:
        self._model("lda")
        for made in ("data/lang_test", "graphs/lda"):
            shutil.rmtree(self.folder / made, ignore_errors=True)
        return self._compile("lda") + self.decode(clip, 10, 2000)

    def decode(self, speech: Speech, beam: float, active: int) -> Figures:
        """One pass with the LDA+MLLT model, and no lattice."""
        model, data = self._model("lda"), self.scratch()
        self._compile("lda")
        spent = self._features(speech, data) + self._shell(
            f"apply-cmvn --utt2spk=ark:{data}/utt2spk scp:{data}/cmvn.scp scp:{data}/feats.scp"
            f" ark:- | splice-feats $(cat {model}/splice_opts) ark:- ark:-"
            f" | transform-feats {model}/final.mat ark:- ark:-"
            f" | gmm-decode-faster --beam={beam} --max-active={active}"
            f" --acoustic-scale={1 / _LM_WEIGHT['lda']} {model}/final.mdl graphs/lda/HCLG.fst"
            f" ark:- ark,t:{data}/heard"
        )
        return self._scored(spent, speech, data / "heard")

    def decode_adapted(self, speech: Speech, options: str = "") -> Figures:
        model, data, weight = self._model("sat"), self.scratch(), _LM_WEIGHT["sat"]
        self._compile("sat")
        # The script finds the model in the folder above its output.
        with tempfile.TemporaryDirectory(dir=self.folder / model) as out:
            spent = self._features(speech, data) + self._shell(
                f"steps/decode_fmllr.sh --nj 1 --skip-scoring true {options}"
                f" graphs/sat {data} {out} && rm -r {out}.si"
                f" && lattice-best-path --acoustic-scale={1 / weight}"
                f" 'ark:gunzip -c {out}/lat.1.gz|' ark,t:{data}/heard"
            )
        return self._scored(spent, speech, data / "heard")

    def _model(self, stage: str) -> str:
        if not (self.folder / "exp" / stage / "final.mdl").exists():
            self.train(stage)
        return f"exp/{stage}"

    def _prepare(self) -> Figures:
        entries = sorted({f"{word} {phones}" for word, phones in pronunciations()})
        phones = sorted({phone for entry in entries for phone in entry.split()[1:]})
        for name, lines in {
            "lexicon": ["<unk> SPN", *entries],
            "nonsilence_phones": phones,
            "silence_phones": ["SIL", "SPN"],
            "optional_silence": ["SIL"],
            "extra_questions": ["SIL SPN", " ".join(phones)],
        }.items():
            write_lines(self.folder / f"data/dict/{name}.txt", lines)
        shortest = min(_MONOPHONE_UTTERANCES, len(self._train.utterances))
        return self._features(self._train, self.folder / "data/train") + self._shell(
            "utils/prepare_lang.sh data/dict '<unk>' data/lang_tmp data/lang"
            f" && utils/subset_data_dir.sh --shortest data/train {shortest} data/short"
        )

    def _features(self, speech: Speech, data: Path) -> Figures:
        # Dither, which the recipe leaves on, would only slow the front end.
        return self._shell(
            f"utils/utt2spk_to_spk2utt.pl {speech.write(data)}/utt2spk > {data}/spk2utt"
            f" && cd {data} && compute-mfcc-feats --use-energy=false --dither=0 scp:wav.scp"
            " ark,scp:$PWD/feats.ark,feats.scp && compute-cmvn-stats --spk2utt=ark:spk2utt"
            " scp:feats.scp ark,scp:$PWD/cmvn.ark,cmvn.scp"
        )

    def _compile(self, stage: str) -> Figures:
        """Make whatever the stage's decoding graph still lacks."""
        spent = Figures()
        if not (self.folder / "data/lang_test/G.fst").exists():
            packed = self.scratch() / "lm.gz"
            packed.write_bytes(gzip.compress(TRIGRAM.read_bytes(), 0))
            spent += self._shell(f"utils/format_lm.sh data/lang {packed} {LEXICON} data/lang_test")
        if not (self.folder / f"graphs/{stage}/num_pdfs").exists():
            spent += self._shell(
                f"utils/mkgraph.sh --remove-oov data/lang_test exp/{stage} graphs/{stage}"
            )
        return spent

    def _scored(self, spent: Figures, speech: Speech, heard: Path) -> Figures:
        listed = (self.folder / "data/lang/words.txt").read_text().splitlines()
        words = {number: word for word, number in map(str.split, listed)}
        lines = map(str.split, heard.read_text().splitlines())
        return scored(spent, speech, {name: " ".join(words[n] for n in ns) for name, *ns in lines})

    def _shell(self, script: str) -> Figures:
        path = os.pathsep.join([self.programs, str(self._recipe / "utils"), os.environ["PATH"]])
        env = {"PATH": path, "LC_ALL": "C"}
        return run("bash", "-o", "pipefail", "-c", script, cwd=self._recipe, env=env).figures

    @cached_property
    def _recipe(self) -> Path:
        """The folder, with the scripts in it. Their diagnostics are no part of the work."""
        assert self._scripts
        if not (self.folder / "path.sh").exists():
            for name in ("steps", "utils"):
                shutil.copytree(self._scripts / name, self.folder / name, dirs_exist_ok=True)
            for script in (self.folder / "steps/diagnostic").glob("analyze_*.sh"):
                script.write_text("#!/bin/sh\n")
            (self.folder / "path.sh").touch()
        return self.folder
