// RUN: %opt --membar='replace=false fence-copies=true' | FileCheck %s
// RUN: %opt --membar='replace=false' | FileCheck %s --check-prefix=OFF

// OFF-NOT: lands after

// -----

// CHECK-LABEL: @the_second_tile_lands_after_the_fence
// CHECK: ttng.warp_group_dot %
// CHECK-NEXT: ttg.async_wait
// CHECK-NEXT: ttng.fence_async_shared
// CHECK-NEXT: ttng.warp_group_dot %
// CHECK: proxy fence added
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @the_second_tile_lands_after_the_fence(%p: !pointers, %a: !buffer) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %copy = ttg.async_copy_global_to_local %p, %b : !pointers -> !buffer
    %group = ttg.async_commit_group tokens %copy
    ttng.fence_async_shared {bCluster = false}
    %first = ttng.warp_group_dot %a, %a, %zero : !buffer * !buffer -> !acc
    %landed = ttg.async_wait %group {num = 0 : i32}
    %second = ttng.warp_group_dot %a, %b, %first : !buffer * !buffer -> !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_fence_on_one_path_is_not_enough
// CHECK: scf.if
// CHECK-NEXT: ttng.fence_async_shared
// CHECK-NEXT: {{^ *\}$}}
// CHECK-NEXT: ttng.fence_async_shared
// CHECK-NEXT: ttng.warp_group_dot %
// CHECK: proxy fence added
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_fence_on_one_path_is_not_enough(%p: !pointers, %fences: i1) {
    %zero = arith.constant dense<0.0> : !acc
    %b = ttg.local_alloc : () -> !buffer
    %copy = ttg.async_copy_global_to_local %p, %b : !pointers -> !buffer
    %group = ttg.async_commit_group tokens %copy
    %landed = ttg.async_wait {num = 0 : i32}
    scf.if %fences {
      ttng.fence_async_shared {bCluster = false}
    }
    %dot = ttng.warp_group_dot %b, %b, %zero : !buffer * !buffer -> !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_dot_on_other_tiles_or_after_a_fence_needs_none
// CHECK: ttg.async_wait
// CHECK-NEXT: ttng.warp_group_dot %
// CHECK-NEXT: ttng.fence_async_shared
// CHECK-NEXT: ttng.warp_group_dot %
// CHECK: Triton's own barriers are enough
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_dot_on_other_tiles_or_after_a_fence_needs_none(%p: !pointers) {
    %zero = arith.constant dense<0.0> : !acc
    %a = ttg.local_alloc : () -> !buffer
    %b = ttg.local_alloc : () -> !buffer
    %copy = ttg.async_copy_global_to_local %p, %b : !pointers -> !buffer
    %group = ttg.async_commit_group tokens %copy
    %landed = ttg.async_wait %group {num = 0 : i32}
    %first = ttng.warp_group_dot %a, %a, %zero : !buffer * !buffer -> !acc
    ttng.fence_async_shared {bCluster = false}
    %second = ttng.warp_group_dot %a, %b, %first : !buffer * !buffer -> !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_branch_yields_a_tile_from_registers
// CHECK: scf.if
// CHECK: ttg.local_alloc
// CHECK-NEXT: ttng.fence_async_shared
// CHECK-NOT: ttng.fence_async_shared
// CHECK: proxy fence added: a dot reads this tile
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_branch_yields_a_tile_from_registers(%p: !pointers, %a: !buffer, %is_first: i1) {
    %zero = arith.constant dense<0.0> : !acc
    %b = scf.if %is_first -> !buffer {
      %tile = tt.load %p : !pointers
      %new = ttg.local_alloc %tile : (!tile) -> !buffer
      scf.yield %new : !buffer
    } else {
      scf.yield %a : !buffer
    }
    %dot = ttng.warp_group_dot %a, %b, %zero : !buffer * !buffer -> !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_tile_from_registers_is_left_alone
// CHECK-COUNT-1: ttng.fence_async_shared
// CHECK-NOT: fence
// CHECK: Triton's own barriers are enough
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_tile_from_registers_is_left_alone(%p: !pointers, %a: !buffer) {
    %zero = arith.constant dense<0.0> : !acc
    %tile = tt.load %p : !pointers
    ttg.local_store %tile, %a : !tile -> !buffer
    ttng.fence_async_shared {bCluster = false}
    %dot = ttng.warp_group_dot %a, %a, %zero : !buffer * !buffer -> !acc
    tt.return
  }
}
