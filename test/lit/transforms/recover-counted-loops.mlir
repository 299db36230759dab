// RUN: %opt --recover-counted-loops | FileCheck %s

// -----

// CHECK-LABEL: @a_loop_that_counts
// CHECK-NOT: scf.while
// CHECK: scf.for %[[I:.*]] = %c0_i32 to %arg1 step %c1_i32
// CHECK: tt.descriptor_load %arg0[%[[I]],
// CHECK: tt.num_stages = 1
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_loop_that_counts(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %end:2 = scf.while (%k = %c0, %so_far = %zero) : (i32, !acc) -> (!acc, i32) {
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
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_step_of_unknown_sign
// CHECK: scf.while
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_step_of_unknown_sign(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %end:2 = scf.while (%k = %c0, %so_far = %zero) : (i32, !acc) -> (!acc, i32) {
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
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_test_that_the_counter_may_pass
// CHECK: scf.while
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_test_that_the_counter_may_pass(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %end:2 = scf.while (%k = %c0, %so_far = %zero) : (i32, !acc) -> (!acc, i32) {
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
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_loop_without_an_mma
// CHECK: scf.while
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_loop_without_an_mma(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %end:2 = scf.while (%k = %c0, %so_far = %zero) : (i32, !acc) -> (!acc, i32) {
      %more = arith.cmpi slt, %k, %n : i32
      scf.condition(%more) %so_far, %k : !acc, i32
    } do {
    ^bb0(%acc: !acc, %i: i32):
      %next = arith.addf %acc, %acc : !acc
      %later = arith.addi %i, %c1 : i32
      scf.yield %later, %next : i32, !acc
    }
    tt.return
  }
}
