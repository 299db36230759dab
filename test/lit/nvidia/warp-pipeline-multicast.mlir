// RUN: %opt --warp-pipeline='persistent=false max-ring-bytes=65536' | FileCheck %s
// RUN: %opt --warp-pipeline='persistent=false max-ring-bytes=65536' --membar='lower=true' --tlx-pair-rings --tlx-emit-ptx | FileCheck %s --check-prefix=PTX

// -----

// The consumers of both CTAs free a slot.
// CHECK-LABEL: @two_ctas_take_turns
// CHECK-COUNT-2: ttng.init_barrier %{{.*}}, 130
// CHECK-COUNT-2: ttng.init_barrier %{{.*}}, 16
// CHECK: ttng.arrive_barrier {{.*}}ww.multicast
// CHECK: partition0({{.*}}) num_warps(4)
// CHECK: ttng.barrier_expect %{{.*}}, 32768 {{.*}}ww.multicast
// CHECK: %cluster_ctarank
// CHECK: ttng.async_tma_copy_global_to_local {{.*}}ww.multicast
// CHECK: two CTAs share one tile by multicast

// PTX-LABEL: @two_ctas_take_turns
// PTX-SAME: nvvm.cluster_dim = array<i32: 2, 1, 1>
// PTX: default {
// PTX-NEXT: barrier.cluster.arrive
// PTX: mbarrier.arrive.shared::cta{{.*}}mbarrier.arrive.shared::cluster
// PTX: barrier.cluster.arrive
// PTX-NEXT: ttg.warp_yield
// PTX: partition0
// PTX-NEXT: barrier.cluster.arrive
// PTX-COUNT-2: .multicast::cluster
// PTX: barrier.cluster.arrive
// PTX-NEXT: ttg.warp_return
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @two_ctas_take_turns(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] {ww.multicast = 1 : i32} : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}
