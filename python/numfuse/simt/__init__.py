"""Kernels for the threads of a GPU, spelled as in `numba.cuda`. They run on a CPU too."""

from ._host import device_array as device_array
from ._host import device_array_like as device_array_like
from ._host import event as event
from ._host import event_elapsed_time as event_elapsed_time
from ._host import is_available as is_available
from ._host import pinned_array as pinned_array
from ._host import stream as stream
from ._host import synchronize as synchronize
from ._host import to_device as to_device
from ._kernels import jit as jit
from ._threads import all_sync as all_sync
from ._threads import any_sync as any_sync
from ._threads import atomic as atomic
from ._threads import ballot_sync as ballot_sync
from ._threads import blockDim as blockDim
from ._threads import blockIdx as blockIdx
from ._threads import const as const
from ._threads import eq_sync as eq_sync
from ._threads import grid as grid
from ._threads import gridDim as gridDim
from ._threads import gridsize as gridsize
from ._threads import laneid as laneid
from ._threads import local as local
from ._threads import shared as shared
from ._threads import shfl_down_sync as shfl_down_sync
from ._threads import shfl_sync as shfl_sync
from ._threads import shfl_up_sync as shfl_up_sync
from ._threads import shfl_xor_sync as shfl_xor_sync
from ._threads import syncthreads as syncthreads
from ._threads import syncthreads_and as syncthreads_and
from ._threads import syncthreads_count as syncthreads_count
from ._threads import syncthreads_or as syncthreads_or
from ._threads import syncwarp as syncwarp
from ._threads import threadfence as threadfence
from ._threads import threadfence_block as threadfence_block
from ._threads import threadfence_system as threadfence_system
from ._threads import threadIdx as threadIdx
from ._threads import warpsize as warpsize

__numfuse_staged__ = True
