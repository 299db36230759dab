// RUN: %opt --assume-apart --spread-tiles | FileCheck %s

// -----

// CHECK-LABEL: @a_persistent_gemm
// CHECK: scf.for
// CHECK-NOT: scf.for
// CHECK: each tile of this loop gets a program
// CHECK-DAG: found: tiles
// CHECK-DAG: found: tile_guard
module {
  tt.func @a_persistent_gemm(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    scf.for %t = %p to %n step %c32 : i32 {
      %top = arith.muli %t, %c32 : i32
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
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_second_counter
// CHECK: scf.for
// CHECK-NOT: scf.for
// CHECK: each tile of this loop gets a program
// CHECK-DAG: found: tiles
// CHECK-DAG: found: tile_guard
module {
  tt.func @a_second_counter(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %start = arith.subi %p, %c32 : i32
    %end = scf.for %t = %p to %n step %c32 iter_args(%before = %start) -> (i32) : i32 {
      %now = arith.addi %before, %c32 : i32
      %top = arith.muli %now, %c32 : i32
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
      scf.yield %now : i32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_count_of_its_own
// CHECK: scf.for
// CHECK: scf.for
// CHECK: spread-tiles: declined{{.*}}carries a value
module {
  tt.func @a_count_of_its_own(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    %start = arith.constant 5 : i32
    %end = scf.for %t = %p to %n step %c32 iter_args(%before = %start) -> (i32) : i32 {
      %now = arith.addi %before, %c32 : i32
      %top = arith.muli %now, %c32 : i32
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
      scf.yield %now : i32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @all_tiles_store_to_one_place
// CHECK: scf.for
// CHECK: scf.for
// CHECK: spread-tiles: declined{{.*}}may store to the same elements
module {
  tt.func @all_tiles_store_to_one_place(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    scf.for %t = %p to %n step %c32 : i32 {
      %top = arith.muli %n, %c32 : i32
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
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_tile_uses_its_program
// CHECK: scf.for
// CHECK: scf.for
// CHECK: spread-tiles: declined{{.*}}depends on the program
module {
  tt.func @a_tile_uses_its_program(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    scf.for %t = %p to %n step %c32 : i32 {
      %top = arith.muli %t, %c32 : i32
      %tops = tt.splat %top : i32 -> tensor<32x32xi32>
      %rows = arith.addi %tops, %i : tensor<32x32xi32>
      %inside = arith.cmpi slt, %rows, %ns : tensor<32x32xi32>
      %own = tt.addptr %a, %p : !tt.ptr<f16>, i32
      %first_rows = arith.muli %rows, %strides : tensor<32x32xi32>
      %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
      %first_base = tt.splat %own : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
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
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @in_place
// CHECK: scf.for
// CHECK: scf.for
// CHECK: spread-tiles: declined{{.*}}add `apart`
module {
  tt.func @in_place(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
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
    scf.for %t = %p to %n step %c32 : i32 {
      %top = arith.muli %t, %c32 : i32
      %tops = tt.splat %top : i32 -> tensor<32x32xi32>
      %rows = arith.addi %tops, %i : tensor<32x32xi32>
      %inside = arith.cmpi slt, %rows, %ns : tensor<32x32xi32>
      %first_rows = arith.muli %rows, %strides : tensor<32x32xi32>
      %first_offsets = arith.addi %first_rows, %j : tensor<32x32xi32>
      %first_base = tt.splat %c : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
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
    }
    tt.return
  }
}
