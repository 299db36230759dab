// RUN: %opt --merge-programs | FileCheck %s

// -----

// CHECK-LABEL: @programs_with_equal_keys
// CHECK: tt.get_num_programs x
// CHECK: scf.while
// CHECK-COUNT-4: arith.divsi {{.*}}, %arg3
// CHECK: scf.for
// CHECK: tt.dot {{.*}} : tensor<64x16xf32> * tensor<16x16xf32> -> tensor<64x16xf32>
// CHECK-NOT: scf.for
// CHECK: tt.store %{{.*}}, %{{.*}}, %{{.*}} : tensor<64x16x
// CHECK: applied{{.*}}4 programs along axis 0
// CHECK: found: warps
module {
  tt.func @programs_with_equal_keys(%b: !tt.ptr<f32>, %c: !tt.ptr<f32>, %n: i32, %g: i32) {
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

// CHECK-LABEL: @a_quotient_that_a_whole_group_shares
// CHECK-NOT: scf.while
// CHECK: tt.dot {{.*}} : tensor<64x32xf32> * tensor<32x32xf32>
// CHECK: applied{{.*}}2 programs
module {
  tt.func @a_quotient_that_a_whole_group_shares(%b: !tt.ptr<f32>, %c: !tt.ptr<f32>, %n: i32, %g: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf32>
    %p = tt.get_program_id x : i32
    %c6 = arith.constant 6 : i32
    %key = arith.divsi %p, %c6 : i32
    %mine = tt.addptr %c, %p : !tt.ptr<f32>, i32
    %own = tt.splat %mine : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (tensor<32x32xf32>) : i32 {
      %at = arith.addi %key, %i : i32
      %start = tt.addptr %b, %at : !tt.ptr<f32>, i32
      %tile = tt.splat %start : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %left = tt.load %own : tensor<32x32x!tt.ptr<f32>>
      %right = tt.load %tile : tensor<32x32x!tt.ptr<f32>>
      %next = tt.dot %left, %right, %acc : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next : tensor<32x32xf32>
    }
    tt.store %own, %sum : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @loops_of_different_lengths
// CHECK: scf.for {{.*}} to %[[COMMON:[^ ]*]] step
// CHECK: tt.load %{{[^,]*}} : tensor<64x16x
// CHECK: scf.for {{.*}} to %c4_i32
// CHECK: scf.for %{{[^ ]*}} = %[[COMMON]] to
// CHECK: tt.load %{{.*}}, %{{.*}} : tensor<64x16x
// CHECK: ww.remainder
// CHECK: arith.select {{.*}} tensor<64x16xf32>
module {
  tt.func @loops_of_different_lengths(%b: !tt.ptr<f32>, %c: !tt.ptr<f32>, %n: i32, %g: i32) {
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
      scf.yield %next : tensor<16x16xf32>
    }
    tt.store %own, %sum : tensor<16x16x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @each_program_has_its_own_tiles
// CHECK-NOT: scf.while
// CHECK: declined{{.*}}each program multiplies by other tiles
module {
  tt.func @each_program_has_its_own_tiles(%b: !tt.ptr<f32>, %c: !tt.ptr<f32>, %n: i32, %g: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<16x16xf32>
    %p = tt.get_program_id x : i32
    %key = arith.muli %p, %g : i32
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

// CHECK-LABEL: @a_store_in_the_loop
// CHECK: declined{{.*}}a store is in a loop
module {
  tt.func @a_store_in_the_loop(%b: !tt.ptr<f32>, %c: !tt.ptr<f32>, %n: i32, %g: i32) {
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
      tt.store %own, %next : tensor<16x16x!tt.ptr<f32>>
      scf.yield %next : tensor<16x16xf32>
    }
    tt.store %own, %sum : tensor<16x16x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_store_with_no_rows
// CHECK: declined{{.*}}does not store a dot's rows
module {
  tt.func @a_store_with_no_rows(%b: !tt.ptr<f32>, %c: !tt.ptr<f32>, %n: i32, %g: i32) {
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
    %flag = arith.constant 1.0 : f32
    tt.store %b, %flag : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_atomic
// CHECK: declined{{.*}}no plain load, store or arithmetic
module {
  tt.func @an_atomic(%b: !tt.ptr<f32>, %c: !tt.ptr<f32>, %n: i32, %g: i32) {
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
    %old = tt.atomic_rmw fadd, relaxed, gpu, %own, %sum : (tensor<16x16x!tt.ptr<f32>>, tensor<16x16xf32>) -> tensor<16x16xf32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_sum_along_the_rows
// CHECK: declined{{.*}}does not work row by row
module {
  tt.func @a_sum_along_the_rows(%b: !tt.ptr<f32>, %c: !tt.ptr<f32>, %n: i32, %g: i32) {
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
    %scan = "tt.scan"(%sum) <{axis = 0 : i32, reverse = false}> ({
    ^bb0(%x: f32, %y: f32):
      %z = arith.addf %x, %y : f32
      tt.scan.return %z : f32
    }) : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %both = arith.addf %sum, %scan : tensor<16x16xf32>
    tt.store %own, %both : tensor<16x16x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @tall_enough
// CHECK: declined{{.*}}dots of 64 rows do not stack to 64
module {
  tt.func @tall_enough(%b: !tt.ptr<f32>, %c: !tt.ptr<f32>, %n: i32, %g: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %p = tt.get_program_id x : i32
    %key = arith.divsi %p, %g : i32
    %mine = tt.addptr %c, %p : !tt.ptr<f32>, i32
    %own = tt.splat %mine : !tt.ptr<f32> -> tensor<64x64x!tt.ptr<f32>>
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (tensor<64x64xf32>) : i32 {
      %at = arith.addi %key, %i : i32
      %start = tt.addptr %b, %at : !tt.ptr<f32>, i32
      %tile = tt.splat %start : !tt.ptr<f32> -> tensor<64x64x!tt.ptr<f32>>
      %left = tt.load %own : tensor<64x64x!tt.ptr<f32>>
      %right = tt.load %tile : tensor<64x64x!tt.ptr<f32>>
      %next = tt.dot %left, %right, %acc : tensor<64x64xf32> * tensor<64x64xf32> -> tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    tt.store %own, %sum : tensor<64x64x!tt.ptr<f32>>
    tt.return
  }
}
