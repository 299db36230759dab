// RUN: %opt --await-register-operands=each=true | FileCheck %s
// RUN: %opt --await-register-operands | FileCheck %s --check-prefix=LAST

// -----

// CHECK-LABEL: @the_left_operand_is_in_registers
// CHECK: %[[DOT:.*]] = ttng.warp_group_dot
// CHECK-NEXT: %[[DONE:.*]] = ttng.warp_group_dot_wait %[[DOT]] {pendings = 0
// CHECK-NEXT: ttng.warp_group_dot_wait %[[DONE]]
// CHECK: awaited at once
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @the_left_operand_is_in_registers(%a: !left) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %a, %b, %zero {isAsync = true} : !left * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @both_are_in_shared_memory
// CHECK-COUNT-1: ttng.warp_group_dot_wait
// CHECK-NOT: ttng.warp_group_dot_wait
// CHECK-NOT: awaited
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @both_are_in_shared_memory() {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    tt.return
  }
}

// -----

// LAST-NOT: each iteration waits
// LAST: @a_dot_stays_in_flight
// LAST: %[[OLDER:.*]] = ttng.warp_group_dot_wait %{{.*}} {pendings = 1
// LAST-NEXT: %[[DONE:.*]] = ttng.warp_group_dot_wait %[[OLDER]] {pendings = 0
// LAST-NEXT: scf.yield %[[DONE]]
// LAST: each iteration waits
// CHECK-LABEL: @a_dot_stays_in_flight
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_dot_stays_in_flight(%a: !left, %n: i32) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %sum = scf.for %i = %n to %n step %n iter_args(%acc = %zero) -> (!acc) : i32 {
      %dot = ttng.warp_group_dot %a, %b, %acc {isAsync = true} : !left * !buffer -> !acc
      %older = ttng.warp_group_dot_wait %dot {pendings = 1 : i32} : !acc
      scf.yield %older : !acc
    }
    tt.return
  }
}
