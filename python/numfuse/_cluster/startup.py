"""Joining the ranks that a launcher has started."""

import os
import signal
from typing import Any, NoReturn

from .. import _core, _cuda, _settings
from . import calls

# Where launchers say how many ranks they have started.
_COUNTS = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_LEAST_BYTES = 1 << 20


class _Taken:
    """Stands for what would leave the other ranks waiting."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> NoReturn:
        self()

    def __call__(self) -> NoReturn:
        raise RuntimeError(
            f"under --distributed only rank 0 runs the script, so it cannot use MPI.{self._name}; "
            "use numfuse.distributed.map_blocks, or leave out --distributed"
        )


def _share_of_cores(neighbours: Any) -> int:
    """A core that several ranks may use counts for each in part."""
    own = os.sched_getaffinity(0)
    masks = neighbours.allgather(own)
    return max(1, int(sum(1 / sum(core in mask for mask in masks) for core in own) + 1e-6))


def _require_one_launch(mpi: Any) -> None:
    started = next((os.environ[name] for name in _COUNTS if name in os.environ), "1")
    if mpi.COMM_WORLD.size == 1 and started != "1":
        raise RuntimeError(
            f"{started} processes were started, but each believes itself alone; use the launcher "
            f"that goes with mpi4py's library, which is {mpi.get_vendor()[0]}"
        )


def _open_device(ranks: Any, name: str | None) -> None:
    failure = None
    try:
        _core.use_device(name or "cpu", _cuda.find_file)
    except RuntimeError as error:
        failure = f"on rank {ranks.rank}: {error}"
    if failure := next(filter(None, ranks.allgather(failure)), None):
        raise RuntimeError(failure)


def join(device: str | None) -> bool:
    """Gives whether this is rank 0. Raises RuntimeError if the ranks cannot be set up."""
    try:
        import numpy.fft  # noqa: F401  (so that finding a routine never imports)
        import threadpoolctl
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(
            f"--distributed needs numfuse[mpi] and an MPI library: {error}"
        ) from None
    from . import files, random  # noqa: F401  (importing registers their compositions)

    _require_one_launch(MPI)
    ranks = MPI.COMM_WORLD.Dup()
    neighbours = ranks.Split_type(MPI.COMM_TYPE_SHARED)
    share = _share_of_cores(neighbours)
    threads = _settings.threads() or share
    threadpoolctl.threadpool_limits(threads)
    _core.configure_rank(threads, neighbours.rank)
    _open_device(ranks, device)
    least = ranks.bcast(_settings.number("SHARD_BYTES", 0, 1 << 40))
    hosts = ranks.allreduce(int(neighbours.rank == 0))
    calls.connect(ranks.Dup(), ranks.Dup())
    ranks.Set_errhandler(MPI.ERRORS_ARE_FATAL)
    _core.join_cluster(
        MPI.__file__,
        MPI._sizeof(ranks),
        ranks.handle,
        MPI.BYTE.handle,
        hosts,
        _LEAST_BYTES if least is None else least,
    )
    vars(MPI).update({name: _Taken(name) for name in ("COMM_WORLD", "Finalize")})
    os.register_at_fork(after_in_child=lambda: _core.use_device("cpu", _cuda.find_file))
    if ranks.rank > 0:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Rank 0 gets it too, and decides.
    return bool(ranks.rank == 0)
