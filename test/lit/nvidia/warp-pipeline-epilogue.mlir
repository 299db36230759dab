// RUN: %opt --warp-pipeline='force=true' | FileCheck %s

// CHECK: #[[OWN:.*]] = #ttg.blocked<{sizePerThread = [4, 8], threadsPerWarp = [4, 8], warpsPerCTA = [8, 1]

// -----

// CHECK-LABEL: @each_warp_stores_its_own_rows
// CHECK: ttg.convert_layout {{.*}}#mma> -> tensor<128x128xf16, #[[OWN]]>
// CHECK: tt.store {{.*}}#[[OWN]]>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @each_warp_stores_its_own_rows(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %row = tt.expand_dims %range {axis = 0 : i32} : tensor<128xi32, #columns> -> tensor<1x128xi32, #blocked>
    %offsets = tt.broadcast %row : tensor<1x128xi32, #blocked> -> !offsets
    %bases = tt.splat %base : !tt.ptr<f16> -> !pointers
    %pointers = tt.addptr %bases, %offsets : !pointers, !offsets
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.load %pointers : !pointers
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.store %pointers, %out : !pointers
    tt.return
  }
}
