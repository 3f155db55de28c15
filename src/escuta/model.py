"""The model folder: everything that recognition needs, with nothing pickled.

docs/model-format.md describes it.
"""

import dataclasses
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import numpy as np
import tomli_w

from escuta.acoustic import storage
from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.model import AcousticModel
from escuta.acoustic.network import Network, blend
from escuta.acoustic.scorer import score_states
from escuta.arrays import page_out, read_arrays, write_arrays
from escuta.corpus.layouts import Corpus, Purpose, Source, read_corpus
from escuta.errors import EscutaError
from escuta.files import PathLike, read_text, write_text
from escuta.folders import latest, replacing_folder
from escuta.lexicon import Guesser, JointSequence, Lexicon, read_lexicon
from escuta.lexicon.guessing import Method
from escuta.lm.binary import read_binary, write_binary
from escuta.lm.ngram import NgramModel
from escuta.options import DecoderOptions, FeatureOptions
from escuta.settings import read_toml
from escuta.text import NO_LANGUAGE, base_language, language_tag
from escuta.text.timit import TIMIT_PHONES

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent / "models" / "en"
GUESSED = "guessed.txt"
BLOCK_FRAMES = 128  # scored at a time, so that the search finds them in the cache

_MANIFEST = "escuta-model.json"
_OWN_FILES = {
    _MANIFEST,
    GUESSED,
    "decoder.toml",
    "lexicon.txt",
    "acoustic.bin",
    "lm.bin",
    "g2p.bin",
}
_ACOUSTIC = "an acoustic model"


@dataclass(frozen=True)
class Model:
    features: FeatureOptions
    acoustic: AcousticModel
    lexicon: Lexicon
    lm: NgramModel
    language: str = NO_LANGUAGE
    guesser: Guesser | None = None  # for words that the lexicon lacks
    guessed: Lexicon = field(default_factory=Lexicon)  # in training; `save` lists them for review
    decoder: DecoderOptions = field(default_factory=DecoderOptions)
    presets: dict[str, dict[str, Any]] = field(default_factory=dict)  # changes to `decoder`
    projection: np.ndarray | None = None  # of spliced cepstra; without it, deltas are appended
    # After speaker-adaptive training: mixtures for the search that finds a speaker's transform,
    # and the directions in which it is sought.
    unadapted: Mixtures | None = None
    basis: np.ndarray | None = None
    network: Network | None = None  # for adapted features
    pause_odds: dict[str, float] = field(default_factory=dict)  # after a word; the average is 1
    hears_noise: bool = False  # whether training had enough marks such as [laughs] to learn from
    training: dict[str, Any] = field(default_factory=dict)  # how it was made

    @classmethod
    def load(cls, path: PathLike | None = None) -> Model:
        """Open a model folder; with no path, the bundled English model."""
        folder = BUNDLED if path is None else latest(Path(path))
        if not (folder / _MANIFEST).is_file():
            raise EscutaError(f"{folder}: not a model folder; `escuta train` makes one")
        try:
            return _read(folder)
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise EscutaError(f"{folder}: the model is damaged: {error}") from None

    def save(self, path: PathLike, *, compact: bool = False) -> None:
        """Write the folder whole or not at all. A model already there is replaced.

        With `compact`, numbers are stored in half precision, which about halves the size.
        """
        folder = check_destination(path)
        with replacing_folder(folder) as new:
            _write(self, new, compact)
            if folder.exists():
                _copy_foreign_files(folder, new)

    def mixtures(self, adapted: bool) -> Mixtures:
        """Those for features with a speaker's transform, or without."""
        return (None if adapted else self.unadapted) or self.acoustic.mixtures

    def scores(
        self,
        features: np.ndarray,
        adapted: bool,
        options: DecoderOptions,
        frames: slice = slice(None),
    ) -> Iterator[np.ndarray]:
        """The (frames, states) table in blocks. The network also reads around `frames`."""
        network = self.network if adapted and options.network_share else None
        rows = np.arange(len(features))[frames]
        for start in range(0, len(rows), BLOCK_FRAMES):
            block = rows[start : start + BLOCK_FRAMES]
            if network and options.network_share == 1:
                yield network.scores(features, block)
                continue
            table = score_states(self.mixtures(adapted), features[block], options.top_gaussians)
            if network:
                blend(table, network.scores(features, block), options.network_share)
            yield table

    def read_corpus(self, source: Source, purpose: Purpose = "evaluate", **how: Any) -> Corpus:
        """With transcripts in the units that this model recognises."""
        return read_corpus(source, purpose, phones=self.language == TIMIT_PHONES, **how)

    def require_language(self, language: str | None) -> None:
        if language and base_language(language_tag(language)) != base_language(self.language):
            own = "names no language" if self.language == NO_LANGUAGE else f"is for {self.language}"
            raise EscutaError(
                f"--language {language}: the model {own}; choose another with --model, or make "
                f"one with `escuta train --language {language}`"
            )


def as_model(model: Model | PathLike | None) -> Model:
    return model if isinstance(model, Model) else Model.load(model)


def check_destination(path: PathLike) -> Path:
    folder = Path(path).resolve()
    free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not free and not (folder / _MANIFEST).is_file():
        raise EscutaError(f"{path}: already exists and is not a model; choose another name")
    return folder


def store_settings(path: PathLike, decoder: DecoderOptions, presets: dict[str, dict]) -> None:
    """Replace the decoder's settings in a model folder."""
    values = dataclasses.asdict(decoder)
    changes = {name: dict(sorted(own.items() - values.items())) for name, own in presets.items()}
    write_text(Path(path) / "decoder.toml", tomli_w.dumps(values | changes))


