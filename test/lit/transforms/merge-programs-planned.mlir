// RUN: %opt --merge-programs='planned=true exact=true rows=32' | FileCheck %s
// RUN: %opt --merge-programs='rows=32' | FileCheck %s --check-prefix=UNPLANNED

// UNPLANNED: found: period 2 3{{$}}

// -----

// CHECK-LABEL: @the_programs_come_as_an_argument
// CHECK-SAME: %arg4: i32)
// CHECK-NOT: tt.get_num_programs
// CHECK: tt.dot {{.*}} -> tensor<32x16xf32>
// CHECK-DAG: found: group 0 2{{$}}
// CHECK-DAG: found: key_guard
// CHECK-DAG: found: keys
module {
  tt.func @the_programs_come_as_an_argument(%b: !tt.ptr<f32>, %c: !tt.ptr<f32>, %n: i32, %g: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<16x16xf32>
    %p = tt.get_program_id x : i32
    %key = arith.divsi %p, %g : i32
    %mine = tt.addptr %c, %p : !tt.ptr<f32>, i32
    %own = tt.splat %mine : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (tensor<16x16xf32>) : i32 {
      %at = arith.addi %key, %i : i32
      %start = tt.addptr %b, %at : !tt.ptr<f32>, i32
      %tile = tt.splat %start : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
      %left = tt.load %own : tensor<16x16x!tt.ptr<f32>>
      %right = tt.load %tile : tensor<16x16x!tt.ptr<f32>>
      %next = tt.dot %left, %right, %acc : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
      scf.yield %next : tensor<16x16xf32>
    }
    tt.store %own, %sum : tensor<16x16x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_sum_of_two_products
// CHECK-NOT: tensor<32x16x
// CHECK: declined{{.*}}a copy of the loop could round differently
module {
  tt.func @a_sum_of_two_products(%b: !tt.ptr<f32>, %c: !tt.ptr<f32>, %n: i32, %g: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<16x16xf32>
    %p = tt.get_program_id x : i32
    %key = arith.divsi %p, %g : i32
    %mine = tt.addptr %c, %p : !tt.ptr<f32>, i32
    %own = tt.splat %mine : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
    %sum = scf.for %i = %c0 to %p step %c1 iter_args(%acc = %zero) -> (tensor<16x16xf32>) : i32 {
      %at = arith.addi %key, %i : i32
      %start = tt.addptr %b, %at : !tt.ptr<f32>, i32
      %tile = tt.splat %start : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
      %left = tt.load %own : tensor<16x16x!tt.ptr<f32>>
      %right = tt.load %tile : tensor<16x16x!tt.ptr<f32>>
      %next = tt.dot %left, %right, %acc : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
      %x = arith.mulf %next, %left : tensor<16x16xf32>
      %y = arith.mulf %acc, %left : tensor<16x16xf32>
      %both = arith.addf %x, %y : tensor<16x16xf32>
      scf.yield %both : tensor<16x16xf32>
    }
    tt.store %own, %sum : tensor<16x16x!tt.ptr<f32>>
    tt.return
  }
}
