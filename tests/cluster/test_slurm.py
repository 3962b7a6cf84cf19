"""The batch script on one and two hosts, with fake SLURM commands."""

import json
import re

import pytest
from hosts import HOME, ROOT, Host, connect_hosts, wait_until
from launching import copy_checkout

pytestmark = pytest.mark.cluster

HEAD, WORKER = "192.0.2.10", "192.0.2.11"
# Like the real srun, it passes its environment to the command on the other node.
SRUN = f"""#!/bin/bash
while [[ $1 == --* ]]; do shift; done
{{ export -p; echo "$@"; }} | ssh -i ~/.ssh/key -o StrictHostKeyChecking=no {WORKER} bash
"""
# Neither node name resolves, and on the head its own NodeAddr resolves to loopback.
SCONTROL = f"""#!/bin/bash
case "$*" in
  "show hostnames "*) tr , '\\n' <<<"$3" ;;
  "show node n1") printf 'NodeName=n1 Arch=x86_64\\n   NodeAddr=head NodeHostName=head\\n' ;;
  "show node n2") printf 'NodeName=n2 Arch=x86_64\\n   NodeAddr={WORKER} NodeHostName=worker\\n' ;;
  *) echo "$@" >>~/scontrol ;;
esac
"""
STUDY = """
datasets: [glass0]
models: [weighted-svm]
searchers: [random]
protocol: none
baseline: false
explain: false
resources: {workers: 1}
"""


@pytest.fixture
def head():
    """Its `squeue` says that four minutes are left, of which a study can use one."""
    with Host("head") as head:
        copy_checkout(head)
        head.write("bin/srun", SRUN, mode=0o700)
        head.write("bin/scontrol", SCONTROL, mode=0o700)
        head.write("bin/squeue", "#!/bin/bash\necho 4:00", mode=0o700)
        head.write("study.yaml", STUDY)
        yield head


def start_job(head, options, node_names=("n1",)):
    """Nothing ends the processes that it leaves, as under some of SLURM's process trackers."""
    script = f"""
    export PATH={HOME}/bin:$PATH SLURM_JOB_ID=7 SLURMD_NODENAME=n1
    export SLURM_JOB_NUM_NODES={len(node_names)} SLURM_JOB_NODELIST={",".join(node_names)}
    cd checkout; echo $$ >~/job.pid
    exec bash clusters/slurm.sbatch ~/study.yaml {options}
    """
    return head.start(script, "job.log")


def wait_for_exit(head, job):
    wait_until(lambda: job.poll() is not None, lambda: head.read("job.log"))
    return job.returncode, head.read("job.log")


def signal_time_limit(head, job, condition):
    wait_until(lambda: job.poll() is not None or condition(), lambda: head.read("job.log"))
    assert job.poll() is None, head.read("job.log")
    head.run("kill -USR1 $(cat job.pid)")


def get_status(head):
    return json.loads(head.run("skewtune status studies/study --json 2>/dev/null || echo {}"))


def test_at_its_time_limit_a_job_stops_the_study_and_requeues_itself(head):
    with Host("worker") as worker:
        connect_hosts(head, HEAD, {WORKER: worker})
        copy_checkout(worker)
        head.run("ssh-keygen -q -t ed25519 -N '' -f .ssh/key")
        worker.serve_ssh(head.read(".ssh/key.pub"))

        job = start_job(head, "--trials 4000", node_names=("n1", "n2"))
        signal_time_limit(head, job, lambda: get_status(head).get("trials_done"))
        _, log = wait_for_exit(head, job)

    assert "Waiting for 2 nodes." in log
    assert f"{HEAD}:6379" in log
    assert f"skewtune resume {HOME}/studies/study" in log
    assert head.read("scontrol") == "requeue 7\n"
    assert get_status(head)["state"] == "stopped"


def test_a_job_that_finished_no_trial_within_its_time_limit_is_not_requeued(head):
    head.write("plugins.py", (ROOT / "tests/support/plugins.py").read_text())
    head.write("study.yaml", STUDY.replace("weighted-svm", "'plugins:toy'") + "set: {sleep: 3000}")
    job = start_job(head, "")
    signal_time_limit(head, job, lambda: get_status(head).get("state") == "running")
    exit_status, log = wait_for_exit(head, job)
    assert (exit_status, head.read("scontrol")) == (1, ""), log
    assert "Job 7 is not requeued, since this run finished no trial" in log


def test_a_time_budget_above_the_time_limit_is_spent_once_across_runs(head):
    exit_status, log = wait_for_exit(head, start_job(head, "--time-budget 90s"))
    assert (exit_status, head.read("scontrol")) == (0, "requeue 7\n"), log
    assert "This run gets 45 s of the time budget of 90 s." in log
    first_trial_count = get_status(head)["trials_done"]
    used_seconds = json.loads(head.read("studies/study.slurm.json"))["used_seconds"]

    exit_status, log = wait_for_exit(head, start_job(head, "--time-budget 90s"))
    assert (exit_status, head.read("scontrol")) == (0, "requeue 7\n"), log
    run_budget = int(re.search(r"This run gets (\d+) s", log)[1])
    assert run_budget == pytest.approx(max(90 - used_seconds, 90 / 4), abs=1)
    assert get_status(head)["trials_done"] >= first_trial_count > 0
    assert head.path("studies/study/report.html").is_file()


def test_a_study_that_finishes_its_trials_within_the_budget_is_not_requeued(head):
    head.write("bin/squeue", "#!/bin/bash\necho 4:00:00", mode=0o700)
    exit_status, log = wait_for_exit(head, start_job(head, "--time-budget 10h --trials 2"))
    assert (exit_status, head.read("scontrol")) == (0, ""), log
    assert get_status(head)["trials_done"] == 2
