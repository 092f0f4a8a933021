#!/usr/bin/env bash
# Measures every GPU of a cluster, and fails if one is more than 10% slower than its like.
# Set the nodes and their GPUs below, then: sbatch cluster.sbatch
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --time=10

folder=memstrat-$SLURM_JOB_ID
mkdir -p "$folder"
srun memstrat --strategy explicit-pinned,streams --json "$folder/{host}-{rank}.json" >/dev/null
memstrat fleet "$folder" --fail-above 10% --html "$folder/fleet.html"
