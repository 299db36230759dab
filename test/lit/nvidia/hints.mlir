// RUN: %opt --judge-hint | FileCheck %s
// RUN: %opt --drop-hint | FileCheck %s --check-prefix=DROP

// -----

// CHECK-LABEL: @triton_specialises_descriptors_rightly
// CHECK: found: sound_hint
// DROP-LABEL: @triton_specialises_descriptors_rightly
// DROP-NOT: tt.warp_specialize
// DROP: warp-pipeline: declined{{.*}}is ignored
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @triton_specialises_descriptors_rightly(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc4
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc4) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile4
      %b = ttg.local_alloc %tile : (!tile4) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc4
      scf.yield %next : !acc4
    } {tt.warp_specialize}
    %half = arith.truncf %sum : !acc4 to !half4
    %out = ttg.convert_layout %half : !half4 -> !tile4
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile4
    tt.return
  }
}

// -----

// CHECK-LABEL: @it_miscompiles_a_store_by_pointers
// CHECK: found: suits_two_groups
// CHECK-NEXT: found: unsound_hint
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @it_miscompiles_a_store_by_pointers(%desc: !desc, %n: i32, %p: tensor<128x128x!tt.ptr<f16>, #mma4>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc4
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc4) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile4
      %b = ttg.local_alloc %tile : (!tile4) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc4
      scf.yield %next : !acc4
    } {tt.warp_specialize}
    %half = arith.truncf %sum : !acc4 to !half4
    tt.store %p, %half : tensor<128x128x!tt.ptr<f16>, #mma4>
    tt.return
  }
}

// -----

// CHECK-LABEL: @foreign_code_keeps_its_warps
// CHECK-NOT: suits_two_groups
// CHECK: found: unsound_hint
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @foreign_code_keeps_its_warps(%desc: !desc, %n: i32, %p: tensor<128x128x!tt.ptr<f16>, #mma4>, %one: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc4
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc4) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile4
      %b = ttg.local_alloc %tile : (!tile4) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc4
      scf.yield %next : !acc4
    } {tt.warp_specialize}
    %half = arith.truncf %sum : !acc4 to !half4
    tt.store %p, %half : tensor<128x128x!tt.ptr<f16>, #mma4>
    %r = tt.extern_elementwise %one {libname = "", libpath = "", pure = false, symbol = "barrier_all"} : (i32) -> i32
    tt.return
  }
}

// -----

// CHECK-LABEL: @it_ignores_the_hint_with_8_warps
// CHECK-NOT: found:
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @it_ignores_the_hint_with_8_warps(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    } {tt.warp_specialize}
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}
