#!/bin/bash
# One node: a long exact search that survives preemption.
#   sbatch requeue.sbatch table.csv label
#SBATCH --job-name=fastproper
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:TERM@60
set -euo pipefail

# exec lets SLURM's SIGTERM reach fastproper. A requeued job keeps its ID, and so finds its checkpoint.
exec fastproper fit "$1" --target "$2" --model model.json \
    --learner exact --time-limit "${TIME_LIMIT:-14000}" --checkpoint "search-$SLURM_JOB_ID.checkpoint"
