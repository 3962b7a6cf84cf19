"""SCL's hyper-parameters. Importing this needs neither torch nor scikit-learn."""

from dataclasses import dataclass
from typing import Annotated

from skewtune.data.preprocessing import Scaling
from skewtune.models.bounds import Bounds, Count, LayerCount, NonNegative, Positive, Share
from skewtune.models.loss_settings import BuiltInLosses, LossParameters, LossSetting
from skewtune.models.network import Activation, Seeding


@dataclass(eq=False, repr=False, kw_only=True)
class SCLSettings:
    # Below 0.01 the loss's exponentials would span more than float32 can hold.
    tau: Annotated[float, Bounds(ge=0.01)] = 0.1
    noise: NonNegative = 0.25  # the views' Gaussian noise, in scaled units
    corruption: Annotated[float, Bounds(ge=0, lt=1)] = 0.1  # columns taken from another row
    loss: Annotated[LossSetting, BuiltInLosses("supervised", "self-supervised")] = "supervised"
    loss_parameters: LossParameters = None
    schedule_steps: Count | None = None  # where a custom loss's `progress` is 1; by default the end
    scaling: Scaling = "bins"
    layers: LayerCount = 2  # the encoder's. All but the last have the width `hidden`
    activation: Activation = "relu"
    hidden: Count = 64
    embedding: Count = 32
    batch_size: Annotated[int, Bounds(ge=1, le=8192)] = 48
    learning_rate: Positive = 0.003
    steps: Count = 400  # batches drawn towards balance, unless `epochs` is set
    balance: Share = 1.0  # 0 draws classes at their own frequency, and 1 equally often
    epochs: Count | None = None  # if set, replaces `steps`, as in the paper
    input_scales: bool = False  # learn a scale factor for each input
    averaging: bool = False  # the encoder is a running average of its weights
    head_hidden: Count = 16  # the head is the classifier on the frozen encoder
    head_learning_rate: Positive = 0.02
    head_steps: Count = 40
    head_epochs: Count | None = None
    recentre: bool = False  # puts every fit's scores on one scale; the paper does not
    seeding: Seeding = "fold"
