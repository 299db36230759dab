// RUN: %opt --settle-dots | FileCheck %s --check-prefixes=CHECK,GUARD
// RUN: %opt --settle-dots='drain=true' | FileCheck %s --check-prefixes=CHECK,DRAIN

// -----

// CHECK-LABEL: @a_dot_in_flight
// GUARD: scf.if
// GUARD-NEXT: %[[SUM:.*]] = scf.for
// GUARD: scf.yield
// GUARD: %[[DONE:.*]] = ttng.warp_group_dot_wait %[[SUM]] {pendings = 0
// GUARD-NEXT: scf.yield %[[DONE]]
// GUARD-NEXT: } else {
// GUARD: settle-dots: applied{{.*}}the loop's last wait moved
// DRAIN-NOT: scf.if
// DRAIN: pendings = 1
// DRAIN-NEXT: %[[DONE:.*]] = ttng.warp_group_dot_wait {{.*}}pendings = 0
// DRAIN-NEXT: scf.yield %[[DONE]]
// DRAIN: settle-dots: applied{{.*}}each iteration waits for its last dot
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_dot_in_flight(%n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %dot = ttng.warp_group_dot %b, %b, %acc {isAsync = true} : !buffer * !buffer -> !acc
      %next = ttng.warp_group_dot_wait %dot {pendings = 1 : i32} : !acc
      scf.yield %next : !acc
    }
    %done = ttng.warp_group_dot_wait %sum {pendings = 0 : i32} : !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_loop_that_always_runs_needs_no_guard
// CHECK-NOT: scf.if
// GUARD-NOT: applied
// DRAIN: applied
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_loop_that_always_runs_needs_no_guard() {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %sum = scf.for %i = %c0 to %c2 step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %dot = ttng.warp_group_dot %b, %b, %acc {isAsync = true} : !buffer * !buffer -> !acc
      %next = ttng.warp_group_dot_wait %dot {pendings = 1 : i32} : !acc
      scf.yield %next : !acc
    }
    %done = ttng.warp_group_dot_wait %sum {pendings = 0 : i32} : !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_tile_that_is_also_loaded_has_one_slot_too_few
// CHECK: pendings = 1
// CHECK-NEXT: pendings = 0
// CHECK-NEXT: scf.if
// CHECK: whose operand the next copy overwrites
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_tile_that_is_also_loaded_has_one_slot_too_few(%n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %true = arith.constant true
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = ttg.local_load %b : !buffer -> !tile
      %dot = ttng.warp_group_dot %b, %b, %acc {isAsync = true} : !buffer * !buffer -> !acc
      %next = ttng.warp_group_dot_wait %dot {pendings = 1 : i32} : !acc
      scf.if %true {
        %early = ttng.warp_group_dot_wait %next {pendings = 0 : i32} : !acc
      }
      scf.yield %next : !acc
    }
    %done = ttng.warp_group_dot_wait %sum {pendings = 0 : i32} : !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @nothing_in_flight
// CHECK-NOT: scf.if
// CHECK-NOT: applied
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @nothing_in_flight(%n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %dot = ttng.warp_group_dot %b, %b, %acc {isAsync = true} : !buffer * !buffer -> !acc
      %next = ttng.warp_group_dot_wait %dot {pendings = 0 : i32} : !acc
      scf.yield %next : !acc
    }
    %done = ttng.warp_group_dot_wait %sum {pendings = 0 : i32} : !acc
    tt.return
  }
}
