#!/usr/bin/env bash
# One study on a SLURM allocation. From the repository's root, with an environment active that
# the nodes can see and that has skewtune[cluster]:
#
#   sbatch clusters/slurm.sbatch STUDY.yaml [OPTIONS]
#
#SBATCH --job-name=skewtune
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# A token for this job alone. srun hands it to the other nodes in the environment.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
head_ip=$(python clusters/slurm_address.py)
export RAY_ADDRESS=$head_ip:6379

# Without this file in its home, a Ray head asks the cloud providers' metadata addresses.
head_home=$(mktemp -d)
echo 'provider: {type: local}' >"$head_home/ray_bootstrap_config.yaml"

# With --block the head stays a child of this script. As a daemon it could outlive the job and
# keep the port from the next run. `ray stop` is avoided, since it ends other jobs' processes too.
PYTHONUSERBASE=$(python -m site --user-base || true) HOME=$head_home \
  ray start --head --node-ip-address="$head_ip" --port=6379 \
  --disable-usage-stats --include-dashboard=false --block &
head_pid=$!
trap 'kill "$head_pid" 2>/dev/null && wait "$head_pid" || true; rm -rf "$head_home"' EXIT
until ray health-check --address="$RAY_ADDRESS" &>/dev/null; do
  kill -0 "$head_pid" 2>/dev/null || exit 1 # The head has printed its error.
  sleep 1
done
if ((SLURM_JOB_NUM_NODES > 1)); then
  n_workers=$((SLURM_JOB_NUM_NODES - 1))
  srun --nodes="$n_workers" --ntasks="$n_workers" --exclude="$SLURMD_NODENAME" --cpu-bind=none \
    ray start --address="$RAY_ADDRESS" --disable-usage-stats --block &
fi

python clusters/slurm_run.py "$@" --nodes "$SLURM_JOB_NUM_NODES" &
run_pid=$!

# SLURM requeues a job that is pre-empted or loses a node, but not one that runs out of time.
trap 'kill -USR1 "$run_pid"; wait "$run_pid"; exit $?' USR1
wait "$run_pid"
