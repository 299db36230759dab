// RUN: %opt --assume-apart | FileCheck %s

// -----

// CHECK: ww.apart
// CHECK-LABEL: @a_loop_loads_one_and_stores_another
// CHECK: assume-apart: applied
// CHECK-DAG: found: read 0{{$}}
// CHECK-DAG: found: written 2{{$}}
module {
  tt.func @a_loop_loads_one_and_stores_another(%x: !tt.ptr<i32>, %n: i32, %y: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %from = tt.addptr %x, %i : !tt.ptr<i32>, i32
      %value = tt.load %from : !tt.ptr<i32>
      tt.store %y, %value : !tt.ptr<i32>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_load_ahead_of_all_stores_does_not_count
// CHECK: found: read 0{{$}}
module {
  tt.func @a_load_ahead_of_all_stores_does_not_count(%x: !tt.ptr<i32>, %n: i32, %y: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %offset = tt.load %y : !tt.ptr<i32>
    scf.for %i = %c0 to %n step %c1 : i32 {
      %from = tt.addptr %x, %offset : !tt.ptr<i32>, i32
      %value = tt.load %from : !tt.ptr<i32>
      tt.store %y, %value : !tt.ptr<i32>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @either_of_two_arguments
// CHECK-NOT: applied
// CHECK: declined{{.*}}stored to, and loaded from later
module {
  tt.func @either_of_two_arguments(%x: !tt.ptr<i32>, %n: i32, %y: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %first = arith.cmpi eq, %i, %c0 : i32
      %from = scf.if %first -> (!tt.ptr<i32>) {
        scf.yield %x : !tt.ptr<i32>
      } else {
        scf.yield %y : !tt.ptr<i32>
      }
      %value = tt.load %from : !tt.ptr<i32>
      tt.store %y, %value : !tt.ptr<i32>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_pointer_from_a_number
// CHECK-NOT: applied
// CHECK: declined{{.*}}does not start from an argument
module {
  tt.func @a_pointer_from_a_number(%x: !tt.ptr<i32>, %n: i32, %y: !tt.ptr<i32>, %address: i64) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %from = tt.int_to_ptr %address : i64 -> !tt.ptr<i32>
      %value = tt.load %from : !tt.ptr<i32>
      tt.store %y, %value : !tt.ptr<i32>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_atomic
// CHECK-NOT: applied
// CHECK: declined{{.*}}no plain load or store
module {
  tt.func @an_atomic(%x: !tt.ptr<i32>, %n: i32, %y: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %from = tt.addptr %x, %i : !tt.ptr<i32>, i32
      %value = tt.load %from : !tt.ptr<i32>
      %old = tt.atomic_rmw add, acq_rel, gpu, %y, %value : (!tt.ptr<i32>, i32) -> i32
    }
    tt.return
  }
}
