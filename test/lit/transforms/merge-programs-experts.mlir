// RUN: %opt --merge-programs='rows=64' | FileCheck %s

// -----

// CHECK-LABEL: @a_program_may_store_zeros_and_leave
// CHECK-SAME: ww.loads_first
// CHECK: griddepcontrol.wait
// CHECK-NOT: tt.store
// CHECK: scf.while
// CHECK-COUNT-2: tt.store {{.*}} : tensor<32x32x
// CHECK: tt.store {{.*}} : tensor<64x32x
// CHECK-NOT: launch_dependents
// CHECK: 2 programs along axis 0
module {
  tt.func @a_program_may_store_zeros_and_leave(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
    %waited = tt.elementwise_inline_asm "griddepcontrol.wait; // dummy $0" {constraints = "=r", packed_element = 1 : i32, pure = false} -> i32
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
    %zeros_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %zeros_offsets = arith.addi %zeros_rows, %j : tensor<32x32xi32>
    %zeros_base = tt.splat %c : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %zeros = tt.addptr %zeros_base, %zeros_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %entry = tt.addptr %table, %p : !tt.ptr<i32>, i32
    %expert = tt.load %entry : !tt.ptr<i32>
    %idle = arith.cmpi slt, %expert, %c0 : i32
    cf.cond_br %idle, ^exit, ^work
  ^exit:
    tt.store %zeros, %zero : tensor<32x32x!tt.ptr<f16>>
    tt.return
  ^work:
    %own = tt.addptr %a, %expert : !tt.ptr<f16>, i32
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
    %started = tt.elementwise_inline_asm "griddepcontrol.launch_dependents; // dummy $0" {constraints = "=r", packed_element = 1 : i32, pure = false} -> i32
    tt.return
  }
}

// -----

// CHECK-LABEL: @it_may_not_load_on_its_way_out
// CHECK: launch_dependents
// CHECK: declined{{.*}}programs that branch take other dots or stores
module {
  tt.func @it_may_not_load_on_its_way_out(%a: !tt.ptr<f16>, %c: !tt.ptr<f16>, %n: i32, %stride: i32, %table: !tt.ptr<i32>) {
    %waited = tt.elementwise_inline_asm "griddepcontrol.wait; // dummy $0" {constraints = "=r", packed_element = 1 : i32, pure = false} -> i32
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
    %zeros_rows = arith.muli %rows, %strides : tensor<32x32xi32>
    %zeros_offsets = arith.addi %zeros_rows, %j : tensor<32x32xi32>
    %zeros_base = tt.splat %c : !tt.ptr<f16> -> tensor<32x32x!tt.ptr<f16>>
    %zeros = tt.addptr %zeros_base, %zeros_offsets : tensor<32x32x!tt.ptr<f16>>, tensor<32x32xi32>
    %entry = tt.addptr %table, %p : !tt.ptr<i32>, i32
    %expert = tt.load %entry : !tt.ptr<i32>
    %idle = arith.cmpi slt, %expert, %c0 : i32
    cf.cond_br %idle, ^exit, ^work
  ^exit:
    %old = tt.load %zeros : tensor<32x32x!tt.ptr<f16>>
    tt.store %zeros, %old : tensor<32x32x!tt.ptr<f16>>
    tt.return
  ^work:
    %own = tt.addptr %a, %expert : !tt.ptr<f16>, i32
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
    %started = tt.elementwise_inline_asm "griddepcontrol.launch_dependents; // dummy $0" {constraints = "=r", packed_element = 1 : i32, pure = false} -> i32
    tt.return
  }
}
