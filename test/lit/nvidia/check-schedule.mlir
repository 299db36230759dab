// RUN: sed '/^module /e cat %S/Inputs/blackwell.mlir %S/Inputs/square.mlir' %s > %t.mlir
// RUN: sed '/^.. -----/r %S/Inputs/aliases.mlir' %t.mlir | warpweave opt - --split-input-file --report --check-schedule | FileCheck %s

// -----

// CHECK-NOT: ww.f
// CHECK: @each_mma_is_awaited_with_its_own_parity
// CHECK-NOT: check-schedule:
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @each_mma_is_awaited_with_its_own_parity(%n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %true = arith.constant true
    %a = ttg.local_alloc : () -> !square
    %sums = ttng.tmem_alloc : () -> !sums
    %done = ttg.local_alloc : () -> !mbarrier
    ttng.init_barrier %done, 1 : !mbarrier
    cf.br ^test(%c0 : i32)
  ^test(%i: i32):
    %runs = arith.cmpi slt, %i, %n : i32
    cf.cond_br %runs, ^body, ^end
  ^body:
    ttng.tc_gen5_mma %a, %a, %sums, %true, %true, %done[%true] {is_async} : !square, !square, !sums, !mbarrier
    %parity = arith.andi %i, %c1 : i32
    ttng.wait_barrier %done, %parity : !mbarrier
    %next = arith.addi %i, %c1 : i32
    cf.br ^test(%next : i32)
  ^end:
    %values = ttng.tmem_load %sums : !sums -> !values
    tt.return
  }
}

// -----

// It takes a second iteration to show.
// CHECK: @a_parity_that_never_flips
// CHECK: check-schedule: applied{{.*}}this wait can pass early
// CHECK-NEXT: found: faulty
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @a_parity_that_never_flips(%n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %true = arith.constant true
    %a = ttg.local_alloc : () -> !square
    %sums = ttng.tmem_alloc : () -> !sums
    %done = ttg.local_alloc : () -> !mbarrier
    ttng.init_barrier %done, 1 : !mbarrier
    cf.br ^test(%c0 : i32)
  ^test(%i: i32):
    %runs = arith.cmpi slt, %i, %n : i32
    cf.cond_br %runs, ^body, ^end
  ^body:
    ttng.tc_gen5_mma %a, %a, %sums, %true, %true, %done[%true] {is_async} : !square, !square, !sums, !mbarrier
    ttng.wait_barrier %done, %c0 : !mbarrier
    %next = arith.addi %i, %c64 : i32
    cf.br ^test(%next : i32)
  ^end:
    tt.return
  }
}

// -----

// CHECK: @an_accumulator_is_read_ahead_of_the_wait
// CHECK: check-schedule: applied{{.*}}an MMA may still write the memory
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @an_accumulator_is_read_ahead_of_the_wait() {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %a = ttg.local_alloc : () -> !square
    %sums = ttng.tmem_alloc : () -> !sums
    %done = ttg.local_alloc : () -> !mbarrier
    ttng.init_barrier %done, 1 : !mbarrier
    ttng.tc_gen5_mma %a, %a, %sums, %true, %true, %done[%true] {is_async} : !square, !square, !sums, !mbarrier
    %values = ttng.tmem_load %sums : !sums -> !values
    ttng.wait_barrier %done, %c0 : !mbarrier
    tt.return
  }
}

// -----

// CHECK: @a_wait_for_an_mma_that_is_skipped
// CHECK: check-schedule: applied{{.*}}this wait never ends
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @a_wait_for_an_mma_that_is_skipped(%n: i32) {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %runs = arith.cmpi sgt, %n, %c0 : i32
    %a = ttg.local_alloc : () -> !square
    %sums = ttng.tmem_alloc : () -> !sums
    %done = ttg.local_alloc : () -> !mbarrier
    ttng.init_barrier %done, 1 : !mbarrier
    ttng.tc_gen5_mma %a, %a, %sums, %true, %runs, %done[%true] {is_async} : !square, !square, !sums, !mbarrier
    ttng.wait_barrier %done, %c0 : !mbarrier
    tt.return
  }
}

// -----

// CHECK: @an_operand_from_registers_needs_a_fence
// CHECK-NOT: check-schedule:
// CHECK: found: unfenced 0{{$}}
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @an_operand_from_registers_needs_a_fence(%tile: tensor<128x128xf16, #lanes>) {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %a = ttg.local_alloc %tile : (tensor<128x128xf16, #lanes>) -> !square
    %sums = ttng.tmem_alloc : () -> !sums
    %done = ttg.local_alloc : () -> !mbarrier
    ttng.init_barrier %done, 1 : !mbarrier
    ttng.tc_gen5_mma %a, %a, %sums, %true, %true, %done[%true] {is_async} : !square, !square, !sums, !mbarrier
    ttng.wait_barrier %done, %c0 : !mbarrier
    tt.return
  }
}

// -----

// CHECK: @an_op_that_is_not_known
// CHECK: check-schedule: declined{{.*}}the accesses of ttng.async_copy_mbarrier_arrive are not known
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @an_op_that_is_not_known() {
    %true = arith.constant true
    %a = ttg.local_alloc : () -> !square
    %sums = ttng.tmem_alloc : () -> !sums
    %done = ttg.local_alloc : () -> !mbarrier
    ttng.async_copy_mbarrier_arrive %done : !mbarrier
    ttng.tc_gen5_mma %a, %a, %sums, %true, %true, %done[%true] {is_async} : !square, !square, !sums, !mbarrier
    tt.return
  }
}
