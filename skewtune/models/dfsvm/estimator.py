"""DFSVM as a scikit-learn estimator."""

from dataclasses import dataclass

from skewtune.models.dfsvm.model import DFSVMModel
from skewtune.models.dfsvm.settings import DFSVMSettings
from skewtune.models.dfsvm.training import fit_dfsvm
from skewtune.models.embedding_classifier import EmbeddingClassifier
from skewtune.models.members import Member, TrainingSet
from skewtune.models.settings import extract_settings


@dataclass(eq=False, repr=False, kw_only=True)
class DFSVMClassifier(EmbeddingClassifier, DFSVMSettings):
    """Deep features under a fuzzy support vector machine, for imbalanced tables.

    A network learns an embedding in which a rare row is nearer to its own class than
    to the others. Rare classes are oversampled there, and an RBF SVM is fitted that gives their
    rows more weight. The input must be numeric without missing values, and need not be scaled.

    IR, a class's imbalance ratio, is the largest class's row count divided by that class's.

    Parameters
    ----------
    margin : float, default=0.2
        The triplet margin: how much nearer a row should be to its own class than to another.
    q : int, default=8
        The number of columns that `transform` returns.
    layers : int, default=3
        The number of layers, from 1 to 16. The last two have widths 2q and q, and others 4q.
    activation : {"gumbel", "relu", "tanh"}, default="gumbel"
        The activation of every layer. "gumbel" is exp(-exp(-x)).
    loss : "triplet", callable or "module:function", default="triplet"
        A function is called as `loss(embeddings, labels, progress, margin, **loss_parameters)`.
    loss_parameters : dict or None, default=None
        The keyword arguments of a custom loss.
    distance : {"squared", "euclidean"}, default="squared"
        The distance that `margin` is measured in.
    scaling : {"bins", "standard", "minmax"}, default="bins"
        "standard" gives softly clipped z-scores, and "minmax" maps each column to 0..1. "bins" adds
        quantile bins to the z-scores, which lets the network learn sharp thresholds.
    noise : float, default=0.3
        The standard deviation of the noise added to training rows, in scaled units.
    batch_size : int, default=32
        Triplets in a training step: a rare row, another of its class, and one of another class.
    learning_rate : float, default=0.01
        Adam's learning rate.
    steps : int, default=200
        The network's training steps.
    sampler : str, default="centre-distance"
        How the embedded rows are resampled: "centre-distance", "none", "ros", "smote", "adasyn",
        "borderline-smote", "kmeans-smote", "somo", "gan", "rus", "enn", "cnn" or "oss".
    balance : float, default=0.5
        With "centre-distance", a class grows by IR to this power: 1 makes the classes equal.
    weight_power : float, default=0.5
        A class's rows have weight IR to this power, from 0 to 2. At 0, the SVM is unweighted.
    C : float, default=0.3
        The SVM's penalty for errors. A lower one gives a smoother boundary.
    sigma : float, default=1.5
        The kernel's width: scikit-learn's `gamma` is 1 / (2 sigma²).
    recentre : bool, default=True
        Centre the margins between the class means, so that all fits' scores share one scale.
    seeding : {"fold", "config"}, default="fold"
        With "fold", the initial weights depend only on the seed and the layers' shapes. With
        "config", they also depend on the network's other settings.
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
    model_ : DFSVMModel
        The fitted scaler, network and SVM.

    References
    ----------
    .. [1] "Deep Learning-Based Imbalanced Classification With Fuzzy Support Vector Machine",
       doi:10.3389/fbioe.2021.802712.

    Examples
    --------
    >>> from skewtune import DFSVMClassifier
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.9], flip_y=0, class_sep=2, random_state=0)
    >>> model = DFSVMClassifier(margin=0.4, steps=50, random_state=0).fit(X, y)
    >>> model.predict_proba(X).shape
    (300, 2)
    >>> model.transform(X).shape
    (300, 8)
    """

    def _fit(self, data: TrainingSet) -> DFSVMModel:
        return fit_dfsvm([Member(extract_settings(DFSVMSettings, self), data)], self.device)[0]
