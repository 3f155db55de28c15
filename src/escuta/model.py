"""The model folder: everything that recognition needs, with nothing pickled."""

import dataclasses
import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from escuta.acoustic.mixtures import Mixtures
from escuta.acoustic.model import AcousticModel
from escuta.acoustic.tree import Tree
from escuta.errors import EscutaError
from escuta.files import PathLike, read_text, sibling, write_text
from escuta.lexicon import Lexicon, read_lexicon
from escuta.lm.ngram import NgramModel
from escuta.options import DecoderOptions, FeatureOptions
from escuta.settings import read_toml

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent / "models" / "en"

_MANIFEST = "escuta-model.json"
_OWN_FILES = {
    _MANIFEST,
    "decoder.toml",
    "lexicon.txt",
    "pauses.json",
    "acoustic",
    "unadapted",
    "lm",
}
_LM_ARRAYS = ("word", "log_prob", "first", "backoff")


@dataclass(frozen=True)
class Model:
    features: FeatureOptions
    acoustic: AcousticModel
    lexicon: Lexicon
    lm: NgramModel
    decoder: DecoderOptions = field(default_factory=DecoderOptions)
    training: dict[str, Any] = field(default_factory=dict)  # how it was made
    projection: np.ndarray | None = None  # of spliced cepstra; without it, deltas are appended
    # After speaker-adaptive training: mixtures for the search that finds a speaker's transform,
    # and the directions in which it is sought.
    unadapted: Mixtures | None = None
    basis: np.ndarray | None = None
    pause_odds: dict[str, float] = field(default_factory=dict)  # after a word; the average is 1
    presets: dict[str, dict[str, Any]] = field(default_factory=dict)  # changes to `decoder`

    @classmethod
    def load(cls, path: PathLike | None = None) -> "Model":
        """Open a model folder; with no path, the bundled English model."""
        folder = BUNDLED if path is None else Path(path)
        if not (folder / _MANIFEST).is_file():
            raise EscutaError(f"{folder}: not a model folder; `escuta train` makes one")
        try:
            return _read(folder)
        except (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise EscutaError(f"{folder}: the model is damaged: {error}") from None

    def save(self, path: PathLike) -> None:
        """Write the folder whole or not at all. A model already there is replaced."""
        folder = check_destination(path)
        new, old = sibling(folder), sibling(folder)
        try:
            new.mkdir(parents=True)
            _write(self, new)
            if folder.exists():
                _copy_foreign_files(folder, new)
                folder.rename(old)
            new.rename(folder)
        except OSError as error:
            raise EscutaError(f"{path}: cannot write: {error.strerror or error}") from None
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)
            shutil.rmtree(new, ignore_errors=True)
            shutil.rmtree(old, ignore_errors=True)


def check_destination(path: PathLike) -> Path:
    folder = Path(path).resolve()
    free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not free and not (folder / _MANIFEST).is_file():
        raise EscutaError(f"{path}: already exists and is not a model; choose another name")
    return folder


def store_settings(path: PathLike, decoder: DecoderOptions, presets: dict[str, dict]) -> None:
    """Replace the decoder's settings in a model folder."""
    write_text(Path(path) / "decoder.toml", _settings_text(decoder, presets))


def _settings_text(decoder: DecoderOptions, presets: dict[str, dict]) -> str:
    values = dataclasses.asdict(decoder)
    changes = {name: dict(sorted(own.items() - values.items())) for name, own in presets.items()}
    return tomli_w.dumps(values | changes)


def _copy_foreign_files(folder: Path, to: Path) -> None:
    for entry in folder.iterdir():
        if entry.name not in _OWN_FILES:
            copy = shutil.copytree if entry.is_dir() else shutil.copy2
            copy(entry, to / entry.name)


def _write(model: Model, folder: Path) -> None:
    acoustic, lm = model.acoustic, model.lm
    manifest = {
        "format": FORMAT_VERSION,
        "features": dataclasses.asdict(model.features),
        "phones": acoustic.phones,
        "ngrams": lm.counts,
        "training": model.training,
    }
    arrays = {
        "acoustic/lengths": acoustic.lengths,
        "acoustic/transitions": acoustic.transitions,
        **{f"acoustic/{name}": array for name, array in acoustic.tree._asdict().items()},
        **{f"acoustic/{name}": getattr(acoustic.mixtures, name) for name in _fields(Mixtures)},
        **{f"unadapted/{name}": getattr(model.unadapted, name, None) for name in _fields(Mixtures)},
        "acoustic/projection": model.projection,
        "acoustic/basis": model.basis,
        **{f"lm/{name}": getattr(lm, name) for name in _LM_ARRAYS},
    }
    arrays = {name: array for name, array in arrays.items() if array is not None}
    manifest["arrays"] = list(arrays)
    for name, array in arrays.items():
        (folder / name).parent.mkdir(exist_ok=True)
        np.save(folder / f"{name}.npy", array, allow_pickle=False)
    texts = {
        "lm/words.txt": "\n".join(lm.words) + "\n",
        "lexicon.txt": model.lexicon.to_text(),
        "pauses.json": json.dumps(model.pause_odds, ensure_ascii=False),
        "decoder.toml": _settings_text(model.decoder, model.presets),
        _MANIFEST: json.dumps(manifest, indent=2, ensure_ascii=False) + "\n",
    }
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())


def _read(folder: Path) -> Model:
    manifest = json.loads(read_text(folder / _MANIFEST))
    if manifest["format"] != FORMAT_VERSION:
        raise EscutaError(
            f"{folder}: its format is {manifest['format']}, and this release reads "
            f"{FORMAT_VERSION}; upgrade Escuta"
        )

    def array(name: str) -> np.ndarray:
        # Copy-on-write, since kernels would be compiled a second time for read-only arrays.
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c", allow_pickle=False))

    def optional(name: str) -> np.ndarray | None:
        return array(name) if name in manifest["arrays"] else None

    def mixtures(part: str) -> Mixtures:
        return Mixtures(*(array(f"{part}/{name}") for name in _fields(Mixtures)))

    acoustic = AcousticModel(
        tuple(manifest["phones"]),
        array("acoustic/lengths"),
        array("acoustic/transitions"),
        Tree(*(array(f"acoustic/{name}") for name in Tree._fields)),
        mixtures("acoustic"),
    )
    lm = NgramModel(
        read_text(folder / "lm/words.txt").split("\n")[:-1],
        tuple(manifest["ngrams"]),
        *(array(f"lm/{name}") for name in _LM_ARRAYS),  # type: ignore[arg-type]
    )
    settings = read_toml(folder / "decoder.toml")
    presets = {name: dict(settings.pop(name)) for name in ("fast", "accurate") if name in settings}
    return Model(
        FeatureOptions().updated(manifest["features"], folder / _MANIFEST),
        acoustic,
        read_lexicon(folder / "lexicon.txt", phones=acoustic.phones),
        lm,
        DecoderOptions().updated(settings, folder / "decoder.toml"),
        manifest["training"],
        optional("acoustic/projection"),
        mixtures("unadapted") if "unadapted/first" in manifest["arrays"] else None,
        optional("acoustic/basis"),
        {word: float(odds) for word, odds in json.loads(read_text(folder / "pauses.json")).items()},
        presets,
    )


def _fields(kind: type) -> list[str]:
    return [member.name for member in dataclasses.fields(kind)]
