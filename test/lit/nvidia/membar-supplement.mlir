// RUN: %opt --membar='replace=false' | FileCheck %s --check-prefixes=CHECK%if !triton-3.9 %{,OLD%}
// RUN: %opt --membar='replace=false lower=true' | FileCheck %s --check-prefix=%if triton-3.9 %{CHECK%} %else %{UNSEEN%}

// -----

// CHECK-LABEL: @a_barrier_makes_triton_forget_the_read
// CHECK: ttng.warp_group_dot_wait
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: ttg.local_store
// CHECK: barrier added: another warp group's wgmma
// UNSEEN: ttng.warp_group_dot_wait
// UNSEEN-NEXT: bar.sync 0, 256;
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_barrier_makes_triton_forget_the_read(%p: !pointers, %q: !pointers, %tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    gpu.barrier
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    ttg.local_store %tile, %b : !tile -> !buffer
    tt.return
  }
}

// -----

// CHECK-LABEL: @triton_still_has_the_read_on_its_books
// OLD: ttng.warp_group_dot_wait
// OLD-NEXT: ttg.local_store
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @triton_still_has_the_read_on_its_books(%p: !pointers, %q: !pointers, %tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    ttg.local_store %tile, %b : !tile -> !buffer
    tt.return
  }
}

// -----

// CHECK-LABEL: @global_accesses_keep_tritons_barriers
// CHECK-NOT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK: tt.return
// CHECK: Triton's own barriers are enough
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @global_accesses_keep_tritons_barriers(%p: !pointers, %q: !pointers, %tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    tt.store %p, %tile : !pointers
    tt.store %q, %tile : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @unless_a_pass_changed_the_kernel
// CHECK: tt.store
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: tt.store
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90", ww.global_order = 1 : i32} {
  tt.func @unless_a_pass_changed_the_kernel(%p: !pointers, %q: !pointers, %tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    tt.store %p, %tile : !pointers
    tt.store %q, %tile : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_lock_is_freed_after_the_stores
// OLD: tt.store
// OLD-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// OLD-NEXT: tt.atomic_rmw
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_lock_is_freed_after_the_stores(%p: !pointers, %q: !pointers, %tile: !tile, %lock: !tt.ptr<i32>, %free: i32) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    tt.store %p, %tile : !pointers
    %old = tt.atomic_rmw exch, acq_rel, gpu, %lock, %free : (!tt.ptr<i32>, i32) -> i32
    tt.return
  }
}
