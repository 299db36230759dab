// RUN: %opt --membar | FileCheck %s

// -----

// CHECK-LABEL: @a_wait_that_nobody_depends_on_is_local
// CHECK: ttng.warp_group_dot_wait {{.*}}warpGroupLocal
// CHECK-NEXT: tt.return
// CHECK: membar: applied{{.*}}barriers placed: 0
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_wait_that_nobody_depends_on_is_local() {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32} : !acc
    tt.return
  }
}

// -----

// A barrier under the dot orders nothing: the dot reads until its wait.
// CHECK-LABEL: @a_refill_waits_for_every_warp_group
// CHECK: ttng.warp_group_dot_wait %{{.*}} {pendings = 0 : i32}
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: ttg.local_store
// CHECK: this dot's wait acts as a barrier
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_refill_waits_for_every_warp_group(%tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    gpu.barrier
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32} : !acc
    ttg.local_store %tile, %b : !tile -> !buffer
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_barrier_after_the_wait_is_enough
// CHECK: warpGroupLocal
// CHECK: barriers placed: 0
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_barrier_after_the_wait_is_enough(%tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32} : !acc
    gpu.barrier
    ttg.local_store %tile, %b : !tile -> !buffer
    tt.return
  }
}

// -----

// CHECK-LABEL: @another_buffer_needs_none
// CHECK: warpGroupLocal
// CHECK: barriers placed: 0
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @another_buffer_needs_none(%tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %other = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32} : !acc
    ttg.local_store %tile, %other : !tile -> !buffer
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_wait_retires_only_the_older_dots
// CHECK: pendings = 1 : i32, warpGroupLocal
// CHECK: {pendings = 0 : i32}
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: ttg.local_store
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_wait_retires_only_the_older_dots(%tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %other = ttg.local_alloc : () -> !buffer
    %first = ttng.warp_group_dot %other, %other, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %second = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %older = ttng.warp_group_dot_wait %first {pendings = 1 : i32} : !acc
    gpu.barrier
    %newer = ttng.warp_group_dot_wait %second {pendings = 0 : i32} : !acc
    ttg.local_store %tile, %b : !tile -> !buffer
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_dot_waits_for_every_warps_store
// CHECK: ttg.local_store
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: ttng.warp_group_dot
// CHECK: barriers placed: 1
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_dot_waits_for_every_warps_store(%tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    ttg.local_store %tile, %b : !tile -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32} : !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_next_iteration_counts
// CHECK: scf.for
// CHECK: barriers placed: 2
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @the_next_iteration_counts(%tile: !tile, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      ttg.local_store %tile, %b : !tile -> !buffer
      %dot = ttng.warp_group_dot %b, %b, %acc {isAsync = true} : !buffer * !buffer -> !acc
      %next = ttng.warp_group_dot_wait %dot {pendings = 0 : i32} : !acc
      scf.yield %next : !acc
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_arrival_follows_the_warps_that_it_speaks_for
// CHECK: ttng.warp_group_dot_wait
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: ttng.arrive_barrier
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @an_arrival_follows_the_warps_that_it_speaks_for() {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %bar = ttg.local_alloc : () -> !mbarrier
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32} : !acc
    ttng.arrive_barrier %bar, 1 : !mbarrier
    tt.return
  }
}

// -----

// CHECK-LABEL: @no_phase_runs_ahead_of_its_waiter
// CHECK: ttng.wait_barrier
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: ttng.arrive_barrier
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @no_phase_runs_ahead_of_its_waiter() {
    %c0 = arith.constant 0 : i32
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %bar = ttg.local_alloc : () -> !mbarrier
    ttng.wait_barrier %bar, %c0 : !mbarrier
    ttng.arrive_barrier %bar, 1 : !mbarrier
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32} : !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_later_fence_is_enough
// CHECK-NOT: fence_async_shared
// CHECK: ttng.wait_barrier
// CHECK-NEXT: ttng.fence_async_shared
// CHECK-NEXT: ttng.warp_group_dot
// CHECK-NEXT: ttng.fence_async_shared
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_later_fence_is_enough(%tile: !tile) {
    %c0 = arith.constant 0 : i32
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %bar = ttg.local_alloc : () -> !mbarrier
    ttng.fence_async_shared {bCluster = false}
    ttng.wait_barrier %bar, %c0 : !mbarrier
    ttng.fence_async_shared {bCluster = false}
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    ttng.fence_async_shared {bCluster = false}
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32} : !acc
    tt.return
  }
}

// -----

// Triton's barriers stay, and the function may overwrite the operand.
// CHECK-LABEL: @a_call_hides_accesses
// CHECK: ttng.warp_group_dot_wait
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: tt.call
// CHECK: membar: declined{{.*}}not inlined
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_call_hides_accesses() {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    gpu.barrier
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    tt.call @callee() : () -> ()
    tt.return
  }
  tt.func private @callee() attributes {noinline = true} {
    tt.return
  }
}
