// RUN: %opt --warp-pipeline='persistent=false' | FileCheck %s

// -----

// CHECK-LABEL: @an_iteration_computes_its_64_bit_indices_once
// CHECK: partition0
// CHECK-NOT: arith.cmpi slt
// CHECK: scf.for
// CHECK-NOT: tt.splat {{.*}} : i64 ->
// CHECK: arith.minui {{.*}} : i64
// CHECK: arith.cmpi slt, {{.*}} : tensor<128x1xi32
// CHECK-NOT: tt.splat {{.*}} : i64 ->
// CHECK: tt.addptr {{.*}} : !tt.ptr<f16>, i64
// CHECK: ttg.async_copy_global_to_local
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @an_iteration_computes_its_64_bit_indices_once(%desc: !desc, %base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %n: i64) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %from = arith.constant 0 : i64
    %step = arith.constant 128 : i64
    %stride = arith.constant dense<4096> : tensor<128x1xi64, #blocked>
    %r = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #rows>
    %r2 = tt.expand_dims %r {axis = 1 : i32} : tensor<128xi32, #rows> -> tensor<128x1xi32, #blocked>
    %rows = arith.extsi %r2 : tensor<128x1xi32, #blocked> to tensor<128x1xi64, #blocked>
    %c = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %c2 = tt.expand_dims %c {axis = 0 : i32} : tensor<128xi32, #columns> -> tensor<1x128xi32, #blocked>
    %columns = tt.broadcast %c2 : tensor<1x128xi32, #blocked> -> !offsets
    %width = arith.constant dense<128> : !offsets
    %across = arith.cmpi slt, %columns, %width : !offsets
    %bases = tt.splat %base : !tt.ptr<f16> -> !pointers
    %first = tt.addptr %bases, %columns : !pointers, !offsets
    %end = tt.splat %n : i64 -> tensor<128x1xi64, #blocked>
    %sum = scf.for %i = %from to %n step %step iter_args(%acc = %zero) -> (!acc) : i64 {
      %start = tt.splat %i : i64 -> tensor<128x1xi64, #blocked>
      %index = arith.addi %start, %rows : tensor<128x1xi64, #blocked>
      %inside = arith.cmpi slt, %index, %end : tensor<128x1xi64, #blocked>
      %along = tt.broadcast %inside : tensor<128x1xi1, #blocked> -> tensor<128x128xi1, #blocked>
      %mask = arith.andi %along, %across : tensor<128x128xi1, #blocked>
      %offset = arith.muli %index, %stride : tensor<128x1xi64, #blocked>
      %offsets = tt.broadcast %offset : tensor<128x1xi64, #blocked> -> tensor<128x128xi64, #blocked>
      %pointers = tt.addptr %first, %offsets : !pointers, tensor<128x128xi64, #blocked>
      %tile = tt.load %pointers, %mask : !pointers
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @indices_that_may_wrap_are_compared_in_64_bits
// CHECK: partition0
// CHECK: scf.for
// CHECK-NOT: arith.minui
// CHECK: arith.cmpi slt, {{.*}} : tensor<128x1xi64
// CHECK: ttg.async_copy_global_to_local
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @indices_that_may_wrap_are_compared_in_64_bits(%desc: !desc, %base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %n: i64) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %from = arith.constant 0 : i64
    %step = arith.constant 100 : i64
    %stride = arith.constant dense<4096> : tensor<128x1xi64, #blocked>
    %r = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #rows>
    %r2 = tt.expand_dims %r {axis = 1 : i32} : tensor<128xi32, #rows> -> tensor<128x1xi32, #blocked>
    %rows = arith.extsi %r2 : tensor<128x1xi32, #blocked> to tensor<128x1xi64, #blocked>
    %c = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %c2 = tt.expand_dims %c {axis = 0 : i32} : tensor<128xi32, #columns> -> tensor<1x128xi32, #blocked>
    %columns = tt.broadcast %c2 : tensor<1x128xi32, #blocked> -> !offsets
    %width = arith.constant dense<128> : !offsets
    %across = arith.cmpi slt, %columns, %width : !offsets
    %bases = tt.splat %base : !tt.ptr<f16> -> !pointers
    %first = tt.addptr %bases, %columns : !pointers, !offsets
    %end = tt.splat %n : i64 -> tensor<128x1xi64, #blocked>
    %sum = scf.for %i = %from to %n step %step iter_args(%acc = %zero) -> (!acc) : i64 {
      %start = tt.splat %i : i64 -> tensor<128x1xi64, #blocked>
      %index = arith.addi %start, %rows : tensor<128x1xi64, #blocked>
      %inside = arith.cmpi slt, %index, %end : tensor<128x1xi64, #blocked>
      %along = tt.broadcast %inside : tensor<128x1xi1, #blocked> -> tensor<128x128xi1, #blocked>
      %mask = arith.andi %along, %across : tensor<128x128xi1, #blocked>
      %offset = arith.muli %index, %stride : tensor<128x1xi64, #blocked>
      %offsets = tt.broadcast %offset : tensor<128x1xi64, #blocked> -> tensor<128x128xi64, #blocked>
      %pointers = tt.addptr %first, %offsets : !pointers, tensor<128x128xi64, #blocked>
      %tile = tt.load %pointers, %mask : !pointers
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}
