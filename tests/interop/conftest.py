import pytest

import escuta


@pytest.fixture(scope="session")
def exported(toy, tmp_path_factory):
    """A folder with a triphone model of the synthetic speech in own/, and its export in htk/."""
    root = tmp_path_factory.mktemp("exported")
    front = {"mean_by": "utterance", "mean_of": "all", "like_htk": True}
    model = escuta.train(toy / "train", lexicon=toy / "lexicon.txt", until="triphone", **front)
    model.save(root / "own")
    escuta.export_htk(model, root / "htk")
    return root
