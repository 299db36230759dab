// RUN: %opt --warp-pipeline | FileCheck %s

// -----

// CHECK-LABEL: @a_dot_in_each_branch
// CHECK: ttg.warp_specialize
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_dot_in_each_branch(%desc: !desc, %n: i32, %restart: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %afresh = arith.cmpi eq, %i, %restart : i32
      %next = scf.if %afresh -> (!acc) {
        %first = ttng.warp_group_dot %b, %b, %zero : !operand * !operand -> !acc
        scf.yield %first : !acc
      } else {
        %more = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
        scf.yield %more : !acc
      }
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_dot_in_one_branch
// CHECK: ttg.warp_specialize
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_dot_in_one_branch(%desc: !desc, %n: i32, %skip: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %wanted = arith.cmpi ne, %i, %skip : i32
      %next = scf.if %wanted -> (!acc) {
        %more = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
        scf.yield %more : !acc
      } else {
        scf.yield %acc : !acc
      }
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}
