"""The closed-form engine against autograd. Needs torch, NumPy, pydantic and scikit-learn only."""

from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from tables import make_training_set
from torch.nn import functional as F

from skewtune.models.dfsvm.settings import DFSVMSettings
from skewtune.models.dfsvm.training import DFSVMTraining, fit_dfsvm
from skewtune.models.engine import samplers
from skewtune.models.engine.batch_loader import BatchLoader, build_augmentation
from skewtune.models.engine.batches import Batches, StackedRows
from skewtune.models.engine.losses import Contrastive, CrossEntropy, Triplet
from skewtune.models.engine.network_spec import NetworkSpec, TrainingState, list_parameters
from skewtune.models.engine.training import TrainingConfig, train_networks_in_stacks
from skewtune.models.members import Member
from skewtune.models.network import Network
from skewtune.models.scl.settings import SCLSettings
from skewtune.models.scl.training import SCLTraining

TAUS = [0.01, 0.013, 0.03, 0.1, 0.5, 1.0]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


def compute_supcon_loss(outputs, labels, tau):
    """The paper's Eq. 2, anchor by anchor, as a mean."""
    z, losses = F.normalize(outputs, dim=1), []
    for i in range(len(z)):
        others = torch.arange(len(z)) != i
        logits = z[others] @ z[i] / tau
        losses.append(logits.logsumexp(0) - logits[labels[others] == labels[i]].mean())
    return torch.stack(losses).mean()


def compute_autograd(loss, outputs):
    outputs = outputs.double().requires_grad_()
    return torch.autograd.grad(loss(outputs), outputs)[0]


def bind_gradient(loss, settings, device="cpu"):
    specs = [NetworkSpec(None, None, 1, 0.1, loss_parameter=value) for value in settings]
    return loss.bind_gradient(torch.tensor(loss.compute_constants(specs), device=device), None)


def iterate_batches(specs, config):
    """Yield the inputs and labels that training gives these networks at each step."""
    sources, steps = [spec.source for spec in specs], range(specs[0].n_steps)
    rows = StackedRows(sources)
    batches = Batches(rows, sources, config.sampler, config.batch_rows, config.n_views, steps)
    sizes = batches.sample_block(len(steps))
    arrays = {"x": rows.x, "labels": rows.labels, "block": batches.table}
    arrays |= build_augmentation(specs, rows.width, config.n_views * config.batch_rows)
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    for step, n_rows in enumerate(sizes):
        yield BatchLoader(tensors, torch.tensor(batches.first_lines) + step).load_batch(n_rows)


def assert_close(actual, reference, tolerance=2e-4):
    assert (actual.cpu() - reference).norm() <= tolerance * reference.norm() + 1e-7


def make_views(n_rows, seed=0):
    """Two views of each row. The last row is alone in its class."""
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randn(n_rows, 12, generator=generator)
    labels = torch.randint(2, (n_rows,), generator=generator)
    labels[-1] = 2
    return rows.repeat(2, 1) + 0.7 * torch.randn(
        2 * n_rows, 12, generator=generator
    ), labels.repeat(2)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("supervised", [True, False])
@pytest.mark.parametrize("n_rows", [3, 11, 187])  # the largest is computed in unequal bands
def test_contrastive_gradient_matches_autograd(n_rows, supervised, device):
    outputs, labels = make_views(n_rows)
    one_hot = F.one_hot(labels).float().repeat(len(TAUS), 1, 1).to(device)
    loss = bind_gradient(Contrastive(supervised), TAUS, device)
    gradients = loss(outputs.repeat(len(TAUS), 1, 1).to(device), one_hot)
    positives = labels if supervised else torch.arange(n_rows).repeat(2)
    for tau, actual in zip(TAUS, gradients, strict=True):
        reference = compute_autograd(
            lambda o, tau=tau: compute_supcon_loss(o, positives, tau), outputs
        )
        # If the other view dominates, both terms are 1/τ and their difference is rounding error.
        assert (actual.cpu() - reference).norm() <= 2e-4 * reference.norm() + 1e-6 / tau


