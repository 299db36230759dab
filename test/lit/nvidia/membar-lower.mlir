// RUN: %opt --membar='lower=true' | FileCheck %s

// -----

// CHECK-LABEL: @arrivals_bring_no_barrier_of_their_own
// CHECK: mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], 64
// CHECK: warpGroupLocal
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK: mbarrier.arrive.shared::cta.b64 _, [$0], 1
// CHECK-NOT: ttng.arrive_barrier
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @arrivals_bring_no_barrier_of_their_own() {
    %true = arith.constant true
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %bar = ttg.local_alloc : () -> !mbarrier
    ttng.barrier_expect %bar, 64, %true : !mbarrier
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32} : !acc
    ttng.arrive_barrier %bar, 1 : !mbarrier
    tt.return
  }
}
