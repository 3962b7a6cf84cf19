import numpy as np
import pytest

from skewtune.data.encoding import Encoder
from skewtune.models.inference import archive
from skewtune.models.inference.conversion import convert_scorer
from skewtune.models.inference.decision import Calibrator, Decision
from skewtune.models.inference.ensemble import TunedModel, WeightedComponent
from skewtune.models.members import TrainingSet


@pytest.fixture(scope="session")
def make_training_set():
    """A factory of integer-valued training sets: distances tie, and rows lie on thresholds."""

    def make(labels=(0, 1), n_classes=2):
        rng = np.random.default_rng(0)
        y = rng.choice(labels, 150, p=np.arange(len(labels), 0, -1) / sum(range(len(labels) + 1)))
        x = np.round(rng.normal(size=(150, 4)) * 2 + y[:, None] * [1, -1, 0, 2])
        return TrainingSet(x, y, n_classes, seed=0)

    return make


@pytest.fixture
def save_scorers(tmp_path):
    """A function that saves four-column scorers as one model, and returns the file's path."""

    def write(*scorers, n_classes=2):
        encoder = Encoder.fit(np.zeros((1, 4)), np.zeros(4, dtype=bool))
        calibrator = Calibrator(1.0, np.zeros(n_classes))
        x = np.round(np.random.default_rng(0).normal(size=(50, 4)) * 2)
        component = WeightedComponent(
            1.0, None, len(scorers), [convert_scorer(scorer, x) for scorer in scorers]
        )
        model = TunedModel(encoder, [component], Decision(calibrator, np.ones(n_classes)))
        schema = {"classes": [str(label) for label in range(n_classes)]}
        (tmp_path / "model.skewtune").write_bytes(archive.serialize_model(model, schema))
        return tmp_path / "model.skewtune"

    return write
