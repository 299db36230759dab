// RUN: %opt --batch-loads='count=2' | FileCheck %s

// -----

// CHECK-LABEL: @reductions_share_their_barriers
// CHECK: scf.for
// CHECK-COUNT-2: tt.load
// CHECK: %[[BOTH:.*]]:2 = "tt.reduce"
// CHECK: %[[FIRST:.*]] = arith.addf %{{.*}}, %[[BOTH]]#0
// CHECK: arith.addf %[[FIRST]], %[[BOTH]]#1
// CHECK: scf.for
// CHECK: 2 iterations start their loads together
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @reductions_share_their_barriers(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %ys = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %total = scf.for %start = %c0 to %n step %c512 iter_args(%acc = %s) -> (f32) : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %part = "tt.reduce"(%block) <{axis = 0 : i32}> ({
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        tt.reduce.return %c : f32
      }) : (tensor<512xf32, #row>) -> f32
      %next = arith.addf %acc, %part : f32
      scf.yield %next : f32
    }
    tt.store %y, %total : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @one_that_needs_the_last_does_not
// CHECK-COUNT-2: tt.load
// CHECK-NOT: :2 = "tt.reduce"
// CHECK: 2 iterations
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @one_that_needs_the_last_does_not(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %ys = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %total = scf.for %start = %c0 to %n step %c512 iter_args(%acc = %s) -> (f32) : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %accs = tt.splat %acc : f32 -> tensor<512xf32, #row>
      %less = arith.subf %block, %accs : tensor<512xf32, #row>
      %part = "tt.reduce"(%less) <{axis = 0 : i32}> ({
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        tt.reduce.return %c : f32
      }) : (tensor<512xf32, #row>) -> f32
      %next = arith.addf %acc, %part : f32
      scf.yield %next : f32
    }
    tt.store %y, %total : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_load_passes_a_store_after_a_test
// CHECK: tt.ptr_to_int
// CHECK: scf.for
// CHECK-NOT: tt.store
// CHECK-COUNT-2: tt.load
// CHECK-COUNT-2: tt.store
// CHECK: scf.for
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_load_passes_a_store_after_a_test(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %ys = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %ys, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @in_place_it_needs_none
// CHECK-NOT: tt.ptr_to_int
// CHECK: 2 iterations
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @in_place_it_needs_none(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %ys = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_store_to_a_loaded_place
// CHECK: tt.load
// CHECK-NOT: tt.load
// CHECK: declined{{.*}}no bounds
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_store_to_a_loaded_place(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %ys = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %where = arith.fptosi %block : tensor<512xf32, #row> to tensor<512xi32, #row>
      %to = tt.addptr %ys, %where : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_atomic
// CHECK: tt.load
// CHECK-NOT: tt.load
// CHECK: declined{{.*}}no plain load, store or arithmetic
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @an_atomic(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %ys = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %to = tt.addptr %ys, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %block : tensor<512x!tt.ptr<f32>, #row>
      %old = tt.atomic_rmw fadd, acq_rel, gpu, %y, %s : (!tt.ptr<f32>, f32) -> f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_product_that_the_next_iteration_adds
// CHECK: tt.load
// CHECK-NOT: tt.load
// CHECK: declined{{.*}}could fuse this sum
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_product_that_the_next_iteration_adds(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %ys = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %total = scf.for %start = %c0 to %n step %c512 iter_args(%acc = %s) -> (f32) : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %part = "tt.reduce"(%block) <{axis = 0 : i32}> ({
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        tt.reduce.return %c : f32
      }) : (tensor<512xf32, #row>) -> f32
      %sum = arith.addf %acc, %part : f32
      %next = arith.mulf %sum, %s : f32
      scf.yield %next : f32
    }
    tt.store %y, %total : !tt.ptr<f32>
    tt.return
  }
}
