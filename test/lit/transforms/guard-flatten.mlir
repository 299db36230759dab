// RUN: warpweave opt %s --split-input-file --report --guard-flatten | FileCheck %s
// RUN: warpweave opt %s --split-input-file --report --guard-flatten='refuse=because' | FileCheck %s --check-prefix=REFUSE
// REFUSE-NOT: tt.flatten
// REFUSE: guard-flatten: applied{{.*}}the loops stay nested: because
// REFUSE-NOT: tt.flatten

// CHECK-LABEL: @an_end_is_clamped_to_the_start
// CHECK-SAME: %[[START:arg1]]: i32, %[[STOP:arg2]]: i32
// CHECK: scf.for %{{.*}} = %c0_i32 to %c4_i32
// CHECK: %[[RUNS:.*]] = arith.cmpi slt, %[[START]], %[[STOP]]
// CHECK: %[[END:.*]] = arith.select %[[RUNS]], %[[STOP]], %[[START]]
// CHECK: scf.for %{{.*}} = %[[START]] to %[[END]]
// CHECK: {tt.flatten}
// CHECK: guard-flatten: applied{{.*}}flattened with trip counts
tt.func @an_end_is_clamped_to_the_start(%out: !tt.ptr<i32>, %start: i32, %stop: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  scf.for %i = %c0 to %c4 step %c1 : i32 {
    scf.for %j = %start to %stop step %c1 : i32 {
      tt.store %out, %j : !tt.ptr<i32>
    }
  } {tt.flatten}
  tt.return
}

// -----

// CHECK-LABEL: @an_unknown_step_is_counted_from_zero
// CHECK: arith.divui
// CHECK: %[[TRIPS:.*]] = arith.select
// CHECK: scf.for %[[K:.*]] = %c0_i32{{.*}} to %[[TRIPS]] step %c1_i32
// CHECK-NEXT: %[[OFFSET:.*]] = arith.muli %[[K]], %arg2
// CHECK-NEXT: %[[J:.*]] = arith.addi %{{.*}}, %[[OFFSET]]
// CHECK-NEXT: tt.store %arg0, %[[J]]
// CHECK: {tt.flatten}
tt.func @an_unknown_step_is_counted_from_zero(%out: !tt.ptr<i32>, %stop: i32, %step: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  scf.for %i = %c0 to %c4 step %c1 : i32 {
    scf.for %j = %c0 to %stop step %step : i32 {
      tt.store %out, %j : !tt.ptr<i32>
    }
  } {tt.flatten}
  tt.return
}

// -----

// CHECK-LABEL: @an_assumption_counts_only_where_it_holds
// CHECK: scf.if
// CHECK-NOT: arith.select
// CHECK: scf.for %{{.*}} = %c0_i32 to %arg1
// CHECK: } else {
// CHECK: %[[END:.*]] = arith.select
// CHECK: scf.for %{{.*}} = %c0_i32 to %[[END]]
tt.func @an_assumption_counts_only_where_it_holds(%out: !tt.ptr<i32>, %stop: i32, %flag: i1) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  scf.if %flag {
    %runs = arith.cmpi sgt, %stop, %c0 : i32
    llvm.intr.assume %runs : i1
    scf.for %i = %c0 to %c4 step %c1 : i32 {
      scf.for %j = %c0 to %stop step %c1 : i32 {
        tt.store %out, %j : !tt.ptr<i32>
      }
    } {tt.flatten}
  } else {
    scf.for %i = %c0 to %c4 step %c1 : i32 {
      scf.for %j = %c0 to %stop step %c1 : i32 {
        tt.store %out, %i : !tt.ptr<i32>
      }
    } {tt.flatten}
  }
  tt.return
}

// -----

