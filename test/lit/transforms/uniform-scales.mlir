// RUN: %opt --uniform-scales | FileCheck %s
// RUN: %opt --uniform-scales='reorder=true' | FileCheck %s --check-prefix=FAST

// FAST-LABEL: @a_group_size_is_an_argument
// FAST: %[[DOT:.*]] = tt.dot
// FAST: %[[SCALES:.*]] = arith.mulf
// FAST-NEXT: arith.mulf %[[DOT]], %[[SCALES]]
// FAST: multiplied first
// FAST-LABEL: @a_group_is_smaller_than_the_tile
// FAST-NOT: multiplied first

// -----

// CHECK-LABEL: @a_group_size_is_an_argument
// CHECK: scf.for {{.*}} -> (tensor<32x32xf16>, tensor<1x!tt.ptr<f16>>)
// CHECK: %[[ONE:.*]] = tt.load {{.*}} : tensor<1x!tt.ptr<f16>>
// CHECK-NEXT: tt.broadcast %[[ONE]]
// CHECK: %[[DOT:.*]] = tt.dot
// CHECK-NEXT: arith.mulf %[[DOT]]
// CHECK: one value is loaded for the 32 lanes
// CHECK: found: scale_guard
module {
  tt.func @a_group_size_is_an_argument(%a: !tt.ptr<f16>, %c: tensor<32x32x!tt.ptr<f16>>, %n: i32, %group: i32, %x: tensor<32x32xf16>, %rows: tensor<32xf16>) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf16>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %p = tt.get_program_id x : i32
    %top = arith.muli %p, %c32 : i32
    %firsts = tt.splat %top : i32 -> tensor<32xi32>
    %columns = arith.addi %firsts, %range : tensor<32xi32>
    %sizes = tt.splat %group : i32 -> tensor<32xi32>
    %groups = arith.divsi %columns, %sizes : tensor<32xi32>
    %base = tt.splat %a : !tt.ptr<f16> -> tensor<32x!tt.ptr<f16>>
    %first = tt.addptr %base, %groups : tensor<32x!tt.ptr<f16>>, tensor<32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x!tt.ptr<f16>>) : i32 {
      %scale = tt.load %at : tensor<32x!tt.ptr<f16>>
      %scales_1 = tt.expand_dims %scale {axis = 0 : i32} : tensor<32xf16> -> tensor<1x32xf16>
      %scales = tt.broadcast %scales_1 : tensor<1x32xf16> -> tensor<32x32xf16>
      %others_1 = tt.expand_dims %rows {axis = 1 : i32} : tensor<32xf16> -> tensor<32x1xf16>
      %others = tt.broadcast %others_1 : tensor<32x1xf16> -> tensor<32x32xf16>
      %dot = tt.dot %x, %x, %zero : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf16>
      %once = arith.mulf %dot, %others : tensor<32x32xf16>
      %twice = arith.mulf %once, %scales : tensor<32x32xf16>
      %next = arith.addf %acc, %twice : tensor<32x32xf16>
      %step = tt.splat %k : i32 -> tensor<32xi32>
      %moved = tt.addptr %at, %step : tensor<32x!tt.ptr<f16>>, tensor<32xi32>
      scf.yield %next, %moved : tensor<32x32xf16>, tensor<32x!tt.ptr<f16>>
    }
    tt.store %c, %sum : tensor<32x32x!tt.ptr<f16>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_group_is_smaller_than_the_tile
// CHECK: tt.load {{.*}} : tensor<32x!tt.ptr<f16>>
// CHECK-NOT: applied
module {
  tt.func @a_group_is_smaller_than_the_tile(%a: !tt.ptr<f16>, %c: tensor<32x32x!tt.ptr<f16>>, %n: i32, %group: i32, %x: tensor<32x32xf16>, %rows: tensor<32xf16>) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf16>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %p = tt.get_program_id x : i32
    %top = arith.muli %p, %c32 : i32
    %firsts = tt.splat %top : i32 -> tensor<32xi32>
    %columns = arith.addi %firsts, %range : tensor<32xi32>
    %sizes = arith.constant dense<16> : tensor<32xi32>
    %groups = arith.divsi %columns, %sizes : tensor<32xi32>
    %base = tt.splat %a : !tt.ptr<f16> -> tensor<32x!tt.ptr<f16>>
    %first = tt.addptr %base, %groups : tensor<32x!tt.ptr<f16>>, tensor<32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x!tt.ptr<f16>>) : i32 {
      %scale = tt.load %at : tensor<32x!tt.ptr<f16>>
      %scales_1 = tt.expand_dims %scale {axis = 0 : i32} : tensor<32xf16> -> tensor<1x32xf16>
      %scales = tt.broadcast %scales_1 : tensor<1x32xf16> -> tensor<32x32xf16>
      %others_1 = tt.expand_dims %rows {axis = 1 : i32} : tensor<32xf16> -> tensor<32x1xf16>
      %others = tt.broadcast %others_1 : tensor<32x1xf16> -> tensor<32x32xf16>
      %dot = tt.dot %x, %x, %zero : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf16>
      %once = arith.mulf %dot, %others : tensor<32x32xf16>
      %twice = arith.mulf %once, %scales : tensor<32x32xf16>
      %next = arith.addf %acc, %twice : tensor<32x32xf16>
      %step = tt.splat %k : i32 -> tensor<32xi32>
      %moved = tt.addptr %at, %step : tensor<32x!tt.ptr<f16>>, tensor<32xi32>
      scf.yield %next, %moved : tensor<32x32xf16>, tensor<32x!tt.ptr<f16>>
    }
    tt.store %c, %sum : tensor<32x32x!tt.ptr<f16>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_tile_may_straddle_groups
