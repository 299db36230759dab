// RUN: %cases | %opt %tlx | FileCheck %s

// -----

// CHECK-LABEL: @one_ctas_dots_are_tritons_own
// CHECK: %[[ACC:.*]] = ttng.tmem_alloc
// CHECK: ttng.tc_gen5_mma {{.*}}is_async{{.*}}!ttg.memdesc<1xi64
// CHECK: ttng.tc_gen5_commit
// CHECK: ttg.local_dealloc %[[ACC]]
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @one_ctas_dots_are_tritons_own() {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %bars = tt.call @tlx.alloc_barriers() {count = 1 : i32} : () -> !bars
    %bar = tt.call @tlx.view.bar(%bars, %c0) : (!bars, i32) -> !bar
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %shorts = tt.call @tlx.alloc.short() : () -> !shorts
    %short = tt.call @tlx.view.short(%shorts, %c0) : (!shorts, i32) -> !short
    tt.call @tlx.mma(%tile, %tile, %short, %true, %true, %bar) {is_async = 1 : i32} : (!tile, !tile, !short, i1, i1, !bar) -> ()
    tt.call @tlx.commit_dots(%bar) : (!bar) -> ()
    tt.return
  }
}

// -----

// CHECK: #[[LAYOUT:linear.*]] = #ttg.linear<{register = {{\[}}[0, 1], [0, 2], [0, 4], [0, 8], [0, 16]], lane = {{\[}}[1, 0], [2, 0], [4, 0], [8, 0], [0, 32]], warp = {{\[}}[16, 0], [32, 0]]
// CHECK: @two_threads_share_each_of_64_rows
// CHECK: ttng.tmem_load {{.*}} -> tensor<64x64xf32, #[[LAYOUT]]>
// CHECK: ttng.tmem_store {{.*}} : tensor<64x64xf32, #[[LAYOUT]]>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @two_threads_share_each_of_64_rows() {
    %c0 = arith.constant 0 : i32
    %shorts = tt.call @tlx.alloc.short() : () -> !shorts
    %short = tt.call @tlx.view.short(%shorts, %c0) : (!shorts, i32) -> !short
    %values = tt.call @tlx.tensor_load(%short) : (!short) -> !acc
    tt.call @tlx.tensor_store(%short, %values) : (!short, !acc) -> ()
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_pool_counts_whole_columns
// CHECK: %[[POOL:.*]] = ttng.tmem_alloc {{.*}}<80x128x4xi32
// CHECK-NOT: ttng.tmem_alloc
// CHECK: unrealized_conversion_cast {{.*}}%[[POOL]] {{.*}}1x64x64xf32{{.*}}tlx.offset = 65536
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func @a_pool_counts_whole_columns() {
    %pool = tt.call @tlx.pool() {bytes = 0 : i32} : () -> i32
    %sums = tt.call @tlx.alloc.sums_in(%pool) : (i32) -> !sums
    %shorts = tt.call @tlx.alloc.short_in(%pool) : (i32) -> !shorts
    %group = tt.call @tlx.group.sums(%sums, %shorts) {distinct = 1 : i32, size = 1 : i32} : (!sums, !shorts) -> i32
    tt.call @tlx.overlap(%pool, %group) : (i32, i32) -> ()
    tt.return
  }
}