@pytest.mark.parametrize("tau", TAUS)
def test_contrastive_loss_matches_pytorch_metric_learning(tau):
    losses = pytest.importorskip("pytorch_metric_learning.losses")
    outputs, labels = make_views(40)
    reference = losses.SupConLoss(tau)
    assert compute_supcon_loss(outputs, labels, tau).item() == pytest.approx(
        reference(outputs, labels).item(), 1e-4
    )
    actual = bind_gradient(Contrastive(), [tau])(outputs[None], F.one_hot(labels).float()[None])[0]
    assert_close(actual, compute_autograd(lambda o: reference(o, labels), outputs))


def test_cross_entropy_gradient_matches_autograd():
    outputs, labels = make_views(9)
    actual = bind_gradient(CrossEntropy(), [])(
        outputs[None, :, :3], F.one_hot(labels).float()[None]
    )[0]
    assert_close(actual, compute_autograd(lambda o: F.cross_entropy(o, labels), outputs[:, :3]))


@pytest.mark.parametrize("squared", [True, False])
def test_triplet_gradient_matches_autograd(squared):
    outputs = make_views(30)[0] / 4

    def loss(o):
        anchor, positive, negative = o.chunk(3)
        near, far = (
            (anchor - other).norm(dim=1) ** (1 + squared) for other in (positive, negative)
        )
        return (near - far + 0.3).relu().mean()

    actual = bind_gradient(Triplet(squared), [0.3])(outputs[None], None)[0]
    assert_close(actual, compute_autograd(loss, outputs))


def test_triplet_gradient_matches_known_values():
    # D(a, p) = 1 and D(a, n) = 4, so only a margin above 3 leaves any loss.
    rows = torch.tensor([[0.0], [1.0], [2.0]]).repeat(2, 1, 1)
    gradients = bind_gradient(Triplet(), [2.9, 3.1])(rows, None)
    assert gradients[:, :, 0].tolist() == [[0, 0, 0], [2, 2, -4]]


def test_gumbel_matches_known_values():
    network = Network([np.ones((1, 1))], [np.zeros((1, 1))], "gumbel", activates_output=True)
    outputs = network(np.array([[0.0], [np.log(2)], [-1000.0]]))
    assert outputs[:, 0] == pytest.approx([np.exp(-1), np.exp(-0.5), 0])


@pytest.mark.parametrize("activation", ["relu", "gumbel", "tanh"])
def test_epochs_with_a_partial_batch_match_torch_adam(activation):
    data = make_training_set((30, 6, 1))
    start = Network.initialize(
        [4, 16, 8], np.random.default_rng(0), activation, activation == "gumbel", 3
    )

    source = data, "minmax"
    spec = NetworkSpec(
        TrainingState.from_network(start),
        source,
        9,
        learning_rate=1e-3,
        noise=0.05,
        loss_parameter=0.1,
    )
    config = TrainingConfig(Contrastive(), partial(samplers.sample_epochs, size=16), 16, n_views=2)
    (trained,) = train_networks_in_stacks([spec], config, StackedRows([source]), "cpu")

    w0, w1, b0, b1 = parameters = [
        torch.tensor(p, requires_grad=True) for p in start.weights + start.biases
    ]
    adam, sizes = torch.optim.Adam(parameters, 1e-3), []
    act = getattr(torch, activation, lambda x: (-(-x).exp()).exp())
    for x, labels in iterate_batches([spec], config):
        outputs = act(x[0] @ w0 + b0) @ w1 + b1
        adam.zero_grad()
        compute_supcon_loss(
            act(outputs) if activation == "gumbel" else outputs, labels[0].argmax(1), 0.1
        ).backward()
        adam.step()
        sizes.append(x.shape[1])
    assert sizes == [32, 32, 10] * 3
    for actual, reference, initial in zip(
        list_parameters(trained.network), parameters, list_parameters(start), strict=True
    ):
        assert_close(
            torch.tensor(actual - initial), reference.detach() - torch.tensor(initial), 2e-3
        )


