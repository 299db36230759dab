// RUN: %opt --carry-scalars | FileCheck %s

// -----

// CHECK-LABEL: @a_count
// CHECK: %[[COUNT:.*]] = scf.for {{.*}} -> (f32)
// CHECK: arith.addf {{.*}} : f32
// CHECK: tt.splat %[[COUNT]]
// CHECK: carries one number for 512
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_count(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %ys = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %one = arith.constant dense<1.0> : tensor<512xf32, #row>
    %total = scf.for %start = %c0 to %n step %c512 iter_args(%acc = %one) -> (tensor<512xf32, #row>) : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %next = arith.addf %acc, %one : tensor<512xf32, #row>
      scf.yield %next : tensor<512xf32, #row>
    }
    %to = tt.addptr %ys, %lanes : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
    tt.store %to, %total : tensor<512x!tt.ptr<f32>, #row>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_sum_of_blocks
// CHECK: scf.for {{.*}} -> (tensor<512xf32
// CHECK-NOT: applied
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_sum_of_blocks(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c512 = arith.constant 512 : i32
    %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #row>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %ys = tt.splat %y : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #row>
    %one = arith.constant dense<1.0> : tensor<512xf32, #row>
    %total = scf.for %start = %c0 to %n step %c512 iter_args(%acc = %one) -> (tensor<512xf32, #row>) : i32 {
      %starts = tt.splat %start : i32 -> tensor<512xi32, #row>
      %at = arith.addi %starts, %lanes : tensor<512xi32, #row>
      %from = tt.addptr %xs, %at : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
      %block = tt.load %from : tensor<512x!tt.ptr<f32>, #row>
      %next = arith.addf %acc, %block : tensor<512xf32, #row>
      scf.yield %next : tensor<512xf32, #row>
    }
    %to = tt.addptr %ys, %lanes : tensor<512x!tt.ptr<f32>, #row>, tensor<512xi32, #row>
    tt.store %to, %total : tensor<512x!tt.ptr<f32>, #row>
    tt.return
  }
}
