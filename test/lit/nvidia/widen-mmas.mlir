// RUN: %opt --widen-mmas | FileCheck %s

// -----

// CHECK: warpsPerCTA = [8, 1], instrShape = [16, 128, 16]
// CHECK-NOT: instrShape
// CHECK-LABEL: @warps_along_the_rows
#narrow = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [8, 1], instrShape = [16, 64, 16]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @warps_along_the_rows(%a: !operand) {
    %zero = arith.constant dense<0.0> : tensor<128x128xf32, #narrow>
    %sum = ttng.warp_group_dot %a, %a, %zero : !operand * !operand -> tensor<128x128xf32, #narrow>
    tt.return
  }
}

// -----

// CHECK: warpsPerCTA = [4, 2], instrShape = [16, 64, 16]
// CHECK-LABEL: @warps_side_by_side
#narrow = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 2], instrShape = [16, 64, 16]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @warps_side_by_side(%a: !operand) {
    %zero = arith.constant dense<0.0> : tensor<128x128xf32, #narrow>
    %sum = ttng.warp_group_dot %a, %a, %zero : !operand * !operand -> tensor<128x128xf32, #narrow>
    tt.return
  }
}

// -----

// CHECK: warpsPerCTA = [8, 1], instrShape = [16, 64, 16]
// CHECK-LABEL: @a_narrow_tile_in_the_same_layout
#narrow = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [8, 1], instrShape = [16, 64, 16]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_narrow_tile_in_the_same_layout(%a: !operand) {
    %zero = arith.constant dense<0.0> : tensor<128x128xf32, #narrow>
    %sum = ttng.warp_group_dot %a, %a, %zero : !operand * !operand -> tensor<128x128xf32, #narrow>
    %half = arith.constant dense<0.0> : tensor<128x64xf32, #narrow>
    tt.return
  }
}