def test_input_scales_and_averaging_match_torch_adam():
    source = make_training_set((30, 6)), "minmax"
    start = Network.initialize([4, 16, 8], np.random.default_rng(0), gain=3)
    state = TrainingState.from_network(start, scaled=True, averaged=True)
    spec = NetworkSpec(state, source, 12, learning_rate=1e-2, noise=0.05, loss_parameter=0.1)
    config = TrainingConfig(Contrastive(), partial(samplers.sample_epochs, size=18), 18, n_views=2)
    (trained,) = train_networks_in_stacks([spec], config, StackedRows([source]), "cpu")

    w0, w1, b0, b1, scales = parameters = [
        torch.tensor(p, requires_grad=True) for p in state.parameters
    ]
    adam = torch.optim.Adam([{"params": parameters[:4]}, {"params": [scales], "lr": 6e-2}], 1e-2)
    average = [0] * 5
    for step, (x, labels) in enumerate(iterate_batches([spec], config), start=1):
        adam.zero_grad()
        compute_supcon_loss(
            torch.relu(x[0] * scales.T @ w0 + b0) @ w1 + b1, labels[0].argmax(1), 0.1
        ).backward()
        adam.step()
        averaging_rate = min(1, 4 / step)
        average = [
            (1 - averaging_rate) * a + averaging_rate * p.detach()
            for a, p in zip(average, parameters, strict=True)
        ]
    expected = [average[0] * average[4], *average[1:4]]
    for actual, reference in zip(list_parameters(trained.to_network()), expected, strict=True):
        assert_close(torch.tensor(actual), reference, 1e-3)


@pytest.mark.parametrize(
    "length",
    [
        {"steps": 60},
        {"steps": 20, "layers": 3, "hidden": 13, "batch_size": 7, "activation": "tanh"},
        {"steps": 60, "averaging": True, "input_scales": True},
        {"epochs": 20, "batch_size": 130, "head_epochs": 3},
    ],
)
def test_stacked_scl_matches_unstacked(length):
    sets = [make_training_set((120, 20), seed) for seed in range(2)] + [
        make_training_set((119, 20), 2)
    ]
    members = [
        Member(SCLSettings(tau=tau, noise=noise, corruption=corruption, **length), data)
        for tau, noise, corruption in [(0.01, 0.1, 0.2), (0.2, 0.0, 0.0), (0.9, 0.3, 0.1)]
        for data in sets
    ]
    stacked = SCLTraining(members).advance()
    for index, member in enumerate(members):
        unstacked = SCLTraining([member]).advance()[0]
        assert np.array_equal(
            unstacked.predict_proba(sets[0].x), stacked[index].predict_proba(sets[0].x)
        )


def test_pausing_and_dropping_other_members_preserves_the_model():
    data = make_training_set()
    members = [Member(SCLSettings(tau=tau, steps=90), data) for tau in (0.05, 0.2, 0.8)]
    training = SCLTraining(members)
    early = training.advance(1 / 3)[1]
    training.keep({1})
    late = training.advance()
    assert list(late) == [1]
    for model, steps in ((early, 30), (late[1], 90)):
        unstacked = SCLTraining([Member(SCLSettings(tau=0.2, steps=steps), data)]).advance()[0]
        assert np.array_equal(model.predict_proba(data.x), unstacked.predict_proba(data.x))


@pytest.mark.parametrize(
    ("training_type", "settings_type", "changes"),
    [(SCLTraining, SCLSettings, {"tau": 0.5}), (DFSVMTraining, DFSVMSettings, {"margin": 0.5})],
)
def test_initial_weights_depend_only_on_the_seed_and_shapes(training_type, settings_type, changes):
    def get_first_weights(seed=0, **settings):
        member = Member(settings_type(**settings), make_training_set(seed=seed))
        return training_type([member]).state()[0]["parts"][0]

    changes |= {"noise": 0.01, "learning_rate": 0.1, "batch_size": 5, "steps": 7}
    assert np.array_equal(get_first_weights(), get_first_weights(**changes))
    assert not np.array_equal(get_first_weights(), get_first_weights(seed=1))


