"""Our trainables under Tune's own schedulers."""

from pathlib import Path

import pytest
from ray import tune
from ray.tune.schedulers import ASHAScheduler, PopulationBasedTraining
from tables import make_blobs

from skewtune import DFSVMTrainable, SCLTrainable, tune_function

X, Y = make_blobs((120, 50), apart=1)


def tuner(trainable, space, folder, run_options=None, **options):
    return tune.Tuner(
        trainable,
        param_space=space,
        tune_config=tune.TuneConfig(metric="roc_auc", mode="max", reuse_actors=True, **options),
        run_config=tune.RunConfig("run", str(folder), verbose=0, **run_options or {}),
    )


def scores_of(kind, config, checkpoint=None, **options):
    """Without a Tuner."""
    trial = tune.with_parameters(kind, X=X, y=Y, **options)(config)
    if checkpoint:
        trial.restore(checkpoint)
    results = [trial.train()]
    while not results[-1]["done"]:
        results.append(trial.train())
    trial.stop()
    return [result["roc_auc"] for result in results]


@pytest.mark.slow
def test_asha_stops_the_hopeless(ray_cluster, tmp_path):
    trainable, _ = tune_function("scl", X, Y)
    space = {"max_steps": 90, "noise": tune.grid_search([0.1, 0.2, 50.0, 60.0])}
    scheduler = ASHAScheduler(max_t=3, reduction_factor=2)
    results = tuner(trainable, space, tmp_path, scheduler=scheduler, max_concurrent_trials=1).fit()
    steps = [result.metrics["steps"] for result in results]
    assert steps[0] == 90 and min(steps[2:]) < 90 and not results.errors


@pytest.mark.slow
def test_population_based_training_changes_tau_and_goes_on_from_a_checkpoint(ray_cluster, tmp_path):
    scheduler = PopulationBasedTraining(
        "training_iteration",
        perturbation_interval=2,
        hyperparam_mutations={"tau": tune.loguniform(0.03, 1)},
        quantile_fraction=0.5,
        synch=True,
    )
    trainable = tune.with_parameters(SCLTrainable, X=X, y=Y, n_reports=4)
    space = {"steps": 80, "tau": tune.grid_search([0.05, 0.9])}
    results = tuner(trainable, space, tmp_path, scheduler=scheduler).fit()
    histories = [result.metrics_dataframe for result in results]
    kept, changed = sorted(histories, key=lambda history: history["config/tau"].nunique())
    assert changed.steps.tolist() == [20, 40, 60, 80]
    old_tau, new_tau = kept["config/tau"].iloc[0], changed["config/tau"].iloc[-1]
    assert new_tau not in (0.05, 0.9)

    # Its last scores are those of the other's weights, trained on under the new τ.
    donor = trainable({"steps": 80, "tau": old_tau})
    donor.train(), donor.train()
    checkpoint = donor.save(str(tmp_path / "donor"))
    donor.stop()
    expected = scores_of(SCLTrainable, {"steps": 80, "tau": new_tau}, checkpoint, n_reports=4)
    assert changed.roc_auc.tolist()[2:] == pytest.approx(expected)
    afresh = scores_of(SCLTrainable, {"steps": 80, "tau": new_tau}, n_reports=4)
    assert expected not in (afresh[2:], kept.roc_auc.tolist()[2:])


@pytest.mark.slow
def test_a_restored_tuner_goes_on_from_its_checkpoints(ray_cluster, tmp_path):
    mended, journal = tmp_path / "mended", tmp_path / "journal"

    class Fragile(DFSVMTrainable):
        def step(self):
            if self.iteration == 2 and not mended.exists():
                raise RuntimeError("the power is cut")
            with Path(journal).open("a") as file:
                print(self.iteration, file=file)
            return super().step()

    trainable = tune.with_parameters(Fragile, X=X, y=Y, n_reports=4)
    every = {"checkpoint_config": tune.CheckpointConfig(checkpoint_frequency=1)}
    assert tuner(trainable, {"steps": 40}, tmp_path, every).fit().errors
    mended.touch()
    (result,) = tune.Tuner.restore(str(tmp_path / "run"), trainable, resume_errored=True).fit()
    assert journal.read_text().split() == ["0", "1", "2", "3"]
    undisturbed = scores_of(DFSVMTrainable, {"steps": 40}, n_reports=4)
    assert result.metrics["roc_auc"] == pytest.approx(undisturbed[-1])


def test_a_trial_that_is_given_a_gpu_never_trains_on_the_cpu_in_its_name(ray_cluster):
    import torch

    class OnGpu(SCLTrainable):
        trial_resources = tune.PlacementGroupFactory([{"CPU": 1, "GPU": 0.5}])

    trainable = tune.with_parameters(OnGpu, X=X, y=Y)
    if torch.cuda.is_available():
        assert trainable({"steps": 10}).train()["device"] == "cuda"
    else:
        with pytest.raises(ValueError, match=r"CUDA|cuda"):
            trainable({"steps": 10})
