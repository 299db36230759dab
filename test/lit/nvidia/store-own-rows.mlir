// RUN: %opt --store-own-rows | FileCheck %s

// CHECK: #[[OWN:.*]] = #ttg.blocked<{sizePerThread = [4, 8], threadsPerWarp = [4, 8], warpsPerCTA = [8, 1]

// -----

// CHECK: ww.global_order
// CHECK-LABEL: @each_warp_stores_its_own_rows
// CHECK: ttg.convert_layout {{.*}}#mma> -> tensor<128x128xf16, #[[OWN]]>
// CHECK: tt.store {{.*}}#[[OWN]]>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @each_warp_stores_its_own_rows(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %half: !half) {
    %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %row = tt.expand_dims %range {axis = 0 : i32} : tensor<128xi32, #columns> -> tensor<1x128xi32, #blocked>
    %offsets = tt.broadcast %row : tensor<1x128xi32, #blocked> -> !offsets
    %bases = tt.splat %base : !tt.ptr<f16> -> !pointers
    %pointers = tt.addptr %bases, %offsets : !pointers, !offsets
    %out = ttg.convert_layout %half : !half -> !tile
    tt.store %pointers, %out : !pointers
    tt.return
  }
}

// -----

// CHECK-NOT: sizePerThread = [4, 8]
// CHECK-NOT: ww.global_order
// CHECK-LABEL: @a_load_would_run_twice
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_load_would_run_twice(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %half: !half) {
    %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %row = tt.expand_dims %range {axis = 0 : i32} : tensor<128xi32, #columns> -> tensor<1x128xi32, #blocked>
    %offsets = tt.broadcast %row : tensor<1x128xi32, #blocked> -> !offsets
    %bases = tt.splat %base : !tt.ptr<f16> -> !pointers
    %pointers = tt.addptr %bases, %offsets : !pointers, !offsets
    %old = tt.load %pointers : !pointers
    %new = ttg.convert_layout %half : !half -> !tile
    %out = arith.addf %old, %new : !tile
    tt.store %pointers, %out : !pointers
    tt.store %pointers, %old : !pointers
    tt.return
  }
}