// CHECK: tt.load {{.*}} : tensor<32x!tt.ptr<f16>>
// CHECK-NOT: applied
module {
  tt.func @a_tile_may_straddle_groups(%a: !tt.ptr<f16>, %c: tensor<32x32x!tt.ptr<f16>>, %n: i32, %group: i32, %x: tensor<32x32xf16>, %rows: tensor<32xf16>) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf16>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %p = tt.get_program_id x : i32
    %top = arith.muli %p, %c32 : i32
    %firsts = tt.splat %p : i32 -> tensor<32xi32>
    %columns = arith.addi %firsts, %range : tensor<32xi32>
    %sizes = tt.splat %group : i32 -> tensor<32xi32>
    %groups = arith.divsi %columns, %sizes : tensor<32xi32>
    %base = tt.splat %a : !tt.ptr<f16> -> tensor<32x!tt.ptr<f16>>
    %first = tt.addptr %base, %groups : tensor<32x!tt.ptr<f16>>, tensor<32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x!tt.ptr<f16>>) : i32 {
      %scale = tt.load %at : tensor<32x!tt.ptr<f16>>
      %scales_1 = tt.expand_dims %scale {axis = 0 : i32} : tensor<32xf16> -> tensor<1x32xf16>
      %scales = tt.broadcast %scales_1 : tensor<1x32xf16> -> tensor<32x32xf16>
      %others_1 = tt.expand_dims %rows {axis = 1 : i32} : tensor<32xf16> -> tensor<32x1xf16>
      %others = tt.broadcast %others_1 : tensor<32x1xf16> -> tensor<32x32xf16>
      %dot = tt.dot %x, %x, %zero : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf16>
      %once = arith.mulf %dot, %others : tensor<32x32xf16>
      %twice = arith.mulf %once, %scales : tensor<32x32xf16>
      %next = arith.addf %acc, %twice : tensor<32x32xf16>
      %step = tt.splat %k : i32 -> tensor<32xi32>
      %moved = tt.addptr %at, %step : tensor<32x!tt.ptr<f16>>, tensor<32xi32>
      scf.yield %next, %moved : tensor<32x32xf16>, tensor<32x!tt.ptr<f16>>
    }
    tt.store %c, %sum : tensor<32x32x!tt.ptr<f16>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_lanes_move_apart
// CHECK: tt.load {{.*}} : tensor<32x!tt.ptr<f16>>
// CHECK-NOT: applied
module {
  tt.func @the_lanes_move_apart(%a: !tt.ptr<f16>, %c: tensor<32x32x!tt.ptr<f16>>, %n: i32, %group: i32, %x: tensor<32x32xf16>, %rows: tensor<32xf16>) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf16>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %p = tt.get_program_id x : i32
    %top = arith.muli %p, %c32 : i32
    %firsts = tt.splat %top : i32 -> tensor<32xi32>
    %columns = arith.addi %firsts, %range : tensor<32xi32>
    %sizes = tt.splat %group : i32 -> tensor<32xi32>
    %groups = arith.divsi %columns, %sizes : tensor<32xi32>
    %base = tt.splat %a : !tt.ptr<f16> -> tensor<32x!tt.ptr<f16>>
    %first = tt.addptr %base, %groups : tensor<32x!tt.ptr<f16>>, tensor<32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x!tt.ptr<f16>>) : i32 {
      %scale = tt.load %at : tensor<32x!tt.ptr<f16>>
      %scales_1 = tt.expand_dims %scale {axis = 0 : i32} : tensor<32xf16> -> tensor<1x32xf16>
      %scales = tt.broadcast %scales_1 : tensor<1x32xf16> -> tensor<32x32xf16>
      %others_1 = tt.expand_dims %rows {axis = 1 : i32} : tensor<32xf16> -> tensor<32x1xf16>
      %others = tt.broadcast %others_1 : tensor<32x1xf16> -> tensor<32x32xf16>
      %dot = tt.dot %x, %x, %zero : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf16>
      %once = arith.mulf %dot, %others : tensor<32x32xf16>
      %twice = arith.mulf %once, %scales : tensor<32x32xf16>
      %next = arith.addf %acc, %twice : tensor<32x32xf16>
      %step = tt.splat %k : i32 -> tensor<32xi32>
      %moved = tt.addptr %at, %range : tensor<32x!tt.ptr<f16>>, tensor<32xi32>
      scf.yield %next, %moved : tensor<32x32xf16>, tensor<32x!tt.ptr<f16>>
    }
    tt.store %c, %sum : tensor<32x32x!tt.ptr<f16>>
    tt.return
  }
}
