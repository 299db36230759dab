// RUN: %opt --recover-descriptors='stores=true' | FileCheck %s

// -----

// CHECK-LABEL: @a_mask_and_a_wrap_become_bounds
// CHECK-SAME: !tt.tensordesc<{{.*}}32x32xf16>{{.*}}: i64, {{.*}}!tt.tensordesc<
// CHECK-NOT: tt.load
// CHECK: tt.descriptor_load
// CHECK: tt.descriptor_store
// CHECK: TMA loads this tile, by a descriptor of 2 dimensions
// CHECK-DAG: found: descriptor0 0 2 0 {{[0-9]+}} 32 {{[0-9]+}} {{[0-9]+}} {{[0-9]+}} 32 {{[0-9]+}} {{[0-9]+}} {{[0-9]+}}{{$}}
// CHECK-DAG: found: descriptor1 1 2 1 {{[0-9]+}} 32 {{[0-9]+}} {{[0-9]+}} {{[0-9]+}} 32 {{[0-9]+}} {{[0-9]+}} -1{{$}}
module {
  tt.func @a_mask_and_a_wrap_become_bounds(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %wrapped = arith.remsi %rows, %ns : tensor<32x32xi32>
    %first_rows = arith.muli %wrapped, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %a : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
      %left = arith.subi %n, %k : i32
      %lefts = tt.splat %left : i32 -> tensor<32x32xi32>
      %some = arith.cmpi slt, %j, %lefts : tensor<32x32xi32>
      %tile = tt.load %at, %some, %zero : tensor<32x32x!tt.ptr<f16>>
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

// CHECK-LABEL: @a_wrap_that_is_stored_is_no_bound
// CHECK: found: descriptor0 0 2 0 {{[0-9]+}} 32 {{[0-9]+}} {{[0-9]+}} -1 32
module {
  tt.func @a_wrap_that_is_stored_is_no_bound(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %wrapped = arith.remsi %rows, %ns : tensor<32x32xi32>
    %first_rows = arith.muli %wrapped, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %a : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
      %left = arith.subi %n, %k : i32
      %lefts = tt.splat %left : i32 -> tensor<32x32xi32>
      %some = arith.cmpi slt, %j, %lefts : tensor<32x32xi32>
      %tile = tt.load %at, %some, %zero : tensor<32x32x!tt.ptr<f16>>
      %next = tt.dot %tile, %zero, %acc : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf16>
      %moved = tt.addptr %at, %step : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
      scf.yield %next, %moved : tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>
    }
    %out_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %out_offsets = arith.addi %out_rows, %j : tensor<32x32xi32>
    %out_base = tt.splat %c : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %out = tt.addptr %out_base, %out_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    tt.store %out, %sum : tensor<32x32x!tt.ptr<f16>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_wrap_that_reaches_other_rows_is_no_bound
// CHECK: found: descriptor0 0 2 0 {{[0-9]+}} 32 {{[0-9]+}} {{[0-9]+}} -1 32
module {
  tt.func @a_wrap_that_reaches_other_rows_is_no_bound(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %wrapped = arith.remsi %rows, %ns : tensor<32x32xi32>
    %first_rows = arith.muli %wrapped, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %a : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
      %left = arith.subi %n, %k : i32
      %lefts = tt.splat %left : i32 -> tensor<32x32xi32>
      %some = arith.cmpi slt, %j, %lefts : tensor<32x32xi32>
      %tile = tt.load %at, %some, %zero : tensor<32x32x!tt.ptr<f16>>
      %next = tt.dot %tile, %zero, %acc : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf16>
      %moved = tt.addptr %at, %step : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
      scf.yield %next, %moved : tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>
    }
    %turned = tt.trans %sum {order = array<i32: 1, 0>} : tensor<32x32xf16> -> tensor<32x32xf16>
    %out_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %out_offsets = arith.addi %out_rows, %j : tensor<32x32xi32>
    %out_base = tt.splat %c : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %out = tt.addptr %out_base, %out_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    tt.store %out, %turned, %inside : tensor<32x32x!tt.ptr<f16>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_loaded_expert_gets_a_dimension
// CHECK-SAME: 1x32x32xf16
// CHECK: tt.descriptor_load {{.*}} -> tensor<32x32xf16>
// CHECK: found: descriptor0 0 2 0 {{[0-9]+}} 1 {{[0-9]+}} -1 -1 32
module {
  tt.func @a_loaded_expert_gets_a_dimension(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %index = tt.load %table : !tt.ptr<i32>
    %expert = arith.extsi %index : i32 to i64
    %size = arith.extsi %n : i32 to i64
    %offset = arith.muli %expert, %size : i64
    %own = tt.addptr %a, %offset : !tt.ptr<f16>, i64
    %first_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %own : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
      %left = arith.subi %n, %k : i32
      %lefts = tt.splat %left : i32 -> tensor<32x32xi32>
      %some = arith.cmpi slt, %j, %lefts : tensor<32x32xi32>
      %tile = tt.load %at, %some, %zero : tensor<32x32x!tt.ptr<f16>>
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

// CHECK-LABEL: @an_expert_in_32_bits
// CHECK-NOT: tt.descriptor_load
// CHECK: declined{{.*}}use `tl.int64`
module {
  tt.func @an_expert_in_32_bits(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %index = tt.load %table : !tt.ptr<i32>
    %offset = arith.muli %index, %n : i32
    %own = tt.addptr %a, %offset : !tt.ptr<f16>, i32
    %first_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %own : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
      %left = arith.subi %n, %k : i32
      %lefts = tt.splat %left : i32 -> tensor<32x32xi32>
      %some = arith.cmpi slt, %j, %lefts : tensor<32x32xi32>
      %tile = tt.load %at, %some, %zero : tensor<32x32x!tt.ptr<f16>>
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

// CHECK-LABEL: @gathered_rows
// CHECK-NOT: tt.descriptor_load
// CHECK: declined{{.*}}it gathers
module {
  tt.func @gathered_rows(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %tables = tt.splat %table : !tt.ptr<i32> -> tensor<32x32x!tt.ptr<i32>>
    %entries = tt.addptr %tables, %rows : tensor<32x32x!tt.ptr<i32>>, tensor<32x32xi32>
    %tokens = tt.load %entries : tensor<32x32x!tt.ptr<i32>>
    %first_rows = arith.muli %tokens, %strides : tensor<32x32xi32>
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

// CHECK-LABEL: @a_mask_of_two_lanes
// CHECK-NOT: tt.descriptor_load
// CHECK: declined{{.*}}more than a bound on each index
module {
  tt.func @a_mask_of_two_lanes(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %causal = arith.cmpi slt, %j, %i : tensor<32x32xi32>
    %first_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %a : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
      %tile = tt.load %at, %causal, %zero : tensor<32x32x!tt.ptr<f16>>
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

// CHECK-LABEL: @a_loaded_length
// CHECK-NOT: tt.descriptor_load
// CHECK: declined{{.*}}loaded from memory
module {
  tt.func @a_loaded_length(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %lengths = tt.splat %length : i32 -> tensor<32x32xi32>
    %own = arith.cmpi slt, %rows, %lengths : tensor<32x32xi32>
    %first_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %a : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
      %tile = tt.load %at, %own, %zero : tensor<32x32x!tt.ptr<f16>>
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

// CHECK-LABEL: @other_than_zero
// CHECK-NOT: tt.descriptor_load
// CHECK: declined{{.*}}only zeros
module {
  tt.func @other_than_zero(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %one = arith.constant dense<1.0> : tensor<32x32xf16>
    %first_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
    %first_base = tt.splat %a : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %first = tt.addptr %first_base, %first_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %step = arith.constant dense<32> : tensor<32x32xi32>
    %sum, %last = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero, %at = %first) -> (tensor<32x32xf16>, tensor<32x32x!tt.ptr<f16>>) : i32 {
      %tile = tt.load %at, %inside, %one : tensor<32x32x!tt.ptr<f16>>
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

// CHECK-LABEL: @a_start_off_16_bytes
// CHECK-NOT: tt.descriptor_load
// CHECK: declined{{.*}}start off a multiple of 16 bytes
module {
  tt.func @a_start_off_16_bytes(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %ps = tt.splat %p : i32 -> tensor<32x32xi32>
    %shifted = arith.addi %j, %ps : tensor<32x32xi32>
    %first_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %shifted : tensor<32x32xi32>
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

// CHECK-LABEL: @after_a_store
// CHECK-NOT: tt.descriptor_
// CHECK: declined{{.*}}may follow a store
// CHECK: declined{{.*}}only store
module {
  tt.func @after_a_store(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    tt.store %table, %n : !tt.ptr<i32>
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

// CHECK-LABEL: @a_right_operand_that_is_transposed
// CHECK: %[[TILE:.*]] = tt.descriptor_load
// CHECK-NEXT: tt.trans %[[TILE]]
module {
  tt.func @a_right_operand_that_is_transposed(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %first_rows = arith.muli %j, %strides : tensor<32x32xi32>
    %first_offsets = arith.addi %first_rows, %i : tensor<32x32xi32>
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
