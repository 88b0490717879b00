#!/bin/bash
# An array sweep: one degree for each task. Compare "error_estimate" in the summaries.
#   sbatch sweep.sbatch table.csv label
#SBATCH --job-name=fastproper-sweep
#SBATCH --array=1-4
#SBATCH --cpus-per-task=4
#SBATCH --time=00:30:00
set -euo pipefail

degree=$SLURM_ARRAY_TASK_ID
fastproper fit "$1" --target "$2" --degree "$degree" --model "degree-$degree.json" --json >"summary-$degree.json"
