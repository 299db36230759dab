// The planner says in which launches a producer does not pay.
// RUN: %opt --plan-producer='ctas=1 num-stages=3 persistent=false' | FileCheck %s --implicit-check-not=short_
// RUN: %opt --plan-producer='ctas=1 num-stages=2 persistent=false' | FileCheck %s --check-prefix=SHALLOW --implicit-check-not=short_

// Triton's pipeliner does not keep up with two stages.
// SHALLOW-COUNT-3: warp-pipeline: applied

// -----

// CHECK: a_bound_from_one_argument
// CHECK: in a launch with argument 2 under 1921
// CHECK: found: short_below 2 1921
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_bound_from_one_argument(%desc: !desc, %other: i32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c127 = arith.constant 127 : i32
    %c128 = arith.constant 128 : i32
    %rounded = arith.addi %n, %c127 : i32
    %count = arith.divsi %rounded, %c128 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %count step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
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

// -----

// CHECK: a_bound_from_two
// CHECK: warp-pipeline: applied
// CHECK-NOT: instead
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_bound_from_two(%desc: !desc, %m: i32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %count = arith.muli %m, %n : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %count step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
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

// -----

// CHECK: a_constant_bound
// CHECK: declined{{.*}}a CTA sums only 1024 terms, where it takes 2048
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_constant_bound(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %count = arith.constant 8 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %count step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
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