// CHECK-LABEL: @only_a_value_that_is_read_late_is_copied
// CHECK: %[[SUM:.*]] = scf.for %{{.*}} = %c0_i32 to %c4_i32 step %c1_i32 iter_args(%{{[^,]*}})
// CHECK: %[[COPY:.*]] = arith.select %true
// CHECK-NEXT: scf.yield %[[SUM]], %[[COPY]]
// CHECK-NOT: guard-flatten
tt.func @only_a_value_that_is_read_late_is_copied(%out: !tt.ptr<i32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %results:2 = scf.for %i = %c0 to %c4 step %c1 iter_args(%total = %c0, %previous = %c0) -> (i32, i32) : i32 {
    %sum = scf.for %j = %c0 to %c4 step %c1 iter_args(%part = %total) -> (i32) : i32 {
      %next = arith.addi %part, %previous : i32
      scf.yield %next : i32
    }
    scf.yield %sum, %i : i32, i32
  } {tt.flatten}
  tt.store %out, %results#0 : !tt.ptr<i32>
  tt.return
}

// -----

// CHECK-LABEL: @a_loaded_bound_is_read_only_if_the_nest_runs
// CHECK: %[[RUNS:.*]] = arith.cmpi slt, %c0_i32, %arg3
// CHECK-NEXT: scf.if %[[RUNS]]
// CHECK: tt.load
// CHECK: {tt.flatten}
tt.func @a_loaded_bound_is_read_only_if_the_nest_runs(%out: !tt.ptr<f32>, %bound: !tt.ptr<i32>, %x: f32, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  scf.for %i = %c0 to %n step %c1 : i32 {
    %stop = tt.load %bound : !tt.ptr<i32>
    scf.for %j = %c0 to %stop step %c1 : i32 {
      tt.store %out, %x : !tt.ptr<f32>
    }
  } {tt.flatten}
  tt.return
}

// -----

// CHECK-LABEL: @nests_that_stay_nested
// CHECK-NOT: tt.flatten
// CHECK: guard-flatten: applied{{.*}}the inner loop does not depend on the outer one
// CHECK: guard-flatten: applied{{.*}}may overwrite a bound
// CHECK: guard-flatten: applied{{.*}}could reorder a store
// CHECK: guard-flatten: applied{{.*}}could overflow
tt.func @nests_that_stay_nested(%out: !tt.ptr<i32>, %bound: !tt.ptr<i32>, %n: i32, %small: i8) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  scf.for %i = %c0 to %n step %c1 : i32 {
    %sum = scf.for %j = %c0 to %n step %c1 iter_args(%part = %c0) -> (i32) : i32 {
      %next = arith.addi %part, %j : i32
      scf.yield %next : i32
    }
    tt.store %out, %sum : !tt.ptr<i32>
  } {tt.flatten}
  scf.for %i = %c0 to %n step %c1 : i32 {
    %stop = tt.load %bound : !tt.ptr<i32>
    scf.for %j = %c0 to %stop step %c1 : i32 {
      tt.store %out, %j : !tt.ptr<i32>
    }
  } {tt.flatten}
  scf.for %i = %c0 to %n step %c1 : i32 {
    %sum = scf.for %j = %c0 to %n step %c1 iter_args(%part = %c0) -> (i32) : i32 {
      %at = tt.addptr %out, %j : !tt.ptr<i32>, i32
      %value = tt.load %at : !tt.ptr<i32>
      %next = arith.addi %part, %value : i32
      scf.yield %next : i32
    } {tt.num_stages = 3 : i32}
    tt.store %out, %sum : !tt.ptr<i32>
  } {tt.flatten}
  %b0 = arith.constant 0 : i8
  %b1 = arith.constant 1 : i8
  scf.for %i = %b0 to %small step %b1 : i8 {
    scf.for %j = %b0 to %small step %b1 : i8 {
      tt.store %out, %n : !tt.ptr<i32>
    }
  } {tt.flatten}
  tt.return
}

// -----

// CHECK-LABEL: @a_nest_that_triton_does_not_fuse_is_left_alone
// CHECK-NOT: arith.select
// CHECK: {tt.flatten}
// CHECK-NOT: guard-flatten
tt.func @a_nest_that_triton_does_not_fuse_is_left_alone(%out: !tt.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  scf.for %i = %c0 to %n step %c1 : i32 {
    scf.for %j = %c0 to %n step %c1 : i32 {
      tt.store %out, %j : !tt.ptr<i32>
    }
    scf.for %j = %c0 to %n step %c1 : i32 {
      tt.store %out, %i : !tt.ptr<i32>
    }
  } {tt.flatten}
  tt.return
}
