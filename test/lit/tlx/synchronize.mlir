// RUN: %cases | %opt %tlx | FileCheck %s

// -----

// CHECK-LABEL: @each_warp_arrives_for_itself
// CHECK: ttng.init_barrier {{.*}}, 16 :
// CHECK-COUNT-2: ttng.arrive_barrier {{.*}}, 8, {{.*}}ww.per_warp
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @each_warp_arrives_for_itself() {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %bars = tt.call @tlx.alloc_barriers() {count = 2 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    %tasks = tt.call @tlx.tasks() : () -> i32
    %default = tt.call @tlx.task(%tasks) {is_default = 1 : i32} : (i32) -> i1
    scf.if %default {
      tt.call @tlx.arrive(%bar, %true) {count = 1 : i32} : (!bar, i1) -> ()
    }
    %worker = tt.call @tlx.task(%tasks) {warps = 8 : i32} : (i32) -> i1
    scf.if %worker {
      tt.call @tlx.arrive(%bar, %true) {count = 1 : i32} : (!bar, i1) -> ()
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_expected_mbarrier_keeps_its_count
// CHECK: ttng.init_barrier {{.*}}, 2 :
// CHECK-NOT: ww.per_warp
// CHECK: tt.return
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @an_expected_mbarrier_keeps_its_count() {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %bars = tt.call @tlx.alloc_barriers() {count = 2 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    tt.call @tlx.expect(%bar, %true, %c0) : (!bar, i1, i32) -> ()
    tt.call @tlx.arrive(%bar, %true) {count = 1 : i32} : (!bar, i1) -> ()
    tt.return
  }
}

// -----

// CHECK-LABEL: @one_fence_precedes_the_handover
// CHECK: default
// CHECK: ttg.local_store
// CHECK-NEXT: ttg.local_store
// CHECK-NEXT: ttng.fence_async_shared
// CHECK-NEXT: ttng.arrive_barrier
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @one_fence_precedes_the_handover(%values: !half, %desc: !desc) {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %bars = tt.call @tlx.alloc_barriers() {count = 1 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    %tasks = tt.call @tlx.tasks() : () -> i32
    %default = tt.call @tlx.task(%tasks) {is_default = 1 : i32} : (i32) -> i1
    scf.if %default {
      tt.call @tlx.store(%tile, %values) : (!tile, !half) -> ()
      tt.call @tlx.store(%tile, %values) : (!tile, !half) -> ()
      tt.call @tlx.arrive(%bar, %true) {count = 1 : i32} : (!bar, i1) -> ()
    }
    %worker = tt.call @tlx.task(%tasks) {warps = 4 : i32} : (i32) -> i1
    scf.if %worker {
      tt.call @tlx.wait(%bar, %c0, %true) : (!bar, i32, i1) -> ()
      tt.call @tlx.descriptor_store(%desc, %tile, %c0, %c0) : (!desc, !tile, i32, i32) -> ()
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @ordinary_accesses_need_no_fence
// CHECK-NOT: fence_async_shared
// CHECK: tt.return
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @ordinary_accesses_need_no_fence(%values: !half) {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %bars = tt.call @tlx.alloc_barriers() {count = 1 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    %tasks = tt.call @tlx.tasks() : () -> i32
    %default = tt.call @tlx.task(%tasks) {is_default = 1 : i32} : (i32) -> i1
    scf.if %default {
      tt.call @tlx.store(%tile, %values) : (!tile, !half) -> ()
      tt.call @tlx.arrive(%bar, %true) {count = 1 : i32} : (!bar, i1) -> ()
    }
    %worker = tt.call @tlx.task(%tasks) {warps = 4 : i32} : (i32) -> i1
    scf.if %worker {
      tt.call @tlx.wait(%bar, %c0, %true) : (!bar, i32, i1) -> ()
      %read = tt.call @tlx.load(%tile) : (!tile) -> !half
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_worker_captures_only_what_it_cannot_compute
// CHECK: requestedRegisters = array<i32: 40>
// CHECK: partition0(%{{[a-z0-9_]+}}: !ttg.memdesc<1x1xi64, {{[^%]*}}) num_warps(1)
// CHECK-DAG: tt.get_program_id
// CHECK-DAG: ttg.memdesc_index
// CHECK: ttng.wait_barrier
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_worker_captures_only_what_it_cannot_compute() {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %bars = tt.call @tlx.alloc_barriers() {count = 1 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    %id = tt.get_program_id x : i32
    %tasks = tt.call @tlx.tasks() : () -> i32
    %default = tt.call @tlx.task(%tasks) {is_default = 1 : i32} : (i32) -> i1
    scf.if %default {
    }
    %worker = tt.call @tlx.task(%tasks) {warps = 1 : i32, registers = 40 : i32} : (i32) -> i1
    scf.if %worker {
      tt.call @tlx.wait(%bar, %id, %true) : (!bar, i32, i1) -> ()
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_task_outlives_its_stores
// CHECK: default
// CHECK: ttng.async_tma_store_wait {pendings = 0
// CHECK-NOT: ttng.async_tma_store_wait
// CHECK: partition0
// CHECK: ttng.async_tma_store_wait {pendings = 1
// CHECK-NEXT: ttng.async_tma_store_wait {pendings = 0
// CHECK-NEXT: ttg.warp_return
// CHECK-NOT: ttng.async_tma_store_wait
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_task_outlives_its_stores(%desc: !desc) {
    %c0 = arith.constant 0 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %tasks = tt.call @tlx.tasks() : () -> i32
    %default = tt.call @tlx.task(%tasks) {is_default = 1 : i32} : (i32) -> i1
    scf.if %default {
      tt.call @tlx.descriptor_store(%desc, %tile, %c0, %c0) : (!desc, !tile, i32, i32) -> ()
      tt.call @tlx.wait_stores() {pendings = 0 : i32} : () -> ()
    }
    %worker = tt.call @tlx.task(%tasks) {warps = 4 : i32} : (i32) -> i1
    scf.if %worker {
      tt.call @tlx.descriptor_store(%desc, %tile, %c0, %c0) : (!desc, !tile, i32, i32) -> ()
      tt.call @tlx.wait_stores() {pendings = 1 : i32} : () -> ()
    }
    tt.return
  }
}
