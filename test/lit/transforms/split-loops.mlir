// RUN: %opt --split-loops=use-ptx=true | FileCheck %s
// RUN: %opt --split-loops | FileCheck %s --check-prefix=PLAIN

// -----

// CHECK-LABEL: @a_ragged_end
// CHECK: %[[MAIN:.*]] = scf.for %{{.*}} = %{{.*}} to %[[END:.*]] step
// CHECK: %[[TRUE:.*]] = tt.splat %true
// CHECK: tt.load %arg0, %[[TRUE]]
// CHECK: scf.for %{{.*}} = %[[END]] to %arg2 {{.*}} = %[[MAIN]])
// CHECK: %[[MASK:.*]] = arith.cmpi slt
// CHECK: tt.load %arg0, %[[MASK]]
// CHECK-NOT: scf.for
// CHECK: split-loops: applied{{.*}}a main loop runs the iterations that need no mask
!tile32 = tensor<32x32xf32>
!indices = tensor<32x32xi32>
!mask = tensor<32x32xi1>
module {
  tt.func @a_ragged_end(%p: tensor<32x32x!tt.ptr<f32>>, %a: !tile32, %n: i32, %first: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !tile32
    %low = arith.constant dense<-1.0e9> : !tile32
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %along = tt.expand_dims %range {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %offsets = tt.broadcast %along : tensor<1x32xi32> -> !indices
    %firsts = tt.splat %first : i32 -> !indices
    %sum = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero) -> (!tile32) : i32 {
      %starts = tt.splat %i : i32 -> !indices
      %columns = arith.addi %starts, %offsets : !indices
      %mask = arith.cmpi slt, %columns, %firsts : !indices
      %b = tt.load %p, %mask, %zero : tensor<32x32x!tt.ptr<f32>>
      %next = tt.dot %a, %b, %acc : !tile32 * !tile32 -> !tile32
      scf.yield %next : !tile32
    }
    tt.store %p, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_window_has_a_masked_start
// CHECK: scf.for %{{.*}} to %[[BEGIN:.*]] step
// CHECK-NOT: tt.splat %true
// CHECK: scf.for %{{.*}} = %[[BEGIN]] to
// CHECK: tt.splat %true
// CHECK: scf.for %{{.*}} to %arg2
!tile32 = tensor<32x32xf32>
!indices = tensor<32x32xi32>
!mask = tensor<32x32xi1>
module {
  tt.func @a_window_has_a_masked_start(%p: tensor<32x32x!tt.ptr<f32>>, %a: !tile32, %n: i32, %first: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !tile32
    %low = arith.constant dense<-1.0e9> : !tile32
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %along = tt.expand_dims %range {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %offsets = tt.broadcast %along : tensor<1x32xi32> -> !indices
    %firsts = tt.splat %first : i32 -> !indices
    %sum = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero) -> (!tile32) : i32 {
      %starts = tt.splat %i : i32 -> !indices
      %columns = arith.addi %starts, %offsets : !indices
      %mask = arith.cmpi sge, %columns, %firsts : !indices
      %b = tt.load %p, %mask, %zero : tensor<32x32x!tt.ptr<f32>>
      %next = tt.dot %a, %b, %acc : !tile32 * !tile32 -> !tile32
      scf.yield %next : !tile32
    }
    tt.store %p, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_product_stays_rounded
// CHECK: %[[ROUNDED:.*]] = tt.elementwise_inline_asm "mul.rn.f32
// CHECK: %[[TRUE:.*]] = tt.splat %true
// CHECK: arith.select %[[TRUE]], %[[ROUNDED]]
// PLAIN-LABEL: @a_product_stays_rounded
// PLAIN-NOT: tt.splat %true
// PLAIN: tt.return
!tile32 = tensor<32x32xf32>
!indices = tensor<32x32xi32>
!mask = tensor<32x32xi1>
module {
  tt.func @a_product_stays_rounded(%p: tensor<32x32x!tt.ptr<f32>>, %a: !tile32, %n: i32, %first: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !tile32
    %low = arith.constant dense<-1.0e9> : !tile32
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %along = tt.expand_dims %range {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %offsets = tt.broadcast %along : tensor<1x32xi32> -> !indices
    %firsts = tt.splat %first : i32 -> !indices
    %sum = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero) -> (!tile32) : i32 {
      %starts = tt.splat %i : i32 -> !indices
      %columns = arith.addi %starts, %offsets : !indices
      %mask = arith.cmpi slt, %columns, %firsts : !indices
      %scaled = arith.mulf %acc, %a : !tile32
      %kept = arith.select %mask, %scaled, %low : !mask, !tile32
      %b = arith.subf %kept, %a : !tile32
      %next = tt.dot %a, %b, %acc : !tile32 * !tile32 -> !tile32
      scf.yield %next : !tile32
    }
    tt.store %p, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_branch_on_a_reduction
// CHECK: scf.for
// CHECK: scf.for
// CHECK: scf.if %true
// CHECK: scf.for
// CHECK: the iterations with nothing to do are skipped
!tile32 = tensor<32x32xf32>
!indices = tensor<32x32xi32>
!mask = tensor<32x32xi1>
module {
  tt.func @a_branch_on_a_reduction(%p: tensor<32x32x!tt.ptr<f32>>, %a: !tile32, %n: i32, %first: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !tile32
    %low = arith.constant dense<-1.0e9> : !tile32
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %along = tt.expand_dims %range {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %offsets = tt.broadcast %along : tensor<1x32xi32> -> !indices
    %firsts = tt.splat %first : i32 -> !indices
    %sum = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero) -> (!tile32) : i32 {
      %starts = tt.splat %i : i32 -> !indices
      %columns = arith.addi %starts, %offsets : !indices
      %mask = arith.cmpi sge, %columns, %firsts : !indices
      %flags = arith.extui %mask : !mask to !indices
      %flat = tt.reshape %flags : !indices -> tensor<1024xi32>
      %any = "tt.reduce"(%flat) <{axis = 0 : i32}> ({
      ^bb0(%x: i32, %y: i32):
        %most = arith.maxsi %x, %y : i32
        tt.reduce.return %most : i32
      }) : (tensor<1024xi32>) -> i32
      %busy = arith.cmpi ne, %any, %c0 : i32
      %next = scf.if %busy -> (!tile32) {
        %new = tt.dot %a, %a, %acc : !tile32 * !tile32 -> !tile32
        scf.yield %new : !tile32
      } else {
        scf.yield %acc : !tile32
      }
      scf.yield %next : !tile32
    }
    tt.store %p, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_iteration_that_stores_is_not_skipped
// CHECK-NOT: skipped
// CHECK: a main loop
!tile32 = tensor<32x32xf32>
!indices = tensor<32x32xi32>
!mask = tensor<32x32xi1>
module {
  tt.func @an_iteration_that_stores_is_not_skipped(%p: tensor<32x32x!tt.ptr<f32>>, %a: !tile32, %n: i32, %first: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !tile32
    %low = arith.constant dense<-1.0e9> : !tile32
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %along = tt.expand_dims %range {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %offsets = tt.broadcast %along : tensor<1x32xi32> -> !indices
    %firsts = tt.splat %first : i32 -> !indices
    %sum = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero) -> (!tile32) : i32 {
      %starts = tt.splat %i : i32 -> !indices
      %columns = arith.addi %starts, %offsets : !indices
      %mask = arith.cmpi sge, %columns, %firsts : !indices
      tt.store %p, %acc : tensor<32x32x!tt.ptr<f32>>
      %flags = arith.extui %mask : !mask to !indices
      %flat = tt.reshape %flags : !indices -> tensor<1024xi32>
      %any = "tt.reduce"(%flat) <{axis = 0 : i32}> ({
      ^bb0(%x: i32, %y: i32):
        %most = arith.maxsi %x, %y : i32
        tt.reduce.return %most : i32
      }) : (tensor<1024xi32>) -> i32
      %busy = arith.cmpi ne, %any, %c0 : i32
      %next = scf.if %busy -> (!tile32) {
        %new = tt.dot %a, %a, %acc : !tile32 * !tile32 -> !tile32
        scf.yield %new : !tile32
      } else {
        scf.yield %acc : !tile32
      }
      scf.yield %next : !tile32
    }
    tt.store %p, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_branch_that_keeps_a_product_from_its_sum
// CHECK-NOT: scf.if %true
// CHECK: a main loop
!tile32 = tensor<32x32xf32>
!indices = tensor<32x32xi32>
!mask = tensor<32x32xi1>
module {
  tt.func @a_branch_that_keeps_a_product_from_its_sum(%p: tensor<32x32x!tt.ptr<f32>>, %a: !tile32, %n: i32, %first: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !tile32
    %low = arith.constant dense<-1.0e9> : !tile32
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %along = tt.expand_dims %range {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %offsets = tt.broadcast %along : tensor<1x32xi32> -> !indices
    %firsts = tt.splat %first : i32 -> !indices
    %sum = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero) -> (!tile32) : i32 {
      %starts = tt.splat %i : i32 -> !indices
      %columns = arith.addi %starts, %offsets : !indices
      %mask = arith.cmpi sge, %columns, %firsts : !indices
      %scaled = arith.mulf %acc, %a : !tile32
      %flags = arith.extui %mask : !mask to !indices
      %flat = tt.reshape %flags : !indices -> tensor<1024xi32>
      %any = "tt.reduce"(%flat) <{axis = 0 : i32}> ({
      ^bb0(%x: i32, %y: i32):
        %most = arith.maxsi %x, %y : i32
        tt.reduce.return %most : i32
      }) : (tensor<1024xi32>) -> i32
      %busy = arith.cmpi ne, %any, %c0 : i32
      %next = scf.if %busy -> (!tile32) {
        %b = arith.addf %scaled, %a : !tile32
        %new = tt.dot %a, %b, %acc : !tile32 * !tile32 -> !tile32
        scf.yield %new : !tile32
      } else {
        scf.yield %acc : !tile32
      }
      scf.yield %next : !tile32
    }
    tt.store %p, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_sum_of_two_products_is_only_skipped
// CHECK: scf.for
// CHECK-NOT: scf.for
// CHECK: declined{{.*}}either product of this sum may be fused
// CHECK: applied{{.*}}are skipped
!tile32 = tensor<32x32xf32>
!indices = tensor<32x32xi32>
!mask = tensor<32x32xi1>
module {
  tt.func @a_sum_of_two_products_is_only_skipped(%p: tensor<32x32x!tt.ptr<f32>>, %a: !tile32, %n: i32, %first: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !tile32
    %low = arith.constant dense<-1.0e9> : !tile32
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %along = tt.expand_dims %range {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %offsets = tt.broadcast %along : tensor<1x32xi32> -> !indices
    %firsts = tt.splat %first : i32 -> !indices
    %sum = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero) -> (!tile32) : i32 {
      %starts = tt.splat %i : i32 -> !indices
      %columns = arith.addi %starts, %offsets : !indices
      %mask = arith.cmpi sge, %columns, %firsts : !indices
      %flags = arith.extui %mask : !mask to !indices
      %flat = tt.reshape %flags : !indices -> tensor<1024xi32>
      %any = "tt.reduce"(%flat) <{axis = 0 : i32}> ({
      ^bb0(%x: i32, %y: i32):
        %most = arith.maxsi %x, %y : i32
        tt.reduce.return %most : i32
      }) : (tensor<1024xi32>) -> i32
      %busy = arith.cmpi ne, %any, %c0 : i32
      %next = scf.if %busy -> (!tile32) {
        %product = tt.dot %a, %a, %zero : !tile32 * !tile32 -> !tile32
        %x2 = arith.mulf %acc, %a : !tile32
        %y2 = arith.mulf %product, %a : !tile32
        %new = arith.addf %x2, %y2 : !tile32
        scf.yield %new : !tile32
      } else {
        scf.yield %acc : !tile32
      }
      scf.yield %next : !tile32
    }
    tt.store %p, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_mask_that_is_not_linear
// CHECK-NOT: i64
// CHECK: declined{{.*}}no mask compares the counter with a known bound
!tile32 = tensor<32x32xf32>
!indices = tensor<32x32xi32>
!mask = tensor<32x32xi1>
module {
  tt.func @a_mask_that_is_not_linear(%p: tensor<32x32x!tt.ptr<f32>>, %a: !tile32, %n: i32, %first: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !tile32
    %low = arith.constant dense<-1.0e9> : !tile32
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %along = tt.expand_dims %range {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %offsets = tt.broadcast %along : tensor<1x32xi32> -> !indices
    %firsts = tt.splat %first : i32 -> !indices
    %sum = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero) -> (!tile32) : i32 {
      %starts = tt.splat %i : i32 -> !indices
      %columns = arith.addi %starts, %offsets : !indices
      %squares = arith.muli %columns, %columns : !indices
      %mask = arith.cmpi slt, %squares, %firsts : !indices
      %b = tt.load %p, %mask, %zero : tensor<32x32x!tt.ptr<f32>>
      %next = tt.dot %a, %b, %acc : !tile32 * !tile32 -> !tile32
      scf.yield %next : !tile32
    }
    tt.store %p, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_bound_that_is_loaded_for_each_element
// CHECK-NOT: i64
// CHECK: declined{{.*}}no mask compares the counter with a known bound
!tile32 = tensor<32x32xf32>
!indices = tensor<32x32xi32>
!mask = tensor<32x32xi1>
module {
  tt.func @a_bound_that_is_loaded_for_each_element(%p: tensor<32x32x!tt.ptr<f32>>, %a: !tile32, %n: i32, %first: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !tile32
    %low = arith.constant dense<-1.0e9> : !tile32
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %along = tt.expand_dims %range {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %offsets = tt.broadcast %along : tensor<1x32xi32> -> !indices
    %firsts = tt.splat %first : i32 -> !indices
    %loaded = tt.load %p : tensor<32x32x!tt.ptr<f32>>
    %bounds = tt.bitcast %loaded : !tile32 -> !indices
    %sum = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero) -> (!tile32) : i32 {
      %starts = tt.splat %i : i32 -> !indices
      %columns = arith.addi %starts, %offsets : !indices
      %mask = arith.cmpi slt, %columns, %bounds : !indices
      %b = tt.load %p, %mask, %zero : tensor<32x32x!tt.ptr<f32>>
      %next = tt.dot %a, %b, %acc : !tile32 * !tile32 -> !tile32
      scf.yield %next : !tile32
    }
    tt.store %p, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_step_from_the_launch
// CHECK: declined{{.*}}no positive constant
!tile32 = tensor<32x32xf32>
!indices = tensor<32x32xi32>
!mask = tensor<32x32xi1>
module {
  tt.func @a_step_from_the_launch(%p: tensor<32x32x!tt.ptr<f32>>, %a: !tile32, %n: i32, %first: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !tile32
    %low = arith.constant dense<-1.0e9> : !tile32
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %along = tt.expand_dims %range {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
    %offsets = tt.broadcast %along : tensor<1x32xi32> -> !indices
    %firsts = tt.splat %first : i32 -> !indices
    %sum = scf.for %i = %c0 to %n step %first iter_args(%acc = %zero) -> (!tile32) : i32 {
      %starts = tt.splat %i : i32 -> !indices
      %columns = arith.addi %starts, %offsets : !indices
      %mask = arith.cmpi slt, %columns, %firsts : !indices
      %b = tt.load %p, %mask, %zero : tensor<32x32x!tt.ptr<f32>>
      %next = tt.dot %a, %b, %acc : !tile32 * !tile32 -> !tile32
      scf.yield %next : !tile32
    }
    tt.store %p, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}
