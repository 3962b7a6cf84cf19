"""How a GPU's work is divided, its placement on a logical GPU, and training on a real one."""

import numpy as np
import plugins
import pytest
import ray
import torch
from pandas.testing import assert_frame_equal

from benchmarks import gpu_counts
from benchmarks.simulated_cluster import SimulatedCluster
from skewtune import InputError, Study, load_model, local_ray
from skewtune.platform.executors.tune.cluster import Cluster, WorkerResources
from skewtune.platform.executors.tune.placement import list_placements
from skewtune.storage.spec import Resources

QUARTERS = {"gpus_per_trial": 0.25, "cpus_per_trial": 0.5}
FIELDS = {"datasets": ["haberman"], "protocol": "holdout", "baseline": False, "deliver": False}
TINY_SCL = {"name": "scl", "set": {"max_steps": 9, "head_steps": 3}}
NETWORKS = [TINY_SCL, {"name": "dfsvm", "set": {"steps": 5}}]
FAULTY = {"name": "plugins:stacked_toy", "set": {"below": 0.3, "fault": "raise"}}
PLACES = ["seconds", "node", "device", "gpu_share"]
has_cuda = torch.cuda.is_available()


class Cramped(plugins.Toy):
    def fit(self, members, device):
        if device != "cpu" and len(members) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return super().fit(members, device)


@pytest.fixture
def no_maps(monkeypatch):
    monkeypatch.setattr(
        "skewtune.models.inference.explain.project_embedding", lambda *_: {}
    )  # t-SNE is slow


def outcome(folder, cluster, **fields):
    study = Study(**FIELDS | fields)
    rows = cluster.run_study(study, folder)["results"]
    chosen = [[row[key] for key in ("status", "test", "ensemble", "decision")] for row in rows]
    return study.trials(), chosen


@pytest.mark.usefixtures("no_maps")
@pytest.mark.parametrize(
    "fields",
    [
        {"models": [*NETWORKS, FAULTY], "trials": 6, "seeds": 2},
        {"models": [TINY_SCL], "trials": 3, "protocol": "paper-scl"},
        {"models": [TINY_SCL], "set": {"tau": 0.1}, "preset": "tau", "min_recall": 0.8},
    ],
    ids=["searches", "a paper's protocol", "one config"],
)
def test_results_do_not_depend_on_how_tasks_are_joined_or_placed(fields, tmp_path):
    trials, chosen = outcome(tmp_path / "alone", SimulatedCluster(0, 1), **fields)
    for name, cluster in {"gpus": SimulatedCluster(2, 2), "many": SimulatedCluster(0, 3)}.items():
        found, found_chosen = outcome(tmp_path / name, cluster, **fields)
        assert_frame_equal(found.drop(columns=PLACES), trials.drop(columns=PLACES))
        assert found_chosen == chosen
        assert set(found.device.dropna()) <= set(cluster.devices or ["cpu"])


@pytest.mark.usefixtures("no_maps")
def test_a_gpu_worker_scores_what_it_trains_and_cpu_workers_run_the_other_families(tmp_path):
    cluster = SimulatedCluster(2, 2)
    fields = {"models": [*NETWORKS, "logistic"], "trials": 4, "deliver": True}
    summary = cluster.run_study(Study(**FIELDS | fields), tmp_path)
    assert (summary["ok"], summary["failures"]) == (True, [])
    assert cluster.n_overlaps > 0
    batches = [task for task, _ in cluster.history if task.n_trials]
    assert {(task.family, task.gpu) for task in batches} == {
        ("scl", True),
        ("dfsvm", True),
        ("logistic", False),
    }
    assert sum(task.n_trials for task in batches) == summary["trials"]["ok"], "one task per trial"
    assert sum(entry["trials"] for entry in summary["devices"]) == summary["trials"]["ok"]
    saved = sorted(tmp_path.glob("models/*"))
    assert [load_model(file).predict(np.ones((1, 3))).shape for file in saved] == [(1,)] * 3


def test_batches_and_refits_that_run_out_of_memory_are_split(tmp_path, monkeypatch):
    monkeypatch.setattr(plugins, "stacked_toy", Cramped(stacked=True))
    fields = {"models": "plugins:stacked_toy", "trials": 12, "seeds": 2}
    expected, expected_chosen = outcome(tmp_path / "cpu", SimulatedCluster(0, 1), **fields)
    found, chosen = outcome(tmp_path / "gpu", cluster := SimulatedCluster(1, 1), **fields)
    assert (found.score.tolist(), chosen) == (expected.score.tolist(), expected_chosen)
    refits = [task.fit_count for task, _ in cluster.history if task.gpu and not task.n_trials]
    assert refits == [6], "one task, which the driver did not have to split"


def test_one_stack_spans_datasets_searchers_seeds_and_folds_and_so_do_the_refits(tmp_path):
    fields = {"datasets": ["haberman", "glass0"], "searchers": ["grid", "random"], "seeds": 2}
    fields |= {"models": "plugins:stacked_toy", "protocol": "nested", "folds": 2, "trials": 4}
    outcome(tmp_path, cluster := SimulatedCluster(1, 2), **fields)
    assert [len(task.items) for task, _ in cluster.history if task.gpu] == [16, 16]


