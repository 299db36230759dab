// RUN: %opt --warp-pipeline='persistent=false' | FileCheck %s

// -----

// CHECK-LABEL: @a_bias_that_cannot_be_copied
// CHECK: default {
// CHECK: tt.load
// CHECK: partition0
// CHECK-NOT: ttg.async_copy_global_to_local
// CHECK: slots by TMA{{$}}
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_bias_that_cannot_be_copied(%desc: !desc, %n: i32, %scattered: !pointers) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %product = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %bias = tt.load %scattered : !pointers
      %moved = ttg.convert_layout %bias : !tile -> !half
      %wide = arith.extf %moved : !half to !acc
      %next = arith.addf %product, %wide : !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_operand_that_cannot_be_copied
// CHECK-NOT: ttg.warp_specialize
// CHECK: declined{{.*}}this load cannot be copied asynchronously
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @an_operand_that_cannot_be_copied(%desc: !desc, %n: i32, %scattered: !pointers) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %left = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %a = ttg.local_alloc %left : (!tile) -> !operand
      %right = tt.load %scattered : !pointers
      %b = ttg.local_alloc %right : (!tile) -> !operand
      %next = ttng.warp_group_dot %a, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @nothing_can_be_copied
// CHECK-NOT: ttg.warp_specialize
// CHECK: declined{{.*}}no tile of this loop can be copied asynchronously
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @nothing_can_be_copied(%desc: !desc, %n: i32, %scattered: !pointers) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.load %scattered : !pointers
      %squares = arith.mulf %tile, %tile : !tile
      %b = ttg.local_alloc %squares : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}