@pytest.mark.parametrize("activation", ["relu", "gumbel", "tanh"])
@pytest.mark.parametrize(("layers", "dfsvm_widths"), [(1, [8]), (4, [32, 32, 16, 8])])
def test_both_models_learn_at_other_depths(layers, dfsvm_widths, activation):
    data, held_out = make_training_set(apart=3), make_training_set(seed=1, apart=3)
    settings = {"layers": layers, "activation": activation, "steps": 60}
    scl = SCLTraining([Member(SCLSettings(**settings), data)]).advance()[0]
    (dfsvm,) = fit_dfsvm([Member(DFSVMSettings(**settings), data)])
    assert [bias.size for bias in scl.encoder.biases] == [64] * (layers - 1) + [32]
    assert [bias.size for bias in dfsvm.network.biases] == dfsvm_widths
    for model in (scl, dfsvm):
        assert roc_auc_score(held_out.y, model.predict_proba(held_out.x)[:, 1]) > 0.85


def test_stacked_dfsvm_matches_unstacked():
    def train_and_predict(margins):
        data = make_training_set()
        models = fit_dfsvm([Member(DFSVMSettings(margin=m, q=6, steps=40), data) for m in margins])
        return models[-1].predict_proba(data.x)

    assert np.array_equal(train_and_predict([0.1, 0.3, 0.5]), train_and_predict([0.5]))


@pytest.mark.parametrize("device", DEVICES)
def test_both_models_learn(device):
    data, held_out = make_training_set(apart=3), make_training_set(seed=1, apart=3)
    scl = SCLTraining([Member(SCLSettings(steps=100), data)], device).advance()[0]
    (dfsvm,) = fit_dfsvm([Member(DFSVMSettings(), data)], device)
    for model in (scl, dfsvm):
        assert (model.predict_proba(held_out.x).argmax(1) == held_out.y).mean() > 0.9


@pytest.mark.parametrize(("balance", "share"), [(0, 0.1), (0.5, 0.25), (1, 0.5)])
def test_balance_sets_the_class_shares_of_batches(balance, share):
    y = np.repeat([0, 2], [90, 10])
    rows = next(samplers.sample_rebalanced(y, np.random.default_rng(0), 40, balance))
    assert np.abs((y[rows] == 2).mean(1) - share).max() <= 1 / 40


def test_triplets_anchor_on_minority_rows():
    y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [5, 50, 2]))
    rows = np.vstack(list(islice(samplers.sample_triplets(y, np.random.default_rng(0), 8), 4)))
    anchors, positives, negatives = np.split(rows, 3, axis=1)
    assert set(y[anchors].flat) == {0, 2}
    assert (y[anchors] == y[positives]).all()
    assert (anchors != positives).all()
    assert (y[anchors] != y[negatives]).all()


def test_views_get_their_own_noise_and_whole_columns_are_swapped():
    data = make_training_set((300, 300))
    config = TrainingConfig(
        Contrastive(), partial(samplers.sample_rebalanced, size=500, balance=1), 500, n_views=2
    )
    specs = [
        NetworkSpec(None, (data, "bins"), 1, 0.1, noise, corruption)
        for noise, corruption in [(0, 0), (0.5, 0), (0, 0.3)]
    ]
    x, _ = next(iterate_batches(specs, config))
    noise = x[1] - x[0]
    assert noise.std().item() == pytest.approx(0.5, abs=0.01)
    assert abs(np.corrcoef(noise[:500].flatten(), noise[500:].flatten())[0, 1]) < 0.03
    swapped = (x[2] != x[0]).numpy()
    assert swapped[:, :4].mean() == pytest.approx(0.3, abs=0.03)
    assert not (swapped & ~swapped[:, data.scaler("bins").origins]).any()
