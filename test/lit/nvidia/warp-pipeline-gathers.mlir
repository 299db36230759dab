// RUN: %opt --warp-pipeline=persistent=false | FileCheck %s

// -----

// CHECK-LABEL: @page_numbers_come_an_iteration_ahead
// CHECK: partition0
// CHECK: tt.load
// CHECK: scf.for
// CHECK: tt.load
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @page_numbers_come_an_iteration_ahead(%table: !tt.ptr<i32>, %cache: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %to: !pointers, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %zero = arith.constant dense<0.0> : !acc
    %width = arith.constant dense<128> : tensor<128xi32, #rows>
    %down = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #rows>
    %across = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %row = tt.expand_dims %across {axis = 0 : i32} : tensor<128xi32, #columns> -> tensor<1x128xi32, #blocked>
    %columns = tt.broadcast %row : tensor<1x128xi32, #blocked> -> !offsets
    %base = tt.splat %cache : !tt.ptr<f16> -> !pointers
    %first = tt.addptr %base, %columns : !pointers, !offsets
    %sum = scf.for %i = %c0 to %n step %c128 iter_args(%acc = %zero) -> (!acc) : i32 {
      %start = tt.addptr %table, %i : !tt.ptr<i32>, i32
      %starts = tt.splat %start : !tt.ptr<i32> -> tensor<128x!tt.ptr<i32>, #rows>
      %entries = tt.addptr %starts, %down : tensor<128x!tt.ptr<i32>, #rows>, tensor<128xi32, #rows>
      %pages = tt.load %entries : tensor<128x!tt.ptr<i32>, #rows>
      %scaled = arith.muli %pages, %width : tensor<128xi32, #rows>
      %column = tt.expand_dims %scaled {axis = 1 : i32} : tensor<128xi32, #rows> -> tensor<128x1xi32, #blocked>
      %offsets = tt.broadcast %column : tensor<128x1xi32, #blocked> -> tensor<128x128xi32, #blocked>
      %at = tt.addptr %first, %offsets : !pointers, tensor<128x128xi32, #blocked>
      %tile = tt.load %at : !pointers
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.store %to, %out : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @wide_ones_would_take_too_many_registers
// CHECK: partition0
// CHECK-NOT: tt.load
// CHECK: scf.for
// CHECK: tt.load
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @wide_ones_would_take_too_many_registers(%table: !tt.ptr<i64>, %cache: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %to: !pointers, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c128 = arith.constant 128 : i32
    %zero = arith.constant dense<0.0> : !acc
    %width = arith.constant dense<128> : tensor<128xi64, #rows>
    %down = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #rows>
    %across = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %row = tt.expand_dims %across {axis = 0 : i32} : tensor<128xi32, #columns> -> tensor<1x128xi32, #blocked>
    %columns = tt.broadcast %row : tensor<1x128xi32, #blocked> -> !offsets
    %base = tt.splat %cache : !tt.ptr<f16> -> !pointers
    %first = tt.addptr %base, %columns : !pointers, !offsets
    %sum = scf.for %i = %c0 to %n step %c128 iter_args(%acc = %zero) -> (!acc) : i32 {
      %start = tt.addptr %table, %i : !tt.ptr<i64>, i32
      %starts = tt.splat %start : !tt.ptr<i64> -> tensor<128x!tt.ptr<i64>, #rows>
      %entries = tt.addptr %starts, %down : tensor<128x!tt.ptr<i64>, #rows>, tensor<128xi32, #rows>
      %pages = tt.load %entries : tensor<128x!tt.ptr<i64>, #rows>
      %behind = tt.addptr %entries, %down : tensor<128x!tt.ptr<i64>, #rows>, tensor<128xi32, #rows>
      %slots = tt.load %behind : tensor<128x!tt.ptr<i64>, #rows>
      %both = arith.addi %pages, %slots : tensor<128xi64, #rows>
      %scaled = arith.muli %both, %width : tensor<128xi64, #rows>
      %column = tt.expand_dims %scaled {axis = 1 : i32} : tensor<128xi64, #rows> -> tensor<128x1xi64, #blocked>
      %offsets = tt.broadcast %column : tensor<128x1xi64, #blocked> -> tensor<128x128xi64, #blocked>
      %at = tt.addptr %first, %offsets : !pointers, tensor<128x128xi64, #blocked>
      %tile = tt.load %at : !pointers
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.store %to, %out : !pointers
    tt.return
  }
}
