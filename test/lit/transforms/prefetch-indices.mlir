// RUN: %opt --prefetch-indices | FileCheck %s

// -----

// CHECK-LABEL: @a_page_table
// CHECK: %[[STARTS:.*]] = arith.cmpi slt, %c0_i32, %arg4
// CHECK: %[[FIRST:.*]] = tt.load %{{.*}}, %[[STARTS]] : !tt.ptr<i32>
// CHECK: scf.for {{.*}}, %[[PAGE:.*]] = %[[FIRST]])
// CHECK: %[[GOES_ON:.*]] = arith.cmpi ugt
// CHECK: %[[NEXT:.*]] = tt.load %{{.*}}, %[[GOES_ON]] : !tt.ptr<i32>
// CHECK: tt.addptr %arg1, %[[PAGE]]
// CHECK: scf.yield %{{.*}}, %[[NEXT]]
// CHECK: prefetch-indices: applied
module {
  tt.func @a_page_table(%table: !tt.ptr<i32>, %b: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %a: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %a) -> (tensor<32x32xf32>) : i32 {
      %at = tt.addptr %table, %i : !tt.ptr<i32>, i32
      %page = tt.load %at : !tt.ptr<i32>
      %start = tt.addptr %b, %page : !tt.ptr<f32>, i32
      %tile = tt.splat %start : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %right = tt.load %tile : tensor<32x32x!tt.ptr<f32>>
      %next = tt.dot %a, %right, %acc : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next : tensor<32x32xf32>
    }
    tt.store %out, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_masked_index
// CHECK: scf.for
// CHECK: %[[BOTH:.*]] = arith.andi
// CHECK: tt.load %{{.*}}, %[[BOTH]], %c1_i32 : !tt.ptr<i32>
// CHECK: prefetch-indices: applied
module {
  tt.func @a_masked_index(%table: !tt.ptr<i32>, %b: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %a: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %a) -> (tensor<32x32xf32>) : i32 {
      %at = tt.addptr %table, %i : !tt.ptr<i32>, i32
      %wanted = arith.cmpi ne, %i, %c1 : i32
      %page = tt.load %at, %wanted, %c1 : !tt.ptr<i32>
      %start = tt.addptr %b, %page : !tt.ptr<f32>, i32
      %tile = tt.splat %start : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %right = tt.load %tile : tensor<32x32x!tt.ptr<f32>>
      %next = tt.dot %a, %right, %acc : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next : tensor<32x32xf32>
    }
    tt.store %out, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_store_in_the_loop
// CHECK-NOT: arith.cmpi
// CHECK: declined{{.*}}a store in the loop may change the indices
module {
  tt.func @a_store_in_the_loop(%table: !tt.ptr<i32>, %b: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %a: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %a) -> (tensor<32x32xf32>) : i32 {
      %at = tt.addptr %table, %i : !tt.ptr<i32>, i32
      %page = tt.load %at : !tt.ptr<i32>
      %start = tt.addptr %b, %page : !tt.ptr<f32>, i32
      %tile = tt.splat %start : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %right = tt.load %tile : tensor<32x32x!tt.ptr<f32>>
      %next = tt.dot %a, %right, %acc : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      tt.store %table, %i : !tt.ptr<i32>
      scf.yield %next : tensor<32x32xf32>
    }
    tt.store %out, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_step_that_is_not_known
// CHECK-NOT: arith.cmpi
// CHECK: declined{{.*}}no positive constant
module {
  tt.func @a_step_that_is_not_known(%table: !tt.ptr<i32>, %b: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %a: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %sum = scf.for %i = %c0 to %n step %n iter_args(%acc = %a) -> (tensor<32x32xf32>) : i32 {
      %at = tt.addptr %table, %i : !tt.ptr<i32>, i32
      %page = tt.load %at : !tt.ptr<i32>
      %start = tt.addptr %b, %page : !tt.ptr<f32>, i32
      %tile = tt.splat %start : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %right = tt.load %tile : tensor<32x32x!tt.ptr<f32>>
      %next = tt.dot %a, %right, %acc : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next : tensor<32x32xf32>
    }
    tt.store %out, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @only_the_first_of_two_levels
// CHECK: %[[FIRST:.*]] = tt.load
// CHECK-NEXT: scf.for {{.*}}, %[[ENTRY:.*]] = %[[FIRST]])
// CHECK: %[[AT:.*]] = tt.addptr %arg0, %[[ENTRY]]
// CHECK-NEXT: tt.load %[[AT]] : !tt.ptr<i32>
module {
  tt.func @only_the_first_of_two_levels(%table: !tt.ptr<i32>, %b: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %a: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %a) -> (tensor<32x32xf32>) : i32 {
      %at = tt.addptr %table, %i : !tt.ptr<i32>, i32
      %entry = tt.load %at : !tt.ptr<i32>
      %then = tt.addptr %table, %entry : !tt.ptr<i32>, i32
      %page = tt.load %then : !tt.ptr<i32>
      %start = tt.addptr %b, %page : !tt.ptr<f32>, i32
      %tile = tt.splat %start : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %right = tt.load %tile : tensor<32x32x!tt.ptr<f32>>
      %next = tt.dot %a, %right, %acc : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next : tensor<32x32xf32>
    }
    tt.store %out, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}
