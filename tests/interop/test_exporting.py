from dataclasses import replace

import numpy as np
import pytest
import toy_speech

import escuta
from escuta import EscutaError
from escuta.interop.triphones import htk_phones, logical_models


def test_a_round_trip_keeps_every_triphone(exported, toy):
    own, back = escuta.Model.load(exported / "own"), escuta.import_htk(exported / "htk", g2p=False)
    assert back.features == replace(own.features, high_hz=own.features.top_hz)

    def described(model):
        acoustic, mixtures = model.acoustic, model.acoustic.mixtures
        return {
            name: np.r_[
                acoustic.transitions[phone, : len(states) + 1, : len(states) + 2].ravel(),
                *(
                    part[slice(*mixtures.first[state : state + 2])].ravel()
                    for state in states
                    for part in (mixtures.weights, mixtures.means, mixtures.variances)
                ),
            ]
            for name, phone, states in logical_models(model, htk_phones(acoustic.phones))
            if name not in ("sil", "spn")  # whose loops backward are changed
        }

    before, after = described(own), described(back)
    assert before.keys() == after.keys() > {"s-o+l", "sil-_39+o"}
    assert all(np.allclose(before[name], after[name], atol=1e-5) for name in before)
    assert escuta.Recognizer(back).evaluate(toy / "test").wer == 0


def test_refusals(exported, tmp_path):
    own = escuta.Model.load(exported / "own")
    with pytest.raises(EscutaError, match="already exists"):
        escuta.export_htk(own, exported / "own")
    with pytest.raises(EscutaError, match="--until triphone"):
        escuta.export_htk(replace(own, projection=np.eye(39, 117, dtype="f")), tmp_path / "new")
    assert not any(tmp_path.iterdir())


def test_feature_files_stand_for_audio(exported, toy, run, tmp_path):
    model = "-m", exported / "own"
    audio = toy / "test/s0/s0_0.wav"
    file = run("export", "features", audio, "-o", tmp_path, *model).out.strip()
    assert run("transcribe", file, *model).out == run("transcribe", audio, *model).out != "\n"


def test_a_stream_scales_energy_as_files_do(toy):
    front = {"energy": "log", "peak_scale": 0.1, "mean_by": "none", "like_htk": True}
    model = escuta.train(toy / "train", lexicon=toy / "lexicon.txt", until="mono", **front)
    stream = escuta.Recognizer(model).stream()
    updates = stream.feed(toy_speech.talk(said := ["sol mesa ela", "nove mel"])[0])
    assert [update.text for update in updates + stream.finish() if update.final] == said
