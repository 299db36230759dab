// RUN: %opt --longest-first | FileCheck %s

// -----

// CHECK-LABEL: @a_causal_loop
// CHECK: %[[X:.*]] = tt.get_program_id x
// CHECK: %[[COUNT:.*]] = tt.get_num_programs y
// CHECK: %[[LAST:.*]] = arith.subi %[[COUNT]], %c1_i32
// CHECK: %[[Y:.*]] = tt.get_program_id y
// CHECK: %[[OTHER:.*]] = arith.subi %[[LAST]], %[[Y]]
// CHECK: arith.muli %[[OTHER]]
// CHECK: tt.store %arg0, %[[X]]
// CHECK: longest-first: applied{{.*}}axis 1
module {
  tt.func @a_causal_loop(%p: !tt.ptr<i32>, %a: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %x = tt.get_program_id x : i32
    %y = tt.get_program_id y : i32
    %first = arith.muli %y, %c32 : i32
    %upper = arith.minsi %first, %n : i32
    %sum = scf.for %i = %c0 to %upper step %c32 iter_args(%acc = %a) -> (tensor<32x32xf32>) : i32 {
      %next = tt.dot %a, %a, %acc : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next : tensor<32x32xf32>
    }
    tt.store %p, %x : !tt.ptr<i32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_first_programs_are_the_longest
// CHECK-NOT: tt.get_num_programs
// CHECK: tt.return
module {
  tt.func @the_first_programs_are_the_longest(%p: !tt.ptr<i32>, %a: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %x = tt.get_program_id x : i32
    %y = tt.get_program_id y : i32
    %first = arith.muli %y, %c32 : i32
    %upper = arith.subi %n, %first : i32
    %sum = scf.for %i = %c0 to %upper step %c32 iter_args(%acc = %a) -> (tensor<32x32xf32>) : i32 {
      %next = tt.dot %a, %a, %acc : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next : tensor<32x32xf32>
    }
    tt.store %p, %x : !tt.ptr<i32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_remainder_says_nothing
// CHECK-NOT: tt.get_num_programs
// CHECK: tt.return
module {
  tt.func @a_remainder_says_nothing(%p: !tt.ptr<i32>, %a: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %x = tt.get_program_id x : i32
    %y = tt.get_program_id y : i32
    %first = arith.muli %y, %c32 : i32
    %upper = arith.remsi %first, %n : i32
    %sum = scf.for %i = %c0 to %upper step %c32 iter_args(%acc = %a) -> (tensor<32x32xf32>) : i32 {
      %next = tt.dot %a, %a, %acc : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next : tensor<32x32xf32>
    }
    tt.store %p, %x : !tt.ptr<i32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_atomic
// CHECK-NOT: tt.get_num_programs
// CHECK: declined{{.*}}may depend on the programs' order
module {
  tt.func @an_atomic(%p: !tt.ptr<i32>, %a: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %x = tt.get_program_id x : i32
    %y = tt.get_program_id y : i32
    %first = arith.muli %y, %c32 : i32
    %upper = arith.minsi %first, %n : i32
    %sum = scf.for %i = %c0 to %upper step %c32 iter_args(%acc = %a) -> (tensor<32x32xf32>) : i32 {
      %next = tt.dot %a, %a, %acc : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next : tensor<32x32xf32>
    }
    %old = tt.atomic_rmw add, acq_rel, gpu, %p, %x : (!tt.ptr<i32>, i32) -> i32
    tt.store %p, %x : !tt.ptr<i32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_bound_from_a_table
// CHECK: tt.get_num_programs x
// CHECK: longest-first: applied{{.*}}may grow along axis 0
module {
  tt.func @a_bound_from_a_table(%table: !tt.ptr<i32>, %out: tensor<32x32x!tt.ptr<f32>>, %a: tensor<32x32xf32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %x = tt.get_program_id x : i32
    %at = tt.addptr %table, %x : !tt.ptr<i32>, i32
    %blocks = tt.load %at : !tt.ptr<i32>
    %sum = scf.for %i = %c0 to %blocks step %c1 iter_args(%acc = %a) -> (tensor<32x32xf32>) : i32 {
      %next = tt.dot %a, %a, %acc : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next : tensor<32x32xf32>
    }
    tt.store %out, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}
