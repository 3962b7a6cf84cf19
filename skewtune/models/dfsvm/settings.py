"""DFSVM's hyper-parameters. Importing this needs neither torch nor scikit-learn."""

from dataclasses import dataclass
from typing import Annotated, Literal

from skewtune.data.preprocessing import Scaling
from skewtune.models.bounds import Bounds, Count, LayerCount, NonNegative, Positive, Share
from skewtune.models.loss_settings import BuiltInLosses, LossParameters, LossSetting
from skewtune.models.network import Activation, Seeding
from skewtune.models.samplers.registry import SAMPLER_NAMES


@dataclass(eq=False, repr=False, kw_only=True)
class DFSVMSettings:
    margin: Positive = 0.2
    q: Count = 8
    layers: LayerCount = 3  # their widths end with 4q, 2q and q. Any earlier one has 4q
    activation: Activation = "gumbel"
    loss: Annotated[LossSetting, BuiltInLosses("triplet")] = "triplet"
    loss_parameters: LossParameters = None
    distance: Literal["squared", "euclidean"] = "squared"
    scaling: Scaling = "bins"
    noise: NonNegative = 0.3  # on the triplets' rows, in scaled units
    batch_size: Count = 32  # triplets per step
    learning_rate: Positive = 0.01
    steps: Count = 200
    sampler: Literal["none", *SAMPLER_NAMES] = "centre-distance"  # type: ignore[valid-type]
    # A class with imbalance ratio IR grows by IR ** balance, and its rows weigh IR ** weight_power.
    balance: Share = 0.5
    weight_power: Annotated[float, Bounds(ge=0, le=2)] = 0.5
    C: Positive = 0.3
    sigma: Positive = 1.5
    recentre: bool = True  # centres the SVM's margins between the class means
    seeding: Seeding = "fold"
