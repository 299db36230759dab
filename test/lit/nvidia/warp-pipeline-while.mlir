// RUN: %opt --warp-pipeline='persistent=false' | FileCheck %s

// -----

// CHECK-LABEL: @a_loop_that_counts_is_a_for_loop
// CHECK-NOT: scf.while
// CHECK: default {
// CHECK: scf.for {{.*}} to %arg2
// CHECK: ttng.warp_group_dot {{.*}}isAsync = true
// CHECK-NOT: scf.while
// CHECK: warp-pipeline: applied
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_loop_that_counts_is_a_for_loop(%desc: !desc, %counter: !tt.ptr<i32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum:2 = scf.while (%k = %c0, %so_far = %zero) : (i32, !acc) -> (!acc, i32) {
      %more = arith.cmpi slt, %k, %n : i32
      scf.condition(%more) %so_far, %k : !acc, i32
    } do {
    ^bb0(%acc: !acc, %i: i32):
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %later = arith.addi %i, %c1 : i32
      scf.yield %later, %next : i32, !acc
    }
    %half = arith.truncf %sum#0 : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_step_of_unknown_sign
// CHECK-NOT: ttg.warp_specialize
// CHECK: declined{{.*}}does not count up to a bound
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_step_of_unknown_sign(%desc: !desc, %counter: !tt.ptr<i32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum:2 = scf.while (%k = %c0, %so_far = %zero) : (i32, !acc) -> (!acc, i32) {
      %more = arith.cmpi slt, %k, %n : i32
      scf.condition(%more) %so_far, %k : !acc, i32
    } do {
    ^bb0(%acc: !acc, %i: i32):
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %later = arith.addi %i, %n : i32
      scf.yield %later, %next : i32, !acc
    }
    %half = arith.truncf %sum#0 : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @another_test
// CHECK-NOT: ttg.warp_specialize
// CHECK: declined{{.*}}does not count up to a bound
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @another_test(%desc: !desc, %counter: !tt.ptr<i32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum:2 = scf.while (%k = %c0, %so_far = %zero) : (i32, !acc) -> (!acc, i32) {
      %more = arith.cmpi ne, %k, %n : i32
      scf.condition(%more) %so_far, %k : !acc, i32
    } do {
    ^bb0(%acc: !acc, %i: i32):
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %later = arith.addi %i, %c1 : i32
      scf.yield %later, %next : i32, !acc
    }
    %half = arith.truncf %sum#0 : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @both_sides_repeat_an_outer_loop
// CHECK: default {
// CHECK: scf.while
// CHECK-NOT: tt.descriptor_load
// CHECK: ttng.warp_group_dot
// CHECK: partition0
// CHECK: scf.while
// CHECK: ttng.async_tma_copy_global_to_local
// CHECK: loads wait for the stores before them
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @both_sides_repeat_an_outer_loop(%desc: !desc, %counter: !tt.ptr<i32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %end = scf.while (%k = %c0) : (i32) -> i32 {
      %more = arith.cmpi slt, %k, %n : i32
      scf.condition(%more) %k : i32
    } do {
    ^bb0(%start: i32):
      %sum = scf.for %i = %start to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
        %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
        %b = ttg.local_alloc %tile : (!tile) -> !operand
        %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
        scf.yield %next : !acc
      }
      %half = arith.truncf %sum : !acc to !half
      %out = ttg.convert_layout %half : !half -> !tile
      tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
      %twice = arith.addi %start, %start : i32
      %later = arith.addi %twice, %c1 : i32
      scf.yield %later : i32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_outer_loop_that_draws_its_work
// CHECK-NOT: ttg.warp_specialize
// CHECK: declined{{.*}}the producer cannot repeat this tt.atomic_rmw
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @an_outer_loop_that_draws_its_work(%desc: !desc, %counter: !tt.ptr<i32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %end = scf.while (%k = %c0) : (i32) -> i32 {
      %more = arith.cmpi slt, %k, %n : i32
      scf.condition(%more) %k : i32
    } do {
    ^bb0(%start: i32):
      %sum = scf.for %i = %start to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
        %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
        %b = ttg.local_alloc %tile : (!tile) -> !operand
        %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
        scf.yield %next : !acc
      }
      %half = arith.truncf %sum : !acc to !half
      %out = ttg.convert_layout %half : !half -> !tile
      tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
      %later = tt.atomic_rmw add, relaxed, gpu, %counter, %c1 : (!tt.ptr<i32>, i32) -> i32
      scf.yield %later : i32
    }
    tt.return
  }
}
