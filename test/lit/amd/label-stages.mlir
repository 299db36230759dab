// RUN: %opt --amd-label-stages=num-stages=1 --print-locations | FileCheck %s
// RUN: %opt --amd-label-stages --amd-warp-pipeline --print-locations | FileCheck %s --check-prefix=BOTH

// -----

// CHECK-LABEL: @markers_become_labels_and_then_stages
// CHECK-NOT: inline_asm
// CHECK: tt.num_stages = 2
// CHECK: fused<{{\[\[}}"load", -1 : i32, "dot", 2 : i32{{\]\]}}>
// BOTH-NOT: fused
// BOTH: rocdl.s.setprio 2
// BOTH-NOT: fused
// BOTH: applied{{.*}}2 stages (load | dot)
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @markers_become_labels_and_then_stages(%n: i32, %from: !pointers, %left: !left, %right: !right, %acc: !acc) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %begin18 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "load"} -> i32
      %tile = tt.load %from : !pointers
      %end18 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
      %begin19 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "dot", ww.priority = 2 : i32} -> i32
      %dot = tt.dot %left, %right, %acc : !left * !right -> !acc
      %end19 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
    }
    tt.return
  }
}
