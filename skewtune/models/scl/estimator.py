"""SCL as a scikit-learn estimator."""

from dataclasses import dataclass

from skewtune.models.embedding_classifier import EmbeddingClassifier
from skewtune.models.members import Member, TrainingSet
from skewtune.models.scl.model import SCLModel
from skewtune.models.scl.settings import SCLSettings
from skewtune.models.scl.training import SCLTraining
from skewtune.models.settings import extract_settings


@dataclass(eq=False, repr=False, kw_only=True)
class SCLClassifier(EmbeddingClassifier, SCLSettings):
    """Supervised contrastive learning for imbalanced tables.

    An encoder learns to draw noisy copies of one class's rows together, and to push other
    classes away. A small softmax classifier, the head, is then trained on its embedding. The input
    must be numeric without missing values, and need not be scaled.

    Parameters
    ----------
    tau : float, default=0.1
        The loss's temperature, at least 0.01. A lower one weights the nearest rows more.
    noise : float, default=0.25
        The standard deviation of the noise added to each copy of a row, in scaled units. Use more
        for small, noisy tables.
    corruption : float, default=0.1
        The share of a copy's columns that are taken from another row.
    loss : {"supervised", "self-supervised"}, callable or "module:function", default="supervised"
        With "self-supervised", only the two copies of one row are drawn together. A function is
        called as `loss(embeddings, labels, progress, tau, **loss_parameters)`.
    loss_parameters : dict or None, default=None
        The keyword arguments of a custom loss.
    schedule_steps : int or None, default=None
        The step at which a custom loss's `progress` reaches 1. By default, the end of training.
    scaling : {"bins", "fine-bins", "standard", "minmax"}, default="bins"
        "standard" gives softly clipped z-scores, and "minmax" maps each column to 0..1. "bins" adds
        quantile bins to the z-scores, which lets the network learn sharp thresholds.
        "fine-bins" has twice as many, for tables of thousands of rows.
    layers : int, default=2
        The number of the encoder's layers, from 1 to 16.
    activation : {"relu", "gumbel", "tanh"}, default="relu"
        The activation of the encoder's hidden layers. "gumbel" is exp(-exp(-x)).
    hidden : int, default=64
        The width of each of the encoder's hidden layers.
    embedding : int, default=32
        The number of columns that `transform` returns.
    batch_size : int, default=48
        Rows in a training step.
    learning_rate : float, default=0.003
        Adam's learning rate for the encoder.
    steps : int, default=400
        The encoder's training steps, unless `epochs` is set.
    balance : float, default=1.0
        At 1, batches hold every class equally often; at 0, each at its own frequency.
    epochs : int or None, default=None
        Train for this many epochs, as in the paper. `steps` and `balance` are then ignored.
    input_scales : bool, default=False
        Learn a scale factor for each input, so that uninformative inputs decay.
    averaging : bool, default=False
        Use a running average of the encoder's weights, which varies less than the last weights.
    head_hidden : int, default=16
        The width of the head's hidden layer.
    head_learning_rate : float, default=0.02
        Adam's learning rate for the head.
    head_steps : int, default=40
        The head's training steps, on balanced batches, unless `head_epochs` is set.
    head_epochs : int or None, default=None
        Train the head for this many epochs.
    recentre : bool, default=True
        Put the scores of every fit on one scale. The paper does not.
    seeding : {"fold", "config"}, default="fold"
        With "fold", the initial weights depend only on the seed and the layers' shapes. With
        "config", they also depend on `tau` and `noise`.
    device : str, default="cpu"
        The torch device to train on. Prediction always runs on the CPU.
    random_state : int, RandomState or None, default=None
        An integer gives the same model each time.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of `predict_proba`'s columns.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` had names that are all strings.
    model_ : SCLModel
        The fitted scaler, encoder and head, as NumPy arrays.

    References
    ----------
    .. [1] S. Tao, P. Peng, Q. Li and H. Wang, "Supervised Contrastive Learning with Tree-Structured
       Parzen Estimator Bayesian Optimization for Imbalanced Tabular Data", arXiv:2210.10824.

    Examples
    --------
    >>> from skewtune import SCLClassifier
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.9], flip_y=0, class_sep=2, random_state=0)
    >>> model = SCLClassifier(tau=0.2, steps=100, random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape
    (300, 2)
    >>> model.transform(X).shape
    (300, 32)
    """

    recentre: bool = True

    def _fit(self, data: TrainingSet) -> SCLModel:
        return SCLTraining(
            [Member(extract_settings(SCLSettings, self), data)], self.device
        ).advance()[0]
