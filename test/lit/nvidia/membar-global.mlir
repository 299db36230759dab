// RUN: %opt --membar | FileCheck %s

// -----

// CHECK-LABEL: @a_store_follows_a_store
// CHECK: tt.store
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: tt.store
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_store_follows_a_store(%p: !pointers, %q: !pointers, %tile: !tile) {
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

// CHECK-LABEL: @a_store_follows_a_load
// CHECK: tt.load
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: tt.store
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_store_follows_a_load(%p: !pointers, %q: !pointers, %tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    %x = tt.load %q : !pointers
    tt.store %p, %tile : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_load_follows_a_store
// CHECK: tt.store
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: tt.load
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_load_follows_a_store(%p: !pointers, %q: !pointers, %tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    tt.store %p, %tile : !pointers
    %x = tt.load %q : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_atomic_follows_a_store
// CHECK: tt.store
// CHECK-NEXT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK-NEXT: tt.atomic_rmw
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @an_atomic_follows_a_store(%p: !pointers, %q: !pointers, %tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    tt.store %p, %tile : !pointers
    %old = tt.atomic_rmw fadd, relaxed, gpu, %q, %tile : (!pointers, !tile) -> !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @loads_need_no_order
// CHECK-NOT: {{(gpu|ttg)\.(local_)?barrier}}
// CHECK: tt.return
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @loads_need_no_order(%p: !pointers, %q: !pointers, %tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    %x = tt.load %q : !pointers
    %y = tt.load %p : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @programs_need_no_order
// CHECK: tt.store
// CHECK-NEXT: tt.store
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @programs_need_no_order(%p: !pointers, %q: !pointers, %tile: !tile) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %dot = ttng.warp_group_dot %b, %b, %zero {isAsync = true} : !buffer * !buffer -> !acc
    %done = ttng.warp_group_dot_wait %dot {pendings = 0 : i32, warpGroupLocal} : !acc
    tt.store %p, %tile : !pointers
    %mark = tt.elementwise_inline_asm "" {constraints = "=r", packed_element = 1 : i32, pure = false, ww.internal, ww.starts_program} -> i32
    tt.store %q, %tile : !pointers
    tt.return
  }
}
