// RUN: %opt --assume-apart='every-load=true' --keep-rows='bytes=8192 ctas=2' | FileCheck %s

// -----

// CHECK-LABEL: @each_cta_folds_all_blocks
// CHECK-SAME: nvvm.cluster_dim = array<i32: 2, 1, 1>
// CHECK: ttg.local_alloc : () -> !ttg.memdesc<8x1xf32
// CHECK: barrier.cluster.arrive.relaxed
// CHECK: barrier.cluster.wait
// CHECK: tt.reduce
// CHECK: st.shared::cluster
// CHECK: barrier.cluster.arrive.aligned
// CHECK: %[[PART:.*]] = tt.unsplat
// CHECK-NEXT: arith.addf %{{.*}}, %[[PART]]
// CHECK: in each of 2 CTAs
// CHECK: found: ctas 2
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @each_cta_folds_all_blocks(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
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
    %totals = tt.splat %total : f32 -> tensor<512xf32, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %out = arith.subf %block, %totals : tensor<512xf32, #row>
      %to = tt.addptr %ys, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %out : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_maximum_may_go_into_its_reduction
// CHECK: %[[PART:.*]] = tt.unsplat
// CHECK-NEXT: arith.maxnumf %{{.*}}, %[[PART]]
// CHECK: found: ctas 2
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_maximum_may_go_into_its_reduction(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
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
      %higher = arith.maxnumf %block, %accs : tensor<512xf32, #row>
      %part = "tt.reduce"(%higher) <{axis = 0 : i32}> ({
      ^bb0(%a: f32, %b: f32):
        %c = arith.maxnumf %a, %b : f32
        tt.reduce.return %c : f32
      }) : (tensor<512xf32, #row>) -> f32
      scf.yield %part : f32
    }
    %totals = tt.splat %total : f32 -> tensor<512xf32, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %out = arith.subf %block, %totals : tensor<512xf32, #row>
      %to = tt.addptr %ys, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %out : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_sum_may_not
// CHECK-NOT: cluster_dim
// CHECK: declined{{.*}}carries more than what a block's reductions give
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_sum_may_not(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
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
    %totals = tt.splat %total : f32 -> tensor<512xf32, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %out = arith.subf %block, %totals : tensor<512xf32, #row>
      %to = tt.addptr %ys, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %out : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @all_iterations_store_to_one_block
// CHECK-NOT: cluster_dim
// CHECK: declined{{.*}}two iterations may store to one element
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @all_iterations_store_to_one_block(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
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
    %totals = tt.splat %total : f32 -> tensor<512xf32, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %out = arith.subf %block, %totals : tensor<512xf32, #row>
      %to = tt.addptr %ys, %lanes : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %out : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @in_place
// CHECK-NOT: cluster_dim
// CHECK: declined{{.*}}another CTA could store ahead of a load
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @in_place(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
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
    %totals = tt.splat %total : f32 -> tensor<512xf32, #row>
    scf.for %start = %c0 to %n step %c512 : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %out = arith.subf %block, %totals : tensor<512xf32, #row>
      %to = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      tt.store %to, %out : tensor<512x!tt.ptr<f32>, #row>
    }
    tt.return
  }
}
