#!/bin/bash
# Several nodes: each rank streams its share of a memory-mapped array.
#   sbatch mpi.sbatch X.npy y.npy
#SBATCH --job-name=fastproper-mpi
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=01:00:00
set -euo pipefail

# Use the mpiexec of the MPI library that mpi4py loads. Open MPI would bind each rank to one core.
mpiexec --bind-to none -n "$SLURM_NTASKS" fastproper fit "$1" --labels "$2" --model model.json --mpi
