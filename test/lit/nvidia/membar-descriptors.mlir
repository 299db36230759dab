// RUN: %opt --membar='lower=true' | FileCheck %s --check-prefixes=CHECK%if triton-3.6 || triton-3.7 %{,OLD%}

// -----

// CHECK-LABEL: @the_first_dot_may_be_skipped
// CHECK-NOT: ttg.memdesc_reinterpret
// CHECK: ttng.warp_group_dot
// OLD: %nsmid
// OLD: ttg.memdesc_reinterpret
// OLD: ttg.memdesc_index
// CHECK-NOT: ttg.memdesc_reinterpret
// CHECK: ttng.warp_group_dot
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @the_first_dot_may_be_skipped(%taken: i1) {
    %zero = arith.constant dense<0.0> : !acc
    %a = ttg.local_alloc {allocation.offset = 0 : i32} : () -> !buffer
    %b = ttg.local_alloc {allocation.offset = 32768 : i32} : () -> !buffer
    cf.cond_br %taken, ^first, ^second
  ^first:
    %one = ttng.warp_group_dot %a, %a, %zero : !buffer * !buffer -> !acc
    cf.br ^second
  ^second:
    %two = ttng.warp_group_dot %a, %b, %zero : !buffer * !buffer -> !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_first_dot_always_runs
// CHECK-NOT: ttg.memdesc_reinterpret
// CHECK: tt.return
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @the_first_dot_always_runs(%taken: i1) {
    %zero = arith.constant dense<0.0> : !acc
    %a = ttg.local_alloc {allocation.offset = 0 : i32} : () -> !buffer
    %b = ttg.local_alloc {allocation.offset = 32768 : i32} : () -> !buffer
    cf.br ^first
  ^first:
    %one = ttng.warp_group_dot %a, %a, %zero : !buffer * !buffer -> !acc
    cf.br ^second
  ^second:
    %two = ttng.warp_group_dot %a, %b, %zero : !buffer * !buffer -> !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_dots_read_different_buffers
// CHECK-NOT: ttg.memdesc_reinterpret
// CHECK: tt.return
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @the_dots_read_different_buffers(%taken: i1) {
    %zero = arith.constant dense<0.0> : !acc
    %a = ttg.local_alloc {allocation.offset = 0 : i32} : () -> !buffer
    %b = ttg.local_alloc {allocation.offset = 32768 : i32} : () -> !buffer
    cf.cond_br %taken, ^first, ^second
  ^first:
    %one = ttng.warp_group_dot %a, %a, %zero : !buffer * !buffer -> !acc
    cf.br ^second
  ^second:
    %two = ttng.warp_group_dot %b, %b, %zero : !buffer * !buffer -> !acc
    tt.return
  }
}
