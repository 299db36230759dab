// RUN: %opt --recover-descriptors --merge-programs='rows=64 planned=true' | FileCheck %s

// -----

// CHECK-LABEL: @rows_that_follow_each_other_take_one_box
// CHECK-SAME: !tt.tensordesc<{{.*}}64x32xf16>
// CHECK: scf.while
// CHECK: tt.descriptor_load {{.*}} -> tensor<64x32xf16>
// CHECK: 2 programs along axis 0
// CHECK: found: keys
module {
  tt.func @rows_that_follow_each_other_take_one_box(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf16>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %i_1 = tt.expand_dims %range {axis = 1 : i32} : tensor<32xi32> -> tensor<32x1xi32>
    %i = tt.broadcast %i_1 : tensor<32x1xi32> -> tensor<32x32xi32>
    %j_1 = tt.expand_dims %range {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %j = tt.broadcast %j_1 : tensor<1x32xi32> -> tensor<32x32xi32>
    %ns = tt.splat %n : i32 -> tensor<32x32xi32>
    %strides = tt.splat %stride : i32 -> tensor<32x32xi32>
    %p = tt.get_program_id x : i32
    %top = arith.muli %p, %c32 : i32
    %tops = tt.splat %top : i32 -> tensor<32x32xi32>
    %rows = arith.addi %tops, %i : tensor<32x32xi32>
    %inside = arith.cmpi slt, %rows, %ns : tensor<32x32xi32>
    %first_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %a : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
      %tile = tt.load %at : tensor<32x32x!tt.ptr<f16>>
      %next = tt.dot %tile, %zero, %acc : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf16>
      %moved = tt.addptr %at, %step : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
      scf.yield %next, %moved : tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>
    }
    %out_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %out_offsets = arith.addi %out_rows, %j : tensor<32x32xi32>
    %out_base = tt.splat %c : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %out = tt.addptr %out_base, %out_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    tt.store %out, %sum, %inside : tensor<32x32x!tt.ptr<f16>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_tile_that_is_both_operands
// CHECK-NOT: 64x32x
// CHECK: merge-programs: declined
module {
  tt.func @a_tile_that_is_both_operands(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf16>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %i_1 = tt.expand_dims %range {axis = 1 : i32} : tensor<32xi32> -> tensor<32x1xi32>
    %i = tt.broadcast %i_1 : tensor<32x1xi32> -> tensor<32x32xi32>
    %j_1 = tt.expand_dims %range {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %j = tt.broadcast %j_1 : tensor<1x32xi32> -> tensor<32x32xi32>
    %ns = tt.splat %n : i32 -> tensor<32x32xi32>
    %strides = tt.splat %stride : i32 -> tensor<32x32xi32>
    %p = tt.get_program_id x : i32
    %top = arith.muli %p, %c32 : i32
    %tops = tt.splat %top : i32 -> tensor<32x32xi32>
    %rows = arith.addi %tops, %i : tensor<32x32xi32>
    %inside = arith.cmpi slt, %rows, %ns : tensor<32x32xi32>
    %first_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %a : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
      %tile = tt.load %at : tensor<32x32x!tt.ptr<f16>>
      %next = tt.dot %tile, %tile, %acc : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf16>
      %moved = tt.addptr %at, %step : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
      scf.yield %next, %moved : tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>
    }
    %out_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %out_offsets = arith.addi %out_rows, %j : tensor<32x32xi32>
    %out_base = tt.splat %c : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %out = tt.addptr %out_base, %out_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    tt.store %out, %sum, %inside : tensor<32x32x!tt.ptr<f16>>
    tt.return
  }
}