@pytest.mark.usefixtures("no_maps")
def test_every_fraction_has_work_in_tall_stacks_with_no_copy_inside_a_block():
    fields = {"datasets": ["haberman", "glass0"], "models": [TINY_SCL], "trials": 8, "folds": 2}
    counts = gpu_counts.count_launches(
        fields | {"deliver": False, "seeds": 2, "in_flight": 8, "halving": False}, n_gpu_workers=4
    )
    assert (counts["workers that had work"], counts["copies inside blocks"]) == (4, 0)
    assert counts["mean stack"] > 40  # a search alone has 24 to 40 networks in flight


def test_a_gpu_is_used_if_it_is_asked_for_and_the_model_can_use_it():
    with_gpu, asked = Cluster({"a": {"CPU": 8, "GPU": 2}}, []), Resources(gpus_per_trial=1)
    cases = [(asked, True), (asked, False), (Resources(), True)]
    chosen = [WorkerResources.choose(resources, with_gpu, can_use) for resources, can_use in cases]
    assert [shapes.gpus for shapes in chosen] == [1, 0, 0]
    shapes = WorkerResources.choose(Resources(gpus_per_trial=0.4), with_gpu, True)
    assert [placement.quota for placement in list_placements(shapes, with_gpu)] == [4, 4]
    assert shapes.build_request(gpu=False) == {"CPU": 1}


@pytest.mark.parametrize(
    ("card", "is_cuda"), [("A10G", True), ("M60", True), ("M3-Max", False), (None, False)]
)
def test_only_an_nvidia_card_is_worth_a_mention(card, is_cuda):
    node = {"CPU": 8, "GPU": 1} | ({f"accelerator_type:{card}": 1} if card else {})
    assert Cluster({"a": node}, []).has_cuda() == is_cuda


@pytest.mark.skipif(has_cuda, reason="needs a machine without CUDA")
def test_a_study_in_this_process_is_refused_a_missing_gpu(tmp_path):
    with pytest.raises(InputError, match=r"cannot train on cuda: .*(CUDA|NVIDIA)"):
        Study(**FIELDS, workers=0, resources=QUARTERS).run(tmp_path / "study", record=False)
    assert not (tmp_path / "study").exists()


@pytest.fixture(scope="class")
def two_cores_and_a_logical_gpu():
    with local_ray(num_cpus=2, num_gpus=1):
        yield


@pytest.mark.usefixtures("two_cores_and_a_logical_gpu")
@pytest.mark.slow
class TestOnRay:
    def iterate_executions(self, study):
        with study.folder.read() as ledger:
            return list(ledger.iterate_executions())

    def test_a_default_study_uses_every_core_and_no_gpu(self, tmp_path):
        settings = {"meet": str(tmp_path), "n_meeting": 2}
        study = Study(**FIELDS, models="plugins:stacked_toy", set=settings, trials=16)
        summary = study.run(tmp_path / "study", record=False)
        assert len({job.worker for job in self.iterate_executions(study)}) == 2
        assert [(one["device"], one["gpu_share"]) for one in summary["devices"]] == [("cpu", 0)]

    @pytest.mark.skipif(has_cuda, reason="needs a machine without CUDA")
    def test_a_gpu_that_cannot_train_is_refused_with_the_cause(self, tmp_path):
        study = Study(**FIELDS, workers=1, resources=QUARTERS)
        with pytest.raises(InputError, match=r"failed its check: .*(CUDA|NVIDIA)"):
            study.run(tmp_path / "study", record=False)
        assert not (tmp_path / "study").exists()

    def test_a_quarter_places_four_workers_which_score_too_if_no_core_is_left(self, tmp_path):
        settings = {"meet": str(tmp_path), "n_meeting": 4}
        fields = {"models": "plugins:stacked_toy", "set": settings, "seeds": 8, "trials": 16}
        study, free = Study(**FIELDS, **fields, resources=QUARTERS), []

        def note_free(progress):
            free.append(ray.available_resources().get("GPU", 0))

        assert study.run(tmp_path / "study", note_free, record=False)["ok"]
        jobs = [job for job in self.iterate_executions(study) if job.device == "cuda"]
        assert len({job.worker for job in jobs}) == 4
        assert min(free) == 0

    @pytest.mark.skipif(not has_cuda, reason="needs a CUDA device")
    def test_networks_train_on_a_real_gpu(self, tmp_path):
        study = Study(**FIELDS, models=["scl", "dfsvm", "logistic"], trials=8, resources=QUARTERS)
        assert study.run(tmp_path, record=False)["ok"]
        devices = study.trials().dropna(subset="device").groupby("model").device.agg(set)
        assert devices.to_dict() == {"scl": {"cuda"}, "dfsvm": {"cuda"}, "logistic": {"cpu"}}
