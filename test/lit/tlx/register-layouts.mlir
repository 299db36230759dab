// RUN: %cases | %opt %tlx | FileCheck %s
// RUN: %cases | %opt %tlx --tlx-settle-layouts | FileCheck %s --check-prefix=SETTLED

// -----

// CHECK: #[[MMA:.*]] = #ttg.nvidia_mma<{{.*}}warpsPerCTA = [4, 1], instrShape = [16, 64, 16]}>
// CHECK: @a_dot_and_its_wait
// CHECK: ttg.convert_layout {{.*}} -> tensor<64x64xf16, #ttg.dot_op<{opIdx = 0, parent = #[[MMA]], kWidth = 2}>>
// CHECK: ttng.warp_group_dot {{.*}}isAsync = true{{.*}} -> tensor<64x64xf32, #[[MMA]]>
// CHECK: ttng.warp_group_dot_wait {{.*}} : tensor<64x64xf32, #[[MMA]]>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_dot_and_its_wait_share_a_layout(%a: !half, %acc: !acc) {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %dot = tt.call @tlx.dot.registers(%tile, %true, %a, %acc) : (!tile, i1, !half, !acc) -> !acc
    %done = tt.call @tlx.wait_dots(%dot) {pendings = 0 : i32} : (!acc) -> !acc
    tt.return
  }
}

// -----

// CHECK: #[[WIDE:.*]] = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1]
// CHECK: @a_load_is_pinned
// CHECK: ttg.local_load {{.*}} -> tensor<64x64xf16, #[[WIDE]]>
// CHECK: tt.gather {{.*}}efficient_layout
// SETTLED-LABEL: @a_load_is_pinned
// SETTLED-NOT: tt.gather
// SETTLED: tt.return
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_load_is_pinned_to_vectors_until_layouts_settle() {
    %c0 = arith.constant 0 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %values = tt.call @tlx.load(%tile) : (!tile) -> !half
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_load_beside_a_dot_is_left_free
// CHECK-NOT: tt.gather
// CHECK: tt.return
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_load_beside_a_dot_is_left_free(%acc: !acc) {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %values = tt.call @tlx.load(%tile) : (!tile) -> !half
    %dot = tt.call @tlx.dot.registers(%tile, %true, %values, %acc) : (!tile, i1, !half, !acc) -> !acc
    tt.return
  }
}

// -----

// SETTLED-LABEL: @a_copy_of_single_halves
// SETTLED: %[[V:.*]] = tt.load
// SETTLED-NEXT: ttg.local_store %[[V]]
// SETTLED: tlx: declined{{.*}}async_load is synchronous here
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_copy_of_single_halves_becomes_a_load_and_a_store(%pointers: !pointers) {
    %c0 = arith.constant 0 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    tt.call @tlx.copy(%tile, %pointers) : (!tile, !pointers) -> ()
    tt.return
  }
}

// -----

// CHECK-LABEL: @weights_are_rounded_before_they_are_carried
// CHECK: %[[FIRST:.*]] = arith.truncf
// CHECK: scf.for {{.*}} = %[[FIRST]]) -> (tensor<64x64xf16
// CHECK: ttng.warp_group_dot
// CHECK: %[[NEXT:.*]] = arith.truncf
// CHECK-NEXT: scf.yield %[[NEXT]]
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @weights_are_rounded_before_they_are_carried(%acc: !acc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %true = arith.constant true
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %last = scf.for %i = %c0 to %n step %c1 iter_args(%p = %acc) -> !acc : i32 {
      %rounded = arith.truncf %p : !acc to !half
      %dot = tt.call @tlx.dot.registers(%tile, %true, %rounded, %acc) : (!tile, i1, !half, !acc) -> !acc
      %done = tt.call @tlx.wait_dots(%dot) {pendings = 0 : i32} : (!acc) -> !acc
      scf.yield %done : !acc
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @weights_that_are_also_used_whole_stay_wide
// CHECK: scf.for {{.*}} -> (tensor<64x64xf32
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @weights_that_are_also_used_whole_stay_wide(%acc: !acc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %true = arith.constant true
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %last = scf.for %i = %c0 to %n step %c1 iter_args(%p = %acc) -> !acc : i32 {
      %rounded = arith.truncf %p : !acc to !half
      %dot = tt.call @tlx.dot.registers(%tile, %true, %rounded, %p) : (!tile, i1, !half, !acc) -> !acc
      %done = tt.call @tlx.wait_dots(%dot) {pendings = 0 : i32} : (!acc) -> !acc
      scf.yield %done : !acc
    }
    tt.return
  }
}
