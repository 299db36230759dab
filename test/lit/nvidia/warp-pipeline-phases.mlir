// RUN: %opt --warp-pipeline=max-ring-bytes=131072 | FileCheck %s
// RUN: %opt --warp-pipeline | FileCheck %s --check-prefix=ROOM

// -----

// CHECK-LABEL: @two_loops_with_a_store_between
// CHECK: ttg.warp_specialize
// CHECK: tt.store
// CHECK: ttg.warp_specialize
// CHECK: tt.store
// CHECK-COUNT-2: applied{{.*}}for this phase of the kernel
// ROOM: ttg.warp_specialize
// ROOM-NOT: ttg.warp_specialize
// ROOM-COUNT-2: applied{{.*}}TMA; loads wait
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @two_loops_with_a_store_between(%desc: !desc, %to: !pointers, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum0 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile0 = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b0 = ttg.local_alloc %tile0 : (!tile) -> !operand
      %next = ttng.warp_group_dot %b0, %b0, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half0 = arith.truncf %sum0 : !acc to !half
    %out0 = ttg.convert_layout %half0 : !half -> !tile
    tt.store %to, %out0 : !pointers
    %sum1 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile0 = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b0 = ttg.local_alloc %tile0 : (!tile) -> !operand
      %tile1 = tt.descriptor_load %desc[%i, %c1] : !desc -> !tile
      %b1 = ttg.local_alloc %tile1 : (!tile) -> !operand
      %next = ttng.warp_group_dot %b0, %b1, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half1 = arith.truncf %sum1 : !acc to !half
    %out1 = ttg.convert_layout %half1 : !half -> !tile
    tt.store %to, %out1 : !pointers
    tt.return
  }
}
