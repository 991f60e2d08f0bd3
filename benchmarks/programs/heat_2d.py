"""A five-point stencil that updates its own array in place."""

from typing import Any

import numpy

STEPS = 40


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    return (numpy.random.default_rng(0).random((side, side)),)


def run(np: Any, u: Any) -> Any:
    for _ in range(STEPS):
        u[1:-1, 1:-1] += 0.2 * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
    return u


def numba_port(njit: Any, prange: Any) -> Any:
    @njit
    def port(u: Any) -> Any:
        v = u.copy()
        for _ in range(STEPS):
            for i in prange(1, u.shape[0] - 1):
                for j in range(1, u.shape[1] - 1):
                    around = u[i + 1, j] + u[i - 1, j] + u[i, j + 1] + u[i, j - 1]
                    v[i, j] = u[i, j] + 0.2 * (around - 4 * u[i, j])
            u, v = v, u
        return u

    return port


def jax_port() -> Any:
    import jax

    def step(_: Any, u: Any) -> Any:
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        return u.at[1:-1, 1:-1].set(u[1:-1, 1:-1] + 0.2 * (around - 4 * u[1:-1, 1:-1]))

    return jax.jit(lambda u: jax.lax.fori_loop(0, STEPS, step, u))


def mpi_port(comm: Any, whole: Any) -> tuple[Any, Any]:
    from mpi4py import MPI

    first, end = (1 + (len(whole) - 2) * rank // comm.size for rank in (comm.rank, comm.rank + 1))
    u = whole[first - 1 : end + 1].copy()
    above = comm.rank - 1 if comm.rank > 0 else MPI.PROC_NULL
    below = comm.rank + 1 if comm.rank + 1 < comm.size else MPI.PROC_NULL

    def steps() -> None:
        for _ in range(STEPS):
            comm.Sendrecv(u[1], above, recvbuf=u[-1], source=below)
            comm.Sendrecv(u[-2], below, recvbuf=u[0], source=above)
            u[1:-1, 1:-1] += 0.2 * (
                u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
            )
        comm.Barrier()

    def collect() -> Any:
        blocks = comm.gather(u[1:-1])
        return blocks and numpy.concatenate([whole[:1], *blocks, whole[-1:]])

    comm.Barrier()
    return steps, collect
