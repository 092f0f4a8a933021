#!/usr/bin/env bash
# Runs ranks of the simulator under a real mpirun and a real Slurm, and feeds their records to fleet.
# It needs root: everything runs in a network namespace of its own.
# Usage: launcher_check.sh BUILD_FOLDER
set -euo pipefail
build=$(cd "$1" && pwd)
root=$(cd "$(dirname "$0")/.." && pwd)

if [[ ${2:-} != inside ]]; then
    space=memstrat-$$
    ip netns add "$space"
    trap 'ip netns pids "$space" | xargs -r kill -9; ip netns delete "$space"' EXIT
    # Slurm's address look-up fails with nothing but a loopback device.
    ip -n "$space" link add near type veth peer name far
    ip -n "$space" address add 10.9.9.1/24 dev near
    for device in lo near far; do
        ip -n "$space" link set "$device" up
    done
    timeout 600 ip netns exec "$space" "$0" "$build" inside
    exit
fi

work=$(mktemp -d)
trap 'status=$?; ((status == 0)) || tail -n 20 output slurm*.log; rm -rf "$work"' EXIT
cd "$work"
mkdir bin
ln -s "$build/memstrat-sim" bin/memstrat
export PATH=$work/bin:$PATH MEMSTRAT_SIM_GPUS=3
quick=(--size 64K --strategy "explicit,streams" --repeats 2)

# shellcheck source=tests/expect_status.sh
source "$root/tests/expect_status.sh"

# Usage: try_launcher FOLDER LAUNCHER..., where the launcher starts three ranks.
try_launcher() {
    mkdir "$1"
    expect_status 2 "${@:2}" memstrat "${quick[@]}" --json "$1/{host}.json"
    grep -q 'put {rank} in its name' output
    [[ -z $(ls "$1") ]]

    expect_status 0 "${@:2}" memstrat "${quick[@]}" --json "$1/{host}-{rank}-{device}.json"
    for rank in 0 1 2; do
        [[ $(jq -c '[.host.rank, .device.index]' "$1"/*-"$rank-$rank".json) == "[$rank,$rank]" ]]
    done
    expect_status 0 memstrat fleet "$1" --fail-above 10000% --csv fleet.csv
    [[ $(grep -oE 'GPU-[0-9a-f-]+' fleet.csv | sort -u | wc -l) == 3 ]]

    echo '{' >"$1/torn.json"
    expect_status 4 memstrat fleet "$1" --fail-above 10000%
    grep -q torn.json output
}

echo "mpirun"
mpirun=(mpirun --allow-run-as-root --oversubscribe)
try_launcher mpi "${mpirun[@]}" --bind-to none -n 3
expect_status 0 env CUDA_VISIBLE_DEVICES=2 "${mpirun[@]}" --bind-to hwthread -n 1 \
    memstrat "${quick[@]}" --json bound.json
[[ $(jq -r '[.host.threads, .device.uuid[-1:]] | join(" ")' bound.json) == "1 2" ]]

echo "Slurm"
export SLURM_CONF=$work/slurm.conf
echo CgroupPlugin=cgroup/v1 >cgroup.conf
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/controller.pid
SlurmdPidFile=$work/node.pid
SlurmdParameters=config_overrides
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=3
PartitionName=all Nodes=ALL Default=YES State=UP
END
mkdir state spool
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
until [[ $(sinfo -h -o %T 2>/dev/null) == idle ]]; do sleep 0.5; done
try_launcher slurm srun -n 3

echo "the sbatch example"
sed -E "/^#SBATCH --(nodes|gpus)/d; s/per-node=8/per-node=3/; s/ 10% / 10000% /
        s/^srun memstrat /&--size 64K /" "$root/examples/cluster.sbatch" >job.sbatch
expect_status 0 sbatch --wait --output=slurm-job.log job.sbatch
grep -q '<svg' memstrat-*/fleet.html
echo "the launchers work"
