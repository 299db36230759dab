// RUN: %cases | not %opt %tlx_cluster 2>&1 | FileCheck %s

// -----

// CHECK: all dots and commits of a kernel have two_ctas=True, as at line {{[0-9]+}}, or none does
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @a_commit_of_one_cta_beside_a_pairs_dot() {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %bars = tt.call @tlx.alloc_barriers() {count = 1 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %talls = tt.call @tlx.alloc.tall() : () -> !talls
    %tall = tt.call @tlx.view.tall(%talls, %c0) : (!talls, i32) -> !tall
    %sums = tt.call @tlx.alloc.sums() : () -> !sums
    %sum = tt.call @tlx.view.sum(%sums, %c0) : (!sums, i32) -> !sum
    tt.call @tlx.mma.pair(%tall, %tile, %sum, %true, %true, %bar) {is_async = 1 : i32, paired = 1 : i32} : (!tall, !tile, !sum, i1, i1, !bar) -> ()
    tt.call @tlx.commit_dots(%bar) : (!bar) -> ()
    tt.return
  }
}

// -----

// CHECK: this needs a multiple of 4 warps, and runs on 2
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @too_few_warps_for_all_lanes() {
    %c0 = arith.constant 0 : i32
    %shorts = tt.call @tlx.alloc.short() : () -> !shorts
    %short = tt.call @tlx.view.short(%shorts, %c0) : (!shorts, i32) -> !short
    %tasks = tt.call @tlx.tasks() : () -> i32
    %main = tt.call @tlx.task(%tasks) {is_default = 1 : i32, warps = 4 : i32} : (i32) -> i1
    %worker = tt.call @tlx.task(%tasks) {warps = 2 : i32} : (i32) -> i1
    scf.if %worker {
      %values = tt.call @tlx.tensor_load(%short) : (!short) -> !acc
    }
    tt.return
  }
}
