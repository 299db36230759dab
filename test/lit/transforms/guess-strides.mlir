// RUN: %opt --guess-strides | FileCheck %s

// -----

// CHECK-LABEL: @one_stride_may_be_1
// CHECK: %[[ONE:.*]] = arith.constant 1 : i32
// CHECK: %[[IS:.*]] = arith.cmpi eq, %arg2, %[[ONE]]
// CHECK: cf.cond_br %[[IS]], ^bb1, ^bb2
// CHECK-NOT: tt.splat %arg2
// CHECK: tt.dot
// CHECK: ^bb2:
// CHECK: tt.splat %arg2
// CHECK: tt.dot
// CHECK: a copy of the kernel with wide loads runs when 1 of its strides
module {
  tt.func @one_stride_may_be_1(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %outer: i32 {tt.divisibility = 16 : i32}, %inner: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %r = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
    %down = tt.expand_dims %r {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
    %along = tt.expand_dims %r {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %outers = tt.splat %outer : i32 -> tensor<64x1xi32>
    %inners = tt.splat %inner : i32 -> tensor<1x64xi32>
    %rows = arith.muli %down, %outers : tensor<64x1xi32>
    %columns = arith.muli %along, %inners : tensor<1x64xi32>
    %all_rows = tt.broadcast %rows : tensor<64x1xi32> -> tensor<64x64xi32>
    %all_columns = tt.broadcast %columns : tensor<1x64xi32> -> tensor<64x64xi32>
    %offsets = arith.addi %all_rows, %all_columns : tensor<64x64xi32>
    %bases = tt.splat %base : !tt.ptr<f16> -> tensor<64x64x!tt.ptr<f16>>
    %pointers = tt.addptr %bases, %offsets : tensor<64x64x!tt.ptr<f16>>, tensor<64x64xi32>
    %sum = scf.for %i = %c0 to %outer step %c1 iter_args(%acc = %zero) -> (tensor<64x64xf32>) : i32 {
      %tile = tt.load %pointers : tensor<64x64x!tt.ptr<f16>>
      %next = tt.dot %tile, %tile, %acc : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @either_may_be
// CHECK-NOT: cf.cond_br
// CHECK: tt.return
module {
  tt.func @either_may_be(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %outer: i32, %inner: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %r = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
    %down = tt.expand_dims %r {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
    %along = tt.expand_dims %r {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %outers = tt.splat %outer : i32 -> tensor<64x1xi32>
    %inners = tt.splat %inner : i32 -> tensor<1x64xi32>
    %rows = arith.muli %down, %outers : tensor<64x1xi32>
    %columns = arith.muli %along, %inners : tensor<1x64xi32>
    %all_rows = tt.broadcast %rows : tensor<64x1xi32> -> tensor<64x64xi32>
    %all_columns = tt.broadcast %columns : tensor<1x64xi32> -> tensor<64x64xi32>
    %offsets = arith.addi %all_rows, %all_columns : tensor<64x64xi32>
    %bases = tt.splat %base : !tt.ptr<f16> -> tensor<64x64x!tt.ptr<f16>>
    %pointers = tt.addptr %bases, %offsets : tensor<64x64x!tt.ptr<f16>>, tensor<64x64xi32>
    %sum = scf.for %i = %c0 to %outer step %c1 iter_args(%acc = %zero) -> (tensor<64x64xf32>) : i32 {
      %tile = tt.load %pointers : tensor<64x64x!tt.ptr<f16>>
      %next = tt.dot %tile, %tile, %acc : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_base_is_not_aligned
// CHECK-NOT: cf.cond_br
// CHECK: its alignment or its mask would still keep this load narrow
module {
  tt.func @the_base_is_not_aligned(%base: !tt.ptr<f16>, %outer: i32 {tt.divisibility = 16 : i32}, %inner: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %r = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
    %down = tt.expand_dims %r {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
    %along = tt.expand_dims %r {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %outers = tt.splat %outer : i32 -> tensor<64x1xi32>
    %inners = tt.splat %inner : i32 -> tensor<1x64xi32>
    %rows = arith.muli %down, %outers : tensor<64x1xi32>
    %columns = arith.muli %along, %inners : tensor<1x64xi32>
    %all_rows = tt.broadcast %rows : tensor<64x1xi32> -> tensor<64x64xi32>
    %all_columns = tt.broadcast %columns : tensor<1x64xi32> -> tensor<64x64xi32>
    %offsets = arith.addi %all_rows, %all_columns : tensor<64x64xi32>
    %bases = tt.splat %base : !tt.ptr<f16> -> tensor<64x64x!tt.ptr<f16>>
    %pointers = tt.addptr %bases, %offsets : tensor<64x64x!tt.ptr<f16>>, tensor<64x64xi32>
    %sum = scf.for %i = %c0 to %outer step %c1 iter_args(%acc = %zero) -> (tensor<64x64xf32>) : i32 {
      %tile = tt.load %pointers : tensor<64x64x!tt.ptr<f16>>
      %next = tt.dot %tile, %tile, %acc : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_sum_follows_the_layout
// CHECK-NOT: cf.cond_br
// CHECK: could change the order of a sum
module {
  tt.func @a_sum_follows_the_layout(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %outer: i32 {tt.divisibility = 16 : i32}, %inner: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %r = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
    %down = tt.expand_dims %r {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
    %along = tt.expand_dims %r {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %outers = tt.splat %outer : i32 -> tensor<64x1xi32>
    %inners = tt.splat %inner : i32 -> tensor<1x64xi32>
    %rows = arith.muli %down, %outers : tensor<64x1xi32>
    %columns = arith.muli %along, %inners : tensor<1x64xi32>
    %all_rows = tt.broadcast %rows : tensor<64x1xi32> -> tensor<64x64xi32>
    %all_columns = tt.broadcast %columns : tensor<1x64xi32> -> tensor<64x64xi32>
    %offsets = arith.addi %all_rows, %all_columns : tensor<64x64xi32>
    %bases = tt.splat %base : !tt.ptr<f16> -> tensor<64x64x!tt.ptr<f16>>
    %pointers = tt.addptr %bases, %offsets : tensor<64x64x!tt.ptr<f16>>, tensor<64x64xi32>
    %sum = scf.for %i = %c0 to %outer step %c1 iter_args(%acc = %zero) -> (tensor<64x64xf32>) : i32 {
      %tile = tt.load %pointers : tensor<64x64x!tt.ptr<f16>>
      %next = tt.dot %tile, %tile, %acc : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    %total = "tt.reduce"(%sum) <{axis = 1 : i32}> ({
    ^bb0(%x: f32, %y: f32):
      %z = arith.addf %x, %y : f32
      tt.reduce.return %z : f32
    }) : (tensor<64x64xf32>) -> tensor<64xf32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_loop_stores
// CHECK-NOT: cf.cond_br
// CHECK: would move it across the loop's stores
module {
  tt.func @the_loop_stores(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %outer: i32 {tt.divisibility = 16 : i32}, %inner: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %r = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
    %down = tt.expand_dims %r {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
    %along = tt.expand_dims %r {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
    %outers = tt.splat %outer : i32 -> tensor<64x1xi32>
    %inners = tt.splat %inner : i32 -> tensor<1x64xi32>
    %rows = arith.muli %down, %outers : tensor<64x1xi32>
    %columns = arith.muli %along, %inners : tensor<1x64xi32>
    %all_rows = tt.broadcast %rows : tensor<64x1xi32> -> tensor<64x64xi32>
    %all_columns = tt.broadcast %columns : tensor<1x64xi32> -> tensor<64x64xi32>
    %offsets = arith.addi %all_rows, %all_columns : tensor<64x64xi32>
    %bases = tt.splat %base : !tt.ptr<f16> -> tensor<64x64x!tt.ptr<f16>>
    %pointers = tt.addptr %bases, %offsets : tensor<64x64x!tt.ptr<f16>>, tensor<64x64xi32>
    %sum = scf.for %i = %c0 to %outer step %c1 iter_args(%acc = %zero) -> (tensor<64x64xf32>) : i32 {
      %tile = tt.load %pointers : tensor<64x64x!tt.ptr<f16>>
      %next = tt.dot %tile, %tile, %acc : tensor<64x64xf16> * tensor<64x64xf16> -> tensor<64x64xf32>
      tt.store %pointers, %tile : tensor<64x64x!tt.ptr<f16>>
      scf.yield %next : tensor<64x64xf32>
    }
    tt.return
  }
}
