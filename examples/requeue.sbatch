#!/bin/bash
# One node: a long exact search that survives preemption and the wall limit.
#   sbatch requeue.sbatch table.csv label [model.json]
#SBATCH --job-name=fastproper
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

# The checkpoint is named after the model, so a resubmitted job finds it too.
model=${3:-model.json}
# In the background, so that this script can take signals; bash would have it ignore SIGINT there.
(
    trap - INT
    exec fastproper fit "$1" --target "$2" --model "$model" \
        --learner exact --time-limit inf --checkpoint "$model.checkpoint"
) &
search=$!

# SLURM does not requeue a job at its wall limit. SIGTERM saves the search; SIGINT ends it with the best model so far.
near_wall_limit() {
    if ((${SLURM_RESTART_COUNT:-0} + 1 < ${RUNS:-6})); then
        kill -TERM "$search"
        wait "$search" || scontrol requeue "$SLURM_JOB_ID"
    else
        kill -INT "$search"
        wait "$search"
    fi
}
trap 'near_wall_limit; exit 0' USR1
trap 'kill -TERM "$search"; wait "$search"; exit 0' TERM
wait "$search"
