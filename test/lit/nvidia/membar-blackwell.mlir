// RUN: sed '/^module /e cat %S/Inputs/blackwell.mlir' %s > %t.mlir
// RUN: sed '/^.. -----/r %S/Inputs/aliases.mlir' %t.mlir | warpweave opt - --split-input-file --report --membar \
// RUN:   | FileCheck %s --check-prefixes=CHECK,%if triton-3.6 || triton-3.7 %{OLD%} %else %{NEW%}

// -----

// From Triton 3.8, an arrive's lowering starts with a barrier.
// CHECK-LABEL: @an_arrive_follows_the_loads_of_all_warps
// CHECK: ttng.tmem_load
// OLD-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: ttng.arrive_barrier
// OLD: membar: applied{{.*}}one thread signals this mbarrier for warps that must be done first
// NEW: membar: declined{{.*}}Triton's own barriers are enough
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @an_arrive_follows_the_loads_of_all_warps() {
    %sums = ttng.tmem_alloc : () -> !sums
    %drained = ttg.local_alloc : () -> !mbarrier
    ttg.warp_specialize()
    default {
      %values = ttng.tmem_load %sums : !sums -> !values
      ttng.arrive_barrier %drained, 1 : !mbarrier
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      ttg.warp_return
    } : () -> ()
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_commit_cannot_lap_a_warp_that_waits
// CHECK: ttng.wait_barrier
// OLD-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: ttng.tc_gen5_commit
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @a_commit_cannot_lap_a_warp_that_waits(%phase: i32) {
    %sums = ttng.tmem_alloc : () -> !sums
    %done = ttg.local_alloc : () -> !mbarrier
    ttng.wait_barrier %done, %phase : !mbarrier
    ttng.tc_gen5_commit %done : !mbarrier
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_mma_follows_the_loads_of_its_accumulator
// CHECK: ttng.tmem_load
// CHECK: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: ttng.tc_gen5_mma
// CHECK: membar: applied{{.*}}one thread starts this
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @an_mma_follows_the_loads_of_its_accumulator() {
    %true = arith.constant true
    %b = ttg.local_alloc : () -> !buffer
    %sums = ttng.tmem_alloc {tensor_memory_col_offset = 0 : i32, tensor_memory_row_offset = 0 : i32} : () -> !sums
    %values = ttng.tmem_load %sums : !sums -> !values
    ttng.tc_gen5_mma %b, %b, %sums, %true, %true {is_async} : !buffer, !buffer, !sums
    tt.return
  }
}

// -----

// CHECK-LABEL: @other_columns_need_no_barrier
// CHECK-NOT: barrier
// CHECK: tt.return
// CHECK: membar: declined{{.*}}Triton's own barriers are enough
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @other_columns_need_no_barrier() {
    %true = arith.constant true
    %b = ttg.local_alloc : () -> !buffer
    %old = ttng.tmem_alloc {tensor_memory_col_offset = 0 : i32, tensor_memory_row_offset = 0 : i32} : () -> !sums
    %new = ttng.tmem_alloc {tensor_memory_col_offset = 128 : i32, tensor_memory_row_offset = 0 : i32} : () -> !sums
    %values = ttng.tmem_load %old : !sums -> !values
    ttng.tc_gen5_mma %b, %b, %new, %true, %true {is_async} : !buffer, !buffer, !sums
    tt.return
  }
}

// -----

// CHECK-LABEL: @calls_are_declined
// CHECK: membar: declined{{.*}}a function is called that is not inlined
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @calls_are_declined() {
    %sums = ttng.tmem_alloc : () -> !sums
    tt.call @elsewhere() : () -> ()
    tt.return
  }
  tt.func private @elsewhere() {
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_operand_is_not_refilled_under_its_mma
// CHECK: scf.for
// CHECK-NEXT: ttng.wait_barrier
// CHECK-NEXT: ttg.local_alloc
// CHECK: membar: applied{{.*}}the wait for the previous MMA moved ahead
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @an_operand_is_not_refilled_under_its_mma(%values: !values, %iterations: i32) {
    %true = arith.constant true
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %sums = ttng.tmem_alloc : () -> !sums
    %ring = ttg.local_alloc : () -> !ring
    %done = ttg.memdesc_index %ring[%c1] : !ring -> !mbarrier
    %tile = arith.truncf %values : !values to tensor<128x128xf16, #lanes>
    %first = ttg.local_alloc %tile : (tensor<128x128xf16, #lanes>) -> !operand
    %last:2 = scf.for %iteration = %c0 to %iterations step %c1 iter_args(%read = %first, %signal = %done) -> (!operand, !mbarrier) : i32 {
      %b = ttg.local_alloc %tile : (tensor<128x128xf16, #lanes>) -> !operand
      %slot = ttg.memdesc_index %ring[%iteration] : !ring -> !mbarrier
      ttng.tc_gen5_mma %b, %b, %sums, %true, %true, %slot[%true] {is_async} : !operand, !operand, !sums, !mbarrier
      ttng.wait_barrier %signal, %iteration deps %read : !mbarrier, !operand
      scf.yield %b, %slot : !operand, !mbarrier
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_wait_stays_behind_its_own_commit
// CHECK: ttng.tc_gen5_commit
// CHECK: ttng.wait_barrier
// CHECK: membar: declined{{.*}}whose wait cannot come earlier
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @a_wait_stays_behind_its_own_commit(%values: !values, %iterations: i32) {
    %true = arith.constant true
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %sums = ttng.tmem_alloc : () -> !sums
    %ring = ttg.local_alloc : () -> !ring
    %done = ttg.memdesc_index %ring[%c1] : !ring -> !mbarrier
    %tile = arith.truncf %values : !values to tensor<128x128xf16, #lanes>
    %first = ttg.local_alloc %tile : (tensor<128x128xf16, #lanes>) -> !operand
    %last:2 = scf.for %iteration = %c0 to %iterations step %c1 iter_args(%read = %first, %signal = %done) -> (!operand, !mbarrier) : i32 {
      %b = ttg.local_alloc %tile : (tensor<128x128xf16, #lanes>) -> !operand
      %slot = ttg.memdesc_index %ring[%iteration] : !ring -> !mbarrier
      ttng.tc_gen5_mma %b, %b, %sums, %true, %true, %slot[%true] {is_async} : !operand, !operand, !sums, !mbarrier
      ttng.tc_gen5_commit %signal : !mbarrier
      ttng.wait_barrier %signal, %iteration deps %read : !mbarrier, !operand
      scf.yield %b, %slot : !operand, !mbarrier
    }
    tt.return
  }
}
