"""TLX on stock Triton: buffers, barriers, asynchronous copies and dots, tasks and clusters. See docs/tlx.md."""

from __future__ import annotations

from . import _install, _unsupported, warp_spec
from ._aliases import reuse_group, reuse_group_type, storage_alias_spec
from ._barriers import (
    alloc_barriers,
    alloc_warp_barrier,
    barrier_arrive,
    barrier_expect_bytes,
    barrier_wait,
    fence,
    fence_async_shared,
    named_barrier_arrive,
    named_barrier_wait,
)
from ._buffers import (
    local_alloc,
    local_gather,
    local_load,
    local_reinterpret,
    local_reshape,
    local_scatter,
    local_slice,
    local_store,
    local_trans,
    local_view,
    subslice,
)
from ._clusters import (
    async_remote_shmem_copy,
    async_remote_shmem_store,
    cluster_barrier,
    cluster_cta_rank,
    cluster_size_1d,
    fence_mbarrier_init_cluster,
    remote_shmem_store,
    remote_view,
)
from ._copies import async_load, async_load_commit_group, async_load_wait_group, async_store, prefetch
from ._descriptors import (
    allocate_tensor_descriptor,
    async_descriptor_load,
    async_descriptor_prefetch_tensor,
    async_descriptor_store,
    async_descriptor_store_wait,
    make_tensor_descriptor,
    reinterpret_tensor_descriptor,
    tensor_descriptor_ptr,
)
from ._dots import async_dot, async_dot_wait, tcgen05_commit
from ._launch_control import CLCPipelineContext, clc_consumer, clc_create_context, clc_producer
from ._tasks import async_task, async_task_replica_id, async_tasks
from ._utility import clock64, dtype_of, get_fp8_format_name, size_of, thread_id
from ._values import async_token, buffered_tensor, buffered_tensor_type, mbarrier, mbarrier_type, storage_kind

__all__ = [
    "CLCPipelineContext",
    "alloc_barriers",
    "alloc_warp_barrier",
    "allocate_tensor_descriptor",
    "async_descriptor_load",
    "async_descriptor_prefetch_tensor",
    "async_descriptor_store",
    "async_descriptor_store_wait",
    "async_dot",
    "async_dot_wait",
    "async_load",
    "async_load_commit_group",
    "async_load_wait_group",
    "async_remote_shmem_copy",
    "async_remote_shmem_store",
    "async_store",
    "async_task",
    "async_task_replica_id",
    "async_tasks",
    "async_token",
    "barrier_arrive",
    "barrier_expect_bytes",
    "barrier_wait",
    "buffered_tensor",
    "buffered_tensor_type",
    "clc_consumer",
    "clc_create_context",
    "clc_producer",
    "clock64",
    "cluster_barrier",
    "cluster_cta_rank",
    "cluster_size_1d",
    "dtype_of",
    "fence",
    "fence_async_shared",
    "fence_mbarrier_init_cluster",
    "get_fp8_format_name",
    "local_alloc",
    "local_gather",
    "local_load",
    "local_reinterpret",
    "local_reshape",
    "local_scatter",
    "local_slice",
    "local_store",
    "local_trans",
    "local_view",
    "make_tensor_descriptor",
    "mbarrier",
    "mbarrier_type",
    "named_barrier_arrive",
    "named_barrier_wait",
    "prefetch",
    "reinterpret_tensor_descriptor",
    "remote_shmem_store",
    "remote_view",
    "reuse_group",
    "reuse_group_type",
    "size_of",
    "storage_alias_spec",
    "storage_kind",
    "subslice",
    "tcgen05_commit",
    "tensor_descriptor_ptr",
    "thread_id",
    "warp_spec",
]

globals().update(_unsupported.UNSUPPORTED)
_install.install()
