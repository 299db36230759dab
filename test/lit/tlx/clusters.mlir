// RUN: %cases | %opt %tlx_cluster --tlx-unpack --membar --tlx-emit-ptx | FileCheck %s

// -----

// CHECK-LABEL: @the_cluster_meets_before_a_store_but_not_after
// CHECK-SAME: nvvm.cluster_dim = array<i32: 2, 1, 1>
// CHECK: ttng.init_barrier
// CHECK: fence.mbarrier_init
// CHECK: barrier.cluster.arrive.relaxed
// CHECK: barrier.cluster.wait
// CHECK: st.async{{.*}}.v4.b32
// CHECK-NOT: barrier.cluster
// CHECK: tt.return
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @the_cluster_meets_before_a_store_but_not_after(%values: !half) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %bytes = arith.constant 8192 : i32
    %true = arith.constant true
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %bars = tt.call @tlx.alloc_barriers() {count = 1 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    tt.call @tlx.expect(%bar, %true, %bytes) : (!bar, i1, i32) -> ()
    tt.call @tlx.remote_store(%tile, %c1, %bar, %values) : (!tile, i32, !bar, !half) -> ()
    tt.call @tlx.wait(%bar, %c0, %true) : (!bar, i32, i1) -> ()
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_remote_arrival_brings_a_barrier_at_the_end
// CHECK: mapa.shared::cluster{{.*}}mbarrier.arrive.shared::cluster
// CHECK: barrier.cluster.arrive.aligned; barrier.cluster.wait
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_remote_arrival_brings_a_barrier_at_the_end() {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %true = arith.constant true
    %bars = tt.call @tlx.alloc_barriers() {count = 1 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    tt.call @tlx.arrive.remote(%bar, %true, %c1) {count = 1 : i32} : (!bar, i1, i32) -> ()
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_authors_barrier_stands_in_for_ours
// CHECK-NOT: relaxed
// CHECK: barrier.cluster.arrive.aligned
// CHECK-COUNT-1: multicast::cluster
// CHECK-NOT: barrier.cluster
// CHECK: tt.return
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @the_authors_barrier_stands_in_for_ours(%desc: !desc, %targets: i32) {
    %c0 = arith.constant 0 : i32
    %bytes = arith.constant 8192 : i32
    %true = arith.constant true
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %bars = tt.call @tlx.alloc_barriers() {count = 1 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    tt.call @tlx.expect(%bar, %true, %bytes) : (!bar, i1, i32) -> ()
    tt.call @tlx.cluster_barrier() : () -> ()
    tt.call @tlx.descriptor_load(%desc, %tile, %bar, %true, %targets, %c0, %c0) {multicast = 1 : i32} : (!desc, !tile, !bar, i1, i32, i32, i32) -> ()
    tt.return
  }
}

// -----

// CHECK-LABEL: @idle_warps_pass_the_barrier_too
// CHECK: default
// CHECK: barrier.cluster
// CHECK: partition0{{.*}}num_warps(1)
// CHECK: barrier.cluster
// CHECK: partition1{{.*}}num_warps(2)
// CHECK: barrier.cluster
// CHECK: partition2{{.*}}num_warps(1)
// CHECK: barrier.cluster
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @idle_warps_pass_the_barrier_too() {
    tt.call @tlx.cluster_barrier() : () -> ()
    %tasks = tt.call @tlx.tasks() : () -> i32
    %default = tt.call @tlx.task(%tasks) {is_default = 1 : i32} : (i32) -> i1
    scf.if %default {
    }
    %worker = tt.call @tlx.task(%tasks) {warps = 1 : i32} : (i32) -> i1
    scf.if %worker {
    }
    tt.return
  }
}
