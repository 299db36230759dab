// RUN: %opt --order-global-accesses | FileCheck %s

// -----

// CHECK-LABEL: @a_store_follows_the_loads
// CHECK-NOT: barrier
// CHECK: }
// CHECK-NEXT: {{(gpu|ttg).barrier}}
// CHECK-NEXT: tt.store
// CHECK-NOT: barrier
module {
  tt.func @a_store_follows_the_loads(%p: !tt.ptr<i32>, %q: !tt.ptr<i32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %x = tt.load %p : !tt.ptr<i32>
    }
    tt.store %q, %n : !tt.ptr<i32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_load_follows_the_store
// CHECK: tt.store
// CHECK-NEXT: {{(gpu|ttg).barrier}}
// CHECK-NEXT: tt.load
module {
  tt.func @a_load_follows_the_store(%p: !tt.ptr<i32>, %q: !tt.ptr<i32>, %n: i32) {
    tt.store %q, %n : !tt.ptr<i32>
    %x = tt.load %p : !tt.ptr<i32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_store_follows_that_of_the_last_iteration
// CHECK: scf.for
// CHECK: {{(gpu|ttg).barrier}}
// CHECK: }
module {
  tt.func @a_store_follows_that_of_the_last_iteration(%p: !tt.ptr<i32>, %q: !tt.ptr<i32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      tt.store %q, %i : !tt.ptr<i32>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @loads_need_no_order
// CHECK-NOT: barrier
module {
  tt.func @loads_need_no_order(%p: !tt.ptr<i32>, %q: !tt.ptr<i32>, %n: i32) {
    %x = tt.load %p : !tt.ptr<i32>
    %y = tt.load %q : !tt.ptr<i32>
    tt.return
  }
}
