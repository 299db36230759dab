// RUN: %opt --measure-loops | FileCheck %s

// -----

// CHECK-LABEL: @a_gather
// CHECK-DAG: found: dots 1 0{{$}}
// CHECK-DAG: found: rows 32 
// CHECK-DAG: found: loaded 4096 0{{$}}
// CHECK-DAG: found: indexed 4096 0{{$}}
// CHECK-DAG: found: levels 2 
// CHECK-DAG: found: stored 0 4096{{$}}
// CHECK-DAG: found: chained 0 0{{$}}
// CHECK-DAG: found: even
module {
  tt.func @a_gather(%table: !tt.ptr<i32>, %b: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %a: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %a) -> (tensor<32x32xf32>) : i32 {
      %at = tt.addptr %table, %i : !tt.ptr<i32>, i32
      %page = tt.load %at : !tt.ptr<i32>
      %start = tt.addptr %b, %page : !tt.ptr<f32>, i32
      %tile = tt.splat %start : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %right = tt.load %tile : tensor<32x32x!tt.ptr<f32>>
      %next = tt.dot %a, %right, %acc : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next : tensor<32x32xf32>
    }
    tt.store %out, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_chain
// CHECK-DAG: found: dots 2 0{{$}}
// CHECK-DAG: found: chained 1 0{{$}}
// CHECK-DAG: found: waits 1 0{{$}}
// CHECK-DAG: found: reductions 1 0{{$}}
// CHECK-DAG: found: special 1056 0{{$}}
// CHECK-DAG: found: trips0 {{.*}}2 3 
module {
  tt.func @a_chain(%k: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %q: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf32>
    %scale = arith.constant dense<0.5> : tensor<32x32xf32>
    %least = arith.constant dense<0xFF800000> : tensor<32xf32>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %all:2 = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero, %old = %least) -> (tensor<32x32xf32>, tensor<32xf32>) : i32 {
      %first = tt.splat %i : i32 -> tensor<32xi32>
      %keys = arith.addi %first, %range : tensor<32xi32>
      %row = tt.expand_dims %keys {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
      %offsets = tt.broadcast %row : tensor<1x32xi32> -> tensor<32x32xi32>
      %base = tt.splat %k : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %at = tt.addptr %base, %offsets : tensor<32x32x!tt.ptr<f32>>, tensor<32x32xi32>
      %right = tt.load %at : tensor<32x32x!tt.ptr<f32>>
      %products = tt.dot %q, %right, %zero : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      %scores = arith.mulf %products, %scale : tensor<32x32xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %larger = arith.maxnumf %x, %y : f32
        tt.reduce.return %larger : f32
      }) : (tensor<32x32xf32>) -> tensor<32xf32>
      %top = arith.maxnumf %old, %most : tensor<32xf32>
      %column = tt.expand_dims %top {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %tops = tt.broadcast %column : tensor<32x1xf32> -> tensor<32x32xf32>
      %below = arith.subf %scores, %tops : tensor<32x32xf32>
      %weights = math.exp2 %below : tensor<32x32xf32>
      %drop = arith.subf %old, %top : tensor<32xf32>
      %factor = math.exp2 %drop : tensor<32xf32>
      %beside = tt.expand_dims %factor {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %factors = tt.broadcast %beside : tensor<32x1xf32> -> tensor<32x32xf32>
      %shrunk = arith.mulf %acc, %factors : tensor<32x32xf32>
      %values = tt.trans %right {order = array<i32: 1, 0>} : tensor<32x32xf32> -> tensor<32x32xf32>
      %next = tt.dot %weights, %values, %shrunk : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next, %top : tensor<32x32xf32>, tensor<32xf32>
    }
    tt.store %out, %all#0 : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}
