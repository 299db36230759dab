// RUN: %opt --keep-rows='bytes=8192' | FileCheck %s
// RUN: %opt --keep-rows='async=false' | FileCheck %s --check-prefix=PLAIN
// RUN: %opt --measure-rows | FileCheck %s --check-prefix=SIZES
// RUN: %opt --keep-rows='bytes=0' | FileCheck %s --check-prefix=HINTS

// PLAIN: %[[BLOCK:.*]] = tt.load
// PLAIN-NEXT: ttg.local_store %[[BLOCK]]
// PLAIN-NOT: ttg.async

// SIZES: found: blocks
// SIZES: found: sweep 2048 2 0 1 1

// HINTS-NOT: ttg.local_alloc
// HINTS: tt.load {{.*}}evict_last
// HINTS: tt.load {{.*}}evict_first
// HINTS-NOT: ttg.local_alloc

// -----

// CHECK-LABEL: @two_loops_read_one_row
// CHECK: tt.ptr_to_int
// CHECK: ttg.local_alloc : () -> !ttg.memdesc<4x512xf32
// CHECK: scf.for
// CHECK: ttg.async_copy_global_to_local
// CHECK: ttg.async_wait
// CHECK: %[[KEPT:.*]] = ttg.local_load
// CHECK: tt.store %{{.*}}, %[[KEPT]]
// CHECK: scf.for
// CHECK: tt.load {{.*}}evict_last
// CHECK: ttg.local_load
// CHECK: ttg.local_dealloc
// CHECK: keeps 4 blocks of this row for 2 loops
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @two_loops_read_one_row(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %count: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_first_block_is_peeled
// CHECK: scf.for %{{.*}} = %c0
// CHECK: ttg.async_copy_global_to_local
// CHECK: keeps 4 blocks
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @the_first_block_is_peeled(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %count: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    scf.for %start = %c512 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @another_row
// CHECK-NOT: ttg.local_alloc
// CHECK: declined{{.*}}no loop loads what an earlier one did
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @another_row(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %count: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @another_length
// CHECK-NOT: ttg.local_alloc
// CHECK: declined{{.*}}no loop loads what an earlier one did
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @another_length(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %count: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    scf.for %start = %c0 to %c512 step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_store_ahead
// CHECK-NOT: ttg.local_alloc
// CHECK: declined{{.*}}may follow a store
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_store_ahead(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %count: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    tt.store %count, %n : !tt.ptr<i32>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_atomic_between
// CHECK-NOT: ttg.local_alloc
// CHECK: declined{{.*}}may change the row
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @an_atomic_between(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %count: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    %old = tt.atomic_rmw add, acq_rel, gpu, %count, %n : (!tt.ptr<i32>, i32) -> i32
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_store_to_a_loaded_place
// CHECK-NOT: ttg.local_alloc
// CHECK: declined{{.*}}no bounds
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_store_to_a_loaded_place(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %count: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %offset = tt.load %count : !tt.ptr<i32>
      %moved = tt.addptr %y, %offset : !tt.ptr<f32>, i32
      %target = tt.splat %moved : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %base = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %from = tt.addptr %base, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %target = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %target, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}
