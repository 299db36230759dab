// RUN: %cases | %opt %tlx_cluster --tlx-unpack --tlx-emit-ptx | FileCheck %s

// The constants of the descriptors are those that Meta's fork emits for the same dots.

// -----

// CHECK-LABEL: @a_pair_meets_around_its_tensor_memory
// CHECK: barrier.cluster.wait
// CHECK: tcgen05.alloc.cta_group::2
// CHECK: ld.shared.b32
// CHECK-NOT: ttng.tmem_alloc
// CHECK: tcgen05.commit.cta_group::2{{.*}}multicast::cluster
// CHECK: barrier.cluster.arrive.aligned; barrier.cluster.wait
// CHECK: tcgen05.dealloc.cta_group::2
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @a_pair_meets_around_its_tensor_memory() {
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
    tt.return
  }
}

// -----

// CHECK-LABEL: @b_by_rows_advances_16_rows_a_step
// CHECK: arith.constant 270598160 : i32
// CHECK: arith.constant 4611756662049472512 : i64
// CHECK: arith.constant 4611756662049472514 : i64
// CHECK: arith.constant 4611756662049472512 : i64
// CHECK: arith.constant 4611756662049472640 : i64
// CHECK: tcgen05.mma.cta_group::2.kind::f16
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @b_by_rows_advances_16_rows_a_step() {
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
    tt.return
  }
}

// -----

// CHECK-LABEL: @b_by_columns_advances_32_bytes_a_step
// CHECK: arith.constant 270532624 : i32
// CHECK-COUNT-2: arith.constant 4611756662049472518 : i64
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @b_by_columns_advances_32_bytes_a_step() {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %true = arith.constant true
    %bars = tt.call @tlx.alloc_barriers() {count = 1 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %talls = tt.call @tlx.alloc.tall() : () -> !talls
    %tall = tt.call @tlx.view.tall(%talls, %c0) : (!talls, i32) -> !tall
    %sums = tt.call @tlx.alloc.sums() : () -> !sums
    %sum = tt.call @tlx.view.sum(%sums, %c0) : (!sums, i32) -> !sum
    %turned = tt.call @tlx.trans(%tile, %c1, %c0) : (!tile, i32, i32) -> !tile
    tt.call @tlx.mma.pair(%tall, %turned, %sum, %true, %true, %bar) {is_async = 1 : i32, paired = 1 : i32} : (!tall, !tile, !sum, i1, i1, !bar) -> ()
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_paired_load_counts_on_the_even_cta
// CHECK: %[[RANK:.*]] = tt.elementwise_inline_asm {{.*}}%cluster_ctarank
// CHECK: %[[MASK:.*]] = arith.constant -2
// CHECK: arith.andi %[[RANK]], %[[MASK]]
// CHECK: mapa.shared::cluster{{.*}}complete_tx::bytes.cta_group::2
// CHECK: barrier.cluster.arrive.aligned; barrier.cluster.wait
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @a_paired_load_counts_on_the_even_cta(%desc: !desc) {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %bytes = arith.constant 16384 : i32
    %bars = tt.call @tlx.alloc_barriers() {count = 1 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    tt.call @tlx.expect(%bar, %true, %bytes) : (!bar, i1, i32) -> ()
    tt.call @tlx.descriptor_load(%desc, %tile, %bar, %true, %c0, %c0, %c0) {paired = 1 : i32} : (!desc, !tile, !bar, i1, i32, i32, i32) -> ()
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_response_is_fenced_before_the_next_request
// CHECK: try_cancel{{.*}}multicast::cluster::all.b128
// CHECK: %[[ID:.*]] = llvm.inline_asm {{.*}}is_canceled{{.*}}get_first_ctaid::y
// CHECK: tt.store {{.*}}%[[ID]]
// CHECK: ttng.fence_async_shared
// CHECK: try_cancel
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @a_response_is_fenced_before_the_next_request(%out: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %bytes = arith.constant 16 : i32
    %bars = tt.call @tlx.alloc_barriers() {count = 1 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    %responses = tt.call @tlx.alloc.responses() : () -> !responses
    %response = tt.call @tlx.view.response(%responses, %c0) : (!responses, i32) -> !response
    tt.call @tlx.expect(%bar, %true, %bytes) : (!bar, i1, i32) -> ()
    tt.call @tlx.try_cancel(%response, %bar, %true) {multicast = 1 : i32} : (!response, !bar, i1) -> ()
    tt.call @tlx.wait(%bar, %c0, %true) : (!bar, i32, i1) -> ()
    %id = tt.call @tlx.cancelled_id(%response) {axis = 1 : i32} : (!response) -> i32
    tt.store %out, %id : !tt.ptr<i32>
    tt.call @tlx.try_cancel(%response, %bar, %true) {multicast = 1 : i32} : (!response, !bar, i1) -> ()
    tt.return
  }
}
