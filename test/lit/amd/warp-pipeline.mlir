// RUN: %opt --amd-warp-pipeline | FileCheck %s

// -----

// CHECK-LABEL: @the_late_waves_fall_behind_and_catch_up
// CHECK: {{ttg\.(local_)?barrier}}
// CHECK: %[[LATE:.*]] = arith.cmpi sge, %{{.*}}, %c256
// CHECK-NEXT: amdg.cond_barrier %[[LATE]]
// CHECK-NEXT: rocdl.s.setprio 3
// CHECK-NEXT: scf.for
// CHECK-NEXT: tt.load
// CHECK-NEXT: rocdl.sched.barrier
// CHECK-NEXT: rocdl.s.setprio 0
// CHECK-NEXT: rocdl.s.barrier
// CHECK-NEXT: rocdl.sched.barrier
// CHECK-NEXT: tt.store
// CHECK-NEXT: rocdl.sched.barrier
// CHECK-NEXT: rocdl.s.setprio 3
// CHECK-NEXT: rocdl.s.barrier
// CHECK-NEXT: rocdl.sched.barrier
// CHECK-NEXT: }
// CHECK-NEXT: rocdl.s.setprio 0
// CHECK: %[[EARLY:.*]] = arith.xori %[[LATE]]
// CHECK-NEXT: amdg.cond_barrier %[[EARLY]]
// CHECK-NEXT: tt.return
// CHECK: applied{{.*}}2 stages (load | store), 0 with a wait
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @the_late_waves_fall_behind_and_catch_up(%n: i32, %from: !pointers, %to: !pointers) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %begin1 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "load", ww.priority = 3 : i32} -> i32
      %tile = tt.load %from : !pointers
      %end1 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
      %begin2 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "store"} -> i32
      tt.store %to, %tile : !pointers
      %end2 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
    }
    tt.return
  }
}

// -----

// A slot is read and written in alternate iterations, two stages apart.
// CHECK-LABEL: @only_the_barrier_after_the_accesses_is_fenced
// CHECK: ttg.local_store
// CHECK-NEXT: rocdl.sched.barrier
// CHECK-NEXT: {{ttg\.(local_)?barrier}}
// CHECK: arith.addf
// CHECK-NEXT: rocdl.sched.barrier
// CHECK-NEXT: rocdl.s.barrier
// CHECK: 1 with a wait
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @only_the_barrier_after_the_accesses_is_fenced(%n: i32, %tile: !tile) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %ring = ttg.local_alloc : () -> !ring
    scf.for %i = %c0 to %n step %c1 : i32 {
      %begin3 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "memory"} -> i32
      %now = arith.remsi %i, %c2 : i32
      %next = arith.xori %now, %c1 : i32
      %full = ttg.memdesc_index %ring[%now] : !ring -> !buffer
      %empty = ttg.memdesc_index %ring[%next] : !ring -> !buffer
      %read = ttg.local_load %full : !buffer -> !turned
      ttg.local_store %tile, %empty : !tile -> !buffer
      %end3 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
      %begin4 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "compute"} -> i32
      %sum = arith.addf %read, %read : !turned
      %end4 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_wave_that_reads_its_own_elements_needs_no_fence
// CHECK: scf.for
// CHECK-NOT: {{ttg\.(local_)?barrier}}
// CHECK: 0 with a wait
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @a_wave_that_reads_its_own_elements_needs_no_fence(%n: i32, %tile: !tile) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %buffer = ttg.local_alloc : () -> !buffer
    scf.for %i = %c0 to %n step %c1 : i32 {
      %begin5 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "write"} -> i32
      ttg.local_store %tile, %buffer : !tile -> !buffer
      %end5 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
      %begin6 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "read"} -> i32
      %read = ttg.local_load %buffer : !buffer -> !tile
      %end6 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_wait_at_the_end_of_a_stage_joins_its_border
// CHECK: ttg.async_commit_group
// CHECK-NEXT: rocdl.sched.barrier
// CHECK-NEXT: ttg.async_wait
// CHECK-NEXT: {{ttg\.(local_)?barrier}}
// CHECK-NEXT: rocdl.sched.barrier
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @a_wait_at_the_end_of_a_stage_joins_its_border(%n: i32, %from: !pointers) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %ring = ttg.local_alloc : () -> !ring
    scf.for %i = %c0 to %n step %c1 : i32 {
      %begin7 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "memory"} -> i32
      %now = arith.remsi %i, %c2 : i32
      %next = arith.xori %now, %c1 : i32
      %full = ttg.memdesc_index %ring[%now] : !ring -> !buffer
      %empty = ttg.memdesc_index %ring[%next] : !ring -> !buffer
      %read = ttg.local_load %full : !buffer -> !turned
      %copy = ttg.async_copy_global_to_local %from, %empty : !pointers -> !buffer
      %group = ttg.async_commit_group
      %done = ttg.async_wait {num = 0 : i32}
      %end7 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
      %begin8 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "compute"} -> i32
      %end8 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @four_waves_have_no_late_half
// CHECK-NOT: {{barrier|inline_asm}}
// CHECK: declined{{.*}}stages need num_warps=8, two waves to a SIMD, not 4
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @four_waves_have_no_late_half(%n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %begin9 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "a"} -> i32
      %end9 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
      %begin10 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "b"} -> i32
      %end10 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
    }
    tt.return
  }
}
