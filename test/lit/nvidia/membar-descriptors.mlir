// RUN: %opt --membar='lower=true separate-descriptors=true' | FileCheck %s
// RUN: %opt --separate-descriptors | FileCheck %s
// RUN: %opt --separate-descriptors=each=true | FileCheck %s --check-prefix=EACH

// -----

// CHECK-LABEL: @the_first_dot_may_be_skipped
// CHECK-NOT: ttg.memdesc_reinterpret
// CHECK: ttng.warp_group_dot
// CHECK: %nsmid
// CHECK: ttg.memdesc_reinterpret
// CHECK: ttg.memdesc_index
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

// EACH-LABEL: @the_first_dot_always_runs
// EACH: ttng.warp_group_dot
// EACH: ttg.memdesc_reinterpret
// EACH: ttng.warp_group_dot
// EACH: tt.return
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

// -----

!columns = !ttg.memdesc<128x64xf16, #shared, #smem, mutable, 128x128>
!rows = !ttg.memdesc<64x128xf16, #shared, #smem, mutable>

// CHECK-LABEL: @a_slice_is_cut_again
// CHECK: ttng.warp_group_dot
// CHECK: %nsmid
// CHECK: %[[WHOLE:.*]] = ttg.memdesc_index
// CHECK: ttg.memdesc_subslice %[[WHOLE]][0, 64]
// CHECK-NOT: ttg.memdesc_reinterpret
// CHECK: ttng.warp_group_dot
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_slice_is_cut_again(%taken: i1) {
    %zero = arith.constant dense<0.0> : !acc
    %a = ttg.local_alloc {allocation.offset = 0 : i32} : () -> !buffer
    %b = ttg.local_alloc {allocation.offset = 32768 : i32} : () -> !rows
    %c = ttg.local_alloc {allocation.offset = 49152 : i32} : () -> !rows
    %right = ttg.memdesc_subslice %a[0, 64] : !buffer -> !columns
    cf.cond_br %taken, ^first, ^second
  ^first:
    %one = ttng.warp_group_dot %right, %b, %zero : !columns * !rows -> !acc
    cf.br ^second
  ^second:
    %two = ttng.warp_group_dot %right, %c, %zero : !columns * !rows -> !acc
    tt.return
  }
}

// -----

!columns = !ttg.memdesc<128x64xf16, #shared, #smem, mutable, 128x128>
!rows = !ttg.memdesc<64x128xf16, #shared, #smem, mutable>

// CHECK-LABEL: @a_slice_is_chosen
// CHECK-NOT: ttg.memdesc_reinterpret
// CHECK: tt.return
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_slice_is_chosen(%which: i1, %taken: i1) {
    %zero = arith.constant dense<0.0> : !acc
    %a = ttg.local_alloc {allocation.offset = 0 : i32} : () -> !buffer
    %b = ttg.local_alloc {allocation.offset = 32768 : i32} : () -> !rows
    %c = ttg.local_alloc {allocation.offset = 49152 : i32} : () -> !rows
    %left = ttg.memdesc_subslice %a[0, 0] : !buffer -> !columns
    %right = ttg.memdesc_subslice %a[0, 64] : !buffer -> !columns
    cf.cond_br %which, ^chosen(%left : !columns), ^chosen(%right : !columns)
  ^chosen(%half: !columns):
    cf.cond_br %taken, ^first, ^second
  ^first:
    %one = ttng.warp_group_dot %half, %b, %zero : !columns * !rows -> !acc
    cf.br ^second
  ^second:
    %two = ttng.warp_group_dot %half, %c, %zero : !columns * !rows -> !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @membar_declines
// CHECK: ttng.warp_group_dot
// CHECK: ttg.memdesc_reinterpret
// CHECK: ttng.warp_group_dot
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func private @apart() attributes {noinline = true} {
    tt.return
  }
  tt.func @membar_declines(%taken: i1) {
    %zero = arith.constant dense<0.0> : !acc
    %a = ttg.local_alloc {allocation.offset = 0 : i32} : () -> !buffer
    %b = ttg.local_alloc {allocation.offset = 32768 : i32} : () -> !buffer
    tt.call @apart() : () -> ()
    cf.cond_br %taken, ^first, ^second
  ^first:
    %one = ttng.warp_group_dot %a, %a, %zero : !buffer * !buffer -> !acc
    cf.br ^second
  ^second:
    %two = ttng.warp_group_dot %a, %b, %zero : !buffer * !buffer -> !acc
    tt.return
  }
}
