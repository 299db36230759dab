// RUN: %opt --recover-descriptors --pair-programs | FileCheck %s

// -----

// CHECK-LABEL: @a_tile_that_all_programs_load
// CHECK: tt.descriptor_load {{.*}}ww.multicast
// CHECK: a producer may multicast it
// CHECK: found: pair_guard
module {
  tt.func @a_tile_that_all_programs_load(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %first_rows = arith.muli %i, %strides : tensor<32x32xi32>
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

// CHECK-LABEL: @a_right_operand_that_neighbours_may_share
// CHECK: tt.descriptor_load {{.*}}ww.multicast
// CHECK: a producer may multicast it
// CHECK: found: pair_guard
module {
  tt.func @a_right_operand_that_neighbours_may_share(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %c2 = arith.constant 2 : i32
    %pair = arith.divsi %p, %c2 : i32
    %side = arith.muli %pair, %c32 : i32
    %sides = tt.splat %side : i32 -> tensor<32x32xi32>
    %shared = arith.addi %sides, %i : tensor<32x32xi32>
    %first_rows = arith.muli %shared, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %a : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
      %tile = tt.load %at : tensor<32x32x!tt.ptr<f16>>
      %next = tt.dot %zero, %tile, %acc : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf16>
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

// CHECK-LABEL: @each_program_has_its_rows
// CHECK-NOT: ww.multicast
// CHECK: pair-programs: declined{{.*}}no dot loop loads a tile by TMA that
module {
  tt.func @each_program_has_its_rows(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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

// CHECK-LABEL: @a_loaded_trip_count
// CHECK-NOT: ww.multicast
// CHECK: pair-programs: declined{{.*}}do not give this loop's bounds
module {
  tt.func @a_loaded_trip_count(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %length = tt.load %table : !tt.ptr<i32>
    %first_rows = arith.muli %i, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %a : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %length step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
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

// CHECK-LABEL: @an_early_return
// CHECK-NOT: ww.multicast
// CHECK: pair-programs: declined{{.*}}may return early
module {
  tt.func @an_early_return(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %idle = arith.cmpi sge, %p, %n : i32
    cf.cond_br %idle, ^exit, ^work
  ^exit:
    tt.return
  ^work:
    %first_rows = arith.muli %i, %strides : tensor<32x32xi32>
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

// CHECK-LABEL: @an_expert_for_each_program
// CHECK-NOT: ww.multicast
// CHECK: pair-programs: declined{{.*}}loaded from memory
module {
  tt.func @an_expert_for_each_program(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %entry = tt.addptr %table, %p : !tt.ptr<i32>, i32
    %index = tt.load %entry : !tt.ptr<i32>
    %expert = arith.extsi %index : i32 to i64
    %size = arith.extsi %n : i32 to i64
    %offset = arith.muli %expert, %size : i64
    %own = tt.addptr %a, %offset : !tt.ptr<f16>, i64
    %first_rows = arith.muli %i, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %own : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
      %tile = tt.load %at : tensor<32x32x!tt.ptr<f16>>
      %next = tt.dot %zero, %tile, %acc : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf16>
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
