// RUN: %opt --amd-membar | FileCheck %s
// RUN: %opt --amd-membar=trust=true | FileCheck %s --check-prefix=TRUST

// -----

// CHECK-LABEL: @reads_must_be_over_two_barriers_before_the_refill
// CHECK: ttg.local_load
// CHECK-NEXT: {{ttg\.(local_)?barrier}}
// CHECK-NEXT: rocdl.s.barrier
// CHECK-NEXT: ttg.local_store
// CHECK: applied{{.*}}schedule kept, with a wait for LDS accesses at 2 more
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @reads_must_be_over_two_barriers_before_the_refill(%n: i32, %tile: !tile, %late: i1, %early: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %buffer = ttg.local_alloc : () -> !buffer
    gpu.barrier
    amdg.cond_barrier %late
    scf.for %i = %c0 to %n step %c1 : i32 {
      %read = ttg.local_load %buffer : !buffer -> !turned
      rocdl.s.barrier
      rocdl.s.barrier
      ttg.local_store %tile, %buffer : !tile -> !buffer
      rocdl.s.barrier
      rocdl.s.barrier
    }
    amdg.cond_barrier %early
    tt.return
  }
}

// -----

// The reads then have a stage in which to finish.
// CHECK-LABEL: @the_last_barrier_that_will_do_is_fenced
// CHECK: ttg.local_load
// CHECK-NEXT: rocdl.s.barrier
// CHECK-NEXT: {{ttg\.(local_)?barrier}}
// CHECK-NEXT: rocdl.s.barrier
// CHECK-NEXT: ttg.local_store
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @the_last_barrier_that_will_do_is_fenced(%n: i32, %tile: !tile, %late: i1, %early: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %buffer = ttg.local_alloc : () -> !buffer
    gpu.barrier
    amdg.cond_barrier %late
    scf.for %i = %c0 to %n step %c1 : i32 {
      %read = ttg.local_load %buffer : !buffer -> !turned
      rocdl.s.barrier
      rocdl.s.barrier
      rocdl.s.barrier
      ttg.local_store %tile, %buffer : !tile -> !buffer
      rocdl.s.barrier
      rocdl.s.barrier
    }
    amdg.cond_barrier %early
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_shift_that_no_barrier_can_make_safe_goes
// CHECK-NOT: cond_barrier
// CHECK: applied{{.*}}phase shift removed
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @a_shift_that_no_barrier_can_make_safe_goes(%n: i32, %tile: !tile, %late: i1, %early: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %buffer = ttg.local_alloc : () -> !buffer
    gpu.barrier
    amdg.cond_barrier %late
    scf.for %i = %c0 to %n step %c1 : i32 {
      ttg.local_store %tile, %buffer : !tile -> !buffer
      rocdl.s.barrier
      %read = ttg.local_load %buffer : !buffer -> !turned
      rocdl.s.barrier
    }
    amdg.cond_barrier %early
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_copy_is_awaited_a_stage_earlier
// CHECK: ttg.async_commit_group
// CHECK-NEXT: ttg.async_wait {{.*}}num = 0
// CHECK-NEXT: {{ttg\.(local_)?barrier}}
// CHECK: applied{{.*}}earlier waits for copies
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @a_copy_is_awaited_a_stage_earlier(%n: i32, %tile: !tile, %late: i1, %early: i1, %from: !pointers) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %ring = ttg.local_alloc : () -> !ring
    gpu.barrier
    amdg.cond_barrier %late
    scf.for %i = %c0 to %n step %c1 : i32 {
      %now = arith.remsi %i, %c2 : i32
      %next = arith.xori %now, %c1 : i32
      %full = ttg.memdesc_index %ring[%now] : !ring -> !buffer
      %empty = ttg.memdesc_index %ring[%next] : !ring -> !buffer
      %read = ttg.local_load %full : !buffer -> !turned
      %copy = ttg.async_copy_global_to_local %from, %empty : !pointers -> !buffer
      %group = ttg.async_commit_group
      rocdl.s.barrier
      %done = ttg.async_wait {num = 0 : i32}
      gpu.barrier
    }
    amdg.cond_barrier %early
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_doubt_removes_the_shift_unless_it_is_trusted
// CHECK-NOT: cond_barrier
// CHECK: phase shift removed{{.*}}not known to differ
// TRUST: declined{{.*}}left unchecked
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @a_doubt_removes_the_shift_unless_it_is_trusted(%n: i32, %tile: !tile, %late: i1, %early: i1, %slot: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %ring = ttg.local_alloc : () -> !ring
    gpu.barrier
    amdg.cond_barrier %late
    scf.for %i = %c0 to %n step %c1 : i32 {
      %some = ttg.memdesc_index %ring[%slot] : !ring -> !buffer
      ttg.local_store %tile, %some : !tile -> !buffer
      rocdl.s.barrier
      %read = ttg.local_load %some : !buffer -> !turned
      rocdl.s.barrier
    }
    amdg.cond_barrier %early
    tt.return
  }
}
