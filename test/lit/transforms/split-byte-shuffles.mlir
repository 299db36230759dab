// RUN: warpweave opt %s --report --split-byte-shuffles | FileCheck %s

// CHECK-DAG: #[[BETWEEN:.*]] = #ttg.linear<{register = {{\[\[2\], \[1\], \[4\]\]}}, lane = {{\[\[8\], \[16\]}}
#from = #ttg.linear<{register = [[1], [2], [4]], lane = [[8], [16], [32], [64], [128]], warp = [], block = []}>
#exchanged = #ttg.linear<{register = [[2], [1], [8]], lane = [[4], [16], [32], [64], [128]], warp = [], block = []}>
#rotated = #ttg.linear<{register = [[2], [8], [4]], lane = [[1], [16], [32], [64], [128]], warp = [], block = []}>
#traded = #ttg.linear<{register = [[1], [2], [8]], lane = [[4], [16], [32], [64], [128]], warp = [], block = []}>
#far = #ttg.linear<{register = [[2], [8], [4]], lane = [[16], [1], [32], [64], [128]], warp = [], block = []}>
module attributes {"ttg.num-warps" = 1 : i32, "ttg.threads-per-warp" = 32 : i32} {
  // CHECK-LABEL: @bytes_that_change_places_move_first
  // CHECK-NEXT: %[[FIRST:.*]] = ttg.convert_layout %arg0 : {{.*}} -> tensor<256xi8, #[[BETWEEN]]>
  // CHECK-NEXT: ttg.convert_layout %[[FIRST]] :
  // CHECK-NEXT: %[[SECOND:.*]] = ttg.convert_layout %arg0 : {{.*}} -> tensor<256xi8, #[[BETWEEN]]>
  // CHECK-NEXT: ttg.convert_layout %[[SECOND]] :
  tt.func @bytes_that_change_places_move_first(%x: tensor<256xi8, #from>) {
    %0 = ttg.convert_layout %x {ww.from = #from, ww.to = #exchanged} : tensor<256xi8, #from> -> tensor<256xi8, #exchanged>
    %1 = ttg.convert_layout %x {ww.from = #from, ww.to = #rotated} : tensor<256xi8, #from> -> tensor<256xi8, #rotated>
    tt.return
  }

  // CHECK-LABEL: @what_triton_lowers_rightly_stays
  // CHECK-NEXT: ttg.convert_layout %arg0 :
  // CHECK-NEXT: ttg.convert_layout %arg0 :
  // CHECK-NEXT: ttg.convert_layout %arg1 :
  // CHECK-NEXT: tt.return
  tt.func @what_triton_lowers_rightly_stays(%x: tensor<256xi8, #from>, %wide: tensor<256xf16, #from>) {
    %0 = ttg.convert_layout %x {ww.from = #from, ww.to = #traded} : tensor<256xi8, #from> -> tensor<256xi8, #traded>
    %1 = ttg.convert_layout %x {ww.from = #from, ww.to = #far} : tensor<256xi8, #from> -> tensor<256xi8, #far>
    %2 = ttg.convert_layout %wide {ww.from = #from, ww.to = #exchanged} : tensor<256xf16, #from> -> tensor<256xf16, #exchanged>
    tt.return
  }
}
// CHECK-COUNT-2: split-byte-shuffles: applied
