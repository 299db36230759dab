// RUN: %opt --in-thread-swap | FileCheck %s

// -----

// The selector is 0x03010200.
// CHECK-LABEL: @one_source
// CHECK: llvm.mlir.constant(50397696 : i32)
// CHECK-NEXT: llvm.amdgcn.perm"(%[[WORD:[0-9]+]], %[[WORD]],
// CHECK: applied{{.*}}1 registers from 1 permutes
!from = tensor<128x2xi8, #ttg.blocked<{sizePerThread = [2, 2], threadsPerWarp = [64, 1], warpsPerCTA = [1, 1], order = [1, 0]}>>
!to = tensor<128x2xi8, #ttg.blocked<{sizePerThread = [2, 2], threadsPerWarp = [64, 1], warpsPerCTA = [1, 1], order = [0, 1]}>>
module attributes {"ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @one_source(%x: !from) {
    %y = ttg.convert_layout %x : !from -> !to
    tt.return
  }
}

// -----

// The selectors are 0x05040100 and 0x07060302.
// CHECK-LABEL: @two_sources
// CHECK: llvm.mlir.constant(84148480 : i32)
// CHECK: llvm.mlir.constant(117834498 : i32)
// CHECK: applied{{.*}}2 registers from 2 permutes
!from = tensor<128x2xf16, #ttg.blocked<{sizePerThread = [2, 2], threadsPerWarp = [64, 1], warpsPerCTA = [1, 1], order = [1, 0]}>>
!to = tensor<128x2xf16, #ttg.blocked<{sizePerThread = [2, 2], threadsPerWarp = [64, 1], warpsPerCTA = [1, 1], order = [0, 1]}>>
module attributes {"ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @two_sources(%x: !from) {
    %y = ttg.convert_layout %x : !from -> !to
    tt.return
  }
}

// -----

// CHECK-LABEL: @four_sources_share_their_merges
// CHECK-COUNT-32: llvm.amdgcn.perm
// CHECK-NOT: {{amdgcn.perm|convert_layout}}
// CHECK: applied{{.*}}16 registers from 32 permutes
!from = tensor<512x8xf8E4M3FN, #ttg.blocked<{sizePerThread = [8, 8], threadsPerWarp = [64, 1], warpsPerCTA = [1, 1], order = [1, 0]}>>
!to = tensor<512x8xf8E4M3FN, #ttg.blocked<{sizePerThread = [8, 8], threadsPerWarp = [64, 1], warpsPerCTA = [1, 1], order = [0, 1]}>>
module attributes {"ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @four_sources_share_their_merges(%x: !from) {
    %y = ttg.convert_layout %x : !from -> !to
    tt.return
  }
}

// -----

// CHECK-LABEL: @whole_words_are_only_renamed
// CHECK: ttg.convert_layout
// CHECK-NOT: in-thread-swap
!from = tensor<256x4xf32, #ttg.blocked<{sizePerThread = [4, 4], threadsPerWarp = [64, 1], warpsPerCTA = [1, 1], order = [1, 0]}>>
!to = tensor<256x4xf32, #ttg.blocked<{sizePerThread = [4, 4], threadsPerWarp = [64, 1], warpsPerCTA = [1, 1], order = [0, 1]}>>
module attributes {"ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @whole_words_are_only_renamed(%x: !from) {
    %y = ttg.convert_layout %x : !from -> !to
    tt.return
  }
}

// -----

// CHECK-LABEL: @computed_elements_have_a_register_each
// CHECK: ttg.convert_layout
// CHECK: declined{{.*}}only renames registers
!from = tensor<256x4xi8, #ttg.blocked<{sizePerThread = [4, 4], threadsPerWarp = [64, 1], warpsPerCTA = [1, 1], order = [1, 0]}>>
!to = tensor<256x4xi8, #ttg.blocked<{sizePerThread = [4, 4], threadsPerWarp = [64, 1], warpsPerCTA = [1, 1], order = [0, 1]}>>
module attributes {"ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @computed_elements_have_a_register_each(%x: !from) {
    %sum = arith.addi %x, %x : !from
    %y = ttg.convert_layout %sum : !from -> !to
    tt.return
  }
}

// -----

// CHECK-LABEL: @other_lanes_are_left_to_triton
// CHECK: ttg.convert_layout
// CHECK-NOT: in-thread-swap
!from = tensor<256x4xi8, #ttg.blocked<{sizePerThread = [4, 4], threadsPerWarp = [64, 1], warpsPerCTA = [1, 1], order = [1, 0]}>>
!to = tensor<256x4xi8, #ttg.blocked<{sizePerThread = [16, 1], threadsPerWarp = [16, 4], warpsPerCTA = [1, 1], order = [0, 1]}>>
module attributes {"ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @other_lanes_are_left_to_triton(%x: !from) {
    %y = ttg.convert_layout %x : !from -> !to
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_store_gets_its_bytes_in_order
// CHECK-COUNT-8: llvm.amdgcn.perm
// CHECK: tt.store
// CHECK: applied{{.*}}in the order of their addresses
#permuted = #ttg.linear<{register = [[4], [8], [1], [2]], lane = [[16], [32], [64], [128], [256], [512]], warp = [], block = []}>
!addresses = tensor<1024x!tt.ptr<i8>, #permuted>
module attributes {"ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @a_store_gets_its_bytes_in_order(%x: tensor<1024xi8, #permuted>, %to: !tt.ptr<i8> {tt.divisibility = 16 : i32}) {
    %at = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32, #permuted>
    %base = tt.splat %to : !tt.ptr<i8> -> !addresses
    %pointers = tt.addptr %base, %at : !addresses, tensor<1024xi32, #permuted>
    tt.store %pointers, %x : !addresses
    tt.return
  }
}

// -----

// CHECK-LABEL: @but_not_without_alignment
// CHECK-NOT: {{amdgcn.perm|in-thread-swap}}
#permuted = #ttg.linear<{register = [[4], [8], [1], [2]], lane = [[16], [32], [64], [128], [256], [512]], warp = [], block = []}>
!addresses = tensor<1024x!tt.ptr<i8>, #permuted>
module attributes {"ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @but_not_without_alignment(%x: tensor<1024xi8, #permuted>, %to: !tt.ptr<i8>) {
    %at = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32, #permuted>
    %base = tt.splat %to : !tt.ptr<i8> -> !addresses
    %pointers = tt.addptr %base, %at : !addresses, tensor<1024xi32, #permuted>
    tt.store %pointers, %x : !addresses
    tt.return
  }
}