def _copy_foreign_files(folder: Path, to: Path) -> None:
    for entry in folder.iterdir():
        if entry.name not in _OWN_FILES:
            if entry.is_dir() and not entry.is_symlink():
                shutil.copytree(entry, to / entry.name, symlinks=True)
            else:
                shutil.copy2(entry, to / entry.name, follow_symlinks=False)


def _write(model: Model, folder: Path, compact: bool) -> None:
    arrays = storage.acoustic_arrays(model.acoustic)
    arrays |= storage.mixture_arrays(model.unadapted, "unadapted ") if model.unadapted else {}
    arrays |= storage.network_arrays(model.network) if model.network else {}
    arrays |= {
        n: getattr(model, n) for n in ("projection", "basis") if getattr(model, n) is not None
    }
    if compact:
        large = [n for n in arrays if n.endswith(("means", "variances", "basis", "matrix"))]
        arrays |= {name: arrays[name].astype(np.float16) for name in large}
    notes = {"phones": model.acoustic.phones, "pause_odds": model.pause_odds}
    write_arrays(folder / "acoustic.bin", _ACOUSTIC, notes, arrays)
    write_binary(model.lm, folder / "lm.bin", compact=compact)
    if (guesser := model.guesser) and guesser.trained:
        guesser.trained.save(folder / "g2p.bin", compact=compact)
    write_text(folder / "lexicon.txt", model.lexicon.to_text())
    if model.guessed:
        write_text(folder / GUESSED, model.guessed.to_text())
    store_settings(folder, model.decoder, model.presets)
    manifest = {
        "format": FORMAT_VERSION,
        "language": model.language,
        "features": dataclasses.asdict(model.features),
        "g2p": guesser and {"method": guesser.method, "reliable": guesser.reliable},
        "hears_noise": model.hears_noise,
        "lexicon_bytes": (folder / "lexicon.txt").stat().st_size,
        "training": model.training,
    }
    write_text(folder / _MANIFEST, json.dumps(manifest, indent=2, ensure_ascii=False) + "\n")


def _read(folder: Path) -> Model:
    manifest = json.loads(read_text(folder / _MANIFEST))
    if manifest["format"] != FORMAT_VERSION:
        raise EscutaError(
            f"{folder}: its format is {manifest['format']}, and this release reads "
            f"{FORMAT_VERSION}; upgrade Escuta"
        )
    _check_lexicon(folder / "lexicon.txt", manifest.get("lexicon_bytes", 0))
    notes, arrays = read_arrays(folder / "acoustic.bin", _ACOUSTIC)
    acoustic = storage.read_acoustic(tuple(map(str, notes["phones"])), arrays)
    settings = read_toml(folder / "decoder.toml")
    presets: dict[str, dict] = {
        name: dict(settings.pop(name)) for name in ("fast", "accurate") if name in settings
    }
    matrices = {
        n: np.asarray(arrays[n], np.float32) for n in ("projection", "basis") if n in arrays
    }
    model = Model(
        FeatureOptions().updated(manifest["features"], folder / _MANIFEST),
        acoustic,
        read_lexicon(folder / "lexicon.txt", phones=acoustic.phones),
        read_binary(folder / "lm.bin"),
        language=language_tag(manifest["language"]),
        guesser=_read_guesser(folder, **manifest["g2p"]) if manifest["g2p"] else None,
        decoder=DecoderOptions().updated(settings, folder / "decoder.toml"),
        presets=presets,
        projection=matrices.get("projection"),
        unadapted=storage.read_mixtures(arrays, "unadapted ")
        if "unadapted first" in arrays
        else None,
        basis=matrices.get("basis"),
        network=storage.read_network(arrays, acoustic.mixtures),
        pause_odds={word: float(odds) for word, odds in notes["pause_odds"].items()},
        hears_noise=bool(manifest["hears_noise"]),
        training=dict(manifest["training"]),
    )
    _check_sizes(model)
    for adapted in (True, False):  # scoring reads these, and not the stored means and variances
        _ = model.mixtures(adapted).densities
    page_out(arrays)
    return model


def _check_lexicon(path: Path, written: int) -> None:
    """It may be edited, so it has no checksum."""
    if path.stat().st_size < written and not path.read_bytes().endswith(b"\n"):
        raise EscutaError(f"{path}: the file is truncated; if you edited it, end its last line")


def _read_guesser(folder: Path, method: Method, reliable: bool) -> Guesser:
    storage.require(method in get_args(Method), "the G2P's settings")
    trained = JointSequence.load(folder / "g2p.bin") if method == "joint-sequence" else None
    return Guesser(method, trained, bool(reliable))


def _check_sizes(model: Model) -> None:
    static, (adapted, unadapted) = model.features.cepstra + 1, map(model.mixtures, (True, False))
    size, spliced = (3 * static, static) if model.projection is None else model.projection.shape
    storage.require(spliced % (2 * static) == static, "the projection's columns")
    storage.require(size == adapted.means.shape[1] == unadapted.means.shape[1], "the dimensions")
    storage.require(adapted.states == unadapted.states, "the unadapted states")
    storage.require(
        model.basis is None or model.basis.shape[1:] == (size * (size + 1),), "the basis's rows"
    )
    storage.require(
        all(0 < odds < np.inf for odds in model.pause_odds.values()), "the pauses' odds"
    )
