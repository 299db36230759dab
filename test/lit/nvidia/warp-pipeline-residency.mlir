// RUN: %opt --warp-pipeline='least-ctas=2' | FileCheck %s

// -----

// CHECK-LABEL: @two_ctas_leave_no_room_for_the_ring
// CHECK-NOT: ttg.warp_specialize
// CHECK: fewer than stock's 2 CTAs would share an SM
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @two_ctas_leave_no_room_for_the_ring(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %other = tt.descriptor_load %desc[%c0, %i] : !desc -> !tile
      %a = ttg.local_alloc %other : (!tile) -> !operand
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %a, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}
