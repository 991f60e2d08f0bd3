"""What happens to the other ranks when something goes wrong on one."""

import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.cpu

START = """
import os, pytest, resource, signal, time
from numfuse.distributed import from_blocks, map_blocks
a = np.arange(9.0)

def on_rank(rank, function):
    return map_blocks(lambda _, offsets, comm: function() if comm.rank == rank else None, a)

def limit_addresses(more):
    used = int(open("/proc/self/statm").read().split()[0]) * 4096
    resource.setrlimit(resource.RLIMIT_AS, (used + more, resource.RLIM_INFINITY))
"""


def test_an_exception_reaches_the_script_with_its_cause(ranks):
    script = """
def fail():
    try:
        {}["key"]
    except KeyError as error:
        raise ArithmeticError("no good") from error

for rank in (0, 2):
    with pytest.raises(ArithmeticError, match="no good") as caught:
        on_rank(rank, fail)
    assert f"rank {rank}" in caught.value.__notes__[0] and "KeyError" in caught.value.__notes__[0]
with pytest.raises(ValueError, match="must have shape"):
    from_blocks(lambda shape, *_: np.ones(1), 9)
with pytest.raises(ValueError, match="equally long"):
    map_blocks(print, a, a[1:])
with pytest.raises(TypeError, match="pickle"):
    on_rank(1, lambda: (i for i in ()))
print(a.sum())
"""
    assert ranks(3, START + script) == "36.0"


def test_a_rank_without_memory_gives_a_memory_error(ranks):
    script = """
print(a.sum())
on_rank(1, lambda: limit_addresses(500 << 20))
with pytest.raises(MemoryError, match="on rank 1"):
    np.ones(10**8)[0]
with pytest.raises(MemoryError, match="on each host"):
    np.ones(10**12)[0]
print(a.sum())
"""
    assert ranks(2, START + script).split() == ["36.0"] * 2


def test_a_gather_that_cannot_fit_is_refused(ranks):
    script = """
large = np.ones(4 * 10**7)
print(large.sum())
limit_addresses(200 << 20)
with pytest.raises(MemoryError, match="320 MB are needed to gather an array on rank 0"):
    large.partition(3)
print(large.sum())
"""
    assert ranks(2, START + script).split() == ["40000000.0"] * 2


@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [
        ("sys.exit(7)", 7, ""),
        ("a + 1; 1 / 0", 1, "ZeroDivisionError"),
        ("os._exit(3)", None, ""),
        ("os.kill(os.getpid(), signal.SIGINT); time.sleep(60)", None, "KeyboardInterrupt"),
        ("os.kill(on_rank(2, os.getpid)[2], signal.SIGKILL); time.sleep(60)", None, ""),
        ("map_blocks(lambda _, at, comm: comm.allreduce(1 / (comm.rank - 1)), a)", None, "ZeroDiv"),
        ("from mpi4py import MPI; MPI.COMM_WORLD.Barrier()", 1, "cannot use MPI.COMM_WORLD"),
    ],
)
def test_all_ranks_end_soon_with_the_right_status(ranks, tmp_path, ending, status, message):
    assert message in ranks(3, f"{START}\na.sum()\nopen('time', 'w')\n{ending}", status=status)
    assert time.time() - (tmp_path / "time").stat().st_mtime < 10


def test_a_launcher_of_another_library_is_an_error(ranks):
    message = ranks(1, "print(1)", status=2, launcher=["env", "OMPI_COMM_WORLD_SIZE=4"])
    assert "each believes itself alone" in message


def test_a_child_process_leaves_the_ranks_alone(ranks):
    script = """
a += 0
print(a.sum(), flush=True)
if os.fork() == 0:
    print(np.ones(3).sum(), flush=True)
    with pytest.raises(RuntimeError, match="child process"):
        a[8]
    os._exit(0)
print(os.wait()[1], a.max())
"""
    assert ranks(2, START + script).split() == ["36.0", "3.0", "0", "8.0"]


def test_a_program_of_the_users_own_is_left_alone(tmp_path):
    script = tmp_path / "own.py"
    script.write_text("""
import numpy as np
from mpi4py import MPI
total = np.empty(3)
MPI.COMM_WORLD.Allreduce(np.arange(3.0) + MPI.COMM_WORLD.rank, total)
assert (total * 2).tolist() == [2, 6, 10] and total.device == "cpu"
print(end="ok")
""")
    command = ["mpiexec", "-n", "2", sys.executable, "-m", "numfuse", script]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "okok"
