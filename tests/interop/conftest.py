import pytest

import escuta
from escuta.training import recipe


@pytest.fixture(scope="session")
def exported(toy, tmp_path_factory):
    """A folder with a triphone model of the synthetic speech in own/, and its export in htk/."""
    root = tmp_path_factory.mktemp("exported")
    front = {"mean_by": "utterance", "mean_of": "all", "like_htk": True}
    with pytest.MonkeyPatch.context() as patch:  # so little speech would stop at monophones
        patch.setattr(recipe, "last_stage", lambda *_: "triphone")
        model = escuta.train(toy / "train", lexicon=toy / "lexicon.txt", states=60, **front)
    model.save(root / "own")
    escuta.export_htk(model, root / "htk")
    return root
