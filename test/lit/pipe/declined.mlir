// Without a plan, the later passes of `warp-pipeline` have nothing to do.
// RUN: %opt --plan-producer --partition-loops --store-own-rows --simplify-addresses --defer-dots --overlap-dots --lower-pipe | FileCheck %s --implicit-check-not=pipe. --implicit-check-not=ttg.warp_specialize

// -----

// CHECK-LABEL: @a_declined_kernel_passes_through
// CHECK: tt.descriptor_load
// CHECK: warp-pipeline: declined{{.*}}no loop holds a wgmma
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_declined_kernel_passes_through(%desc: !desc, %i: i32, %acc: !acc) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
    %b = ttg.local_alloc %tile : (!tile) -> !operand
    %sum = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}
