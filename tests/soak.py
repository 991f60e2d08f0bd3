"""Runs many random programs, in every way that numfuse can, and prints each one that fails.

python tests/soak.py [COUNT [FIRST_SEED]]
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent
CHECKS = {
    "programs": "check_program",
    "functions": "check_function",
    "loops": "check_loops",
    "gradients": "check_gradients",
    "kernels": "check_kernel",
}
# Of each 1,000 programs, on each device.
SHARES = {
    "cpu": {"programs": 700, "functions": 80, "loops": 20, "gradients": 10, "kernels": 5},
    "cuda-emulated": {"programs": 100, "functions": 10, "gradients": 2, "kernels": 2},
    "mpi": {"programs": 60, "functions": 10, "gradients": 1},
}


def run(device, seed, folder):
    """One process, or three ranks, for a share of the thousand seeds from `seed`."""
    lines = ["import sys, random_programs", "failed = 0"]
    for name, count in SHARES[device].items():
        lines += [
            f"import random_{name}",
            f"failed += random_programs.failures(random_{name}.{CHECKS[name]}, {seed}, {count})",
        ]
    script = Path(folder, f"{device}_{seed}.py")
    script.write_text("\n".join([*lines, "sys.exit(failed > 0)"]))
    command = [sys.executable, script]
    variables = {"NUMFUSE_CACHE": "0", "PYTHONPATH": str(HERE), "NUMFUSE_DEVICE": device}
    if device == "mpi":
        command = ["mpiexec", "-n", "3", sys.executable, "-m", "numfuse", "--distributed", script]
        variables |= {"NUMFUSE_DEVICE": "cpu", "NUMFUSE_SHARD_BYTES": "0"}
    status = subprocess.run(command, env=os.environ | variables).returncode
    if status:
        print(f"the seeds from {seed} on {device} ended with the status {status}", flush=True)
    return status != 0


def main(count=1_000_000, first=10_000):
    jobs = []
    for start in range(first, first + count, 1000):
        for offset, device in zip((0, 800, 900), SHARES, strict=True):
            jobs.append((device, start + offset))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = sum(pool.map(lambda job: run(*job, folder), jobs))
    print(f"{len(jobs) // 3 * 1000:,} programs, of which {failed} batches failed")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
