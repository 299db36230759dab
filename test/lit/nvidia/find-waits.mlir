// RUN: %opt --find-waits | FileCheck %s

// -----

// CHECK-LABEL: @an_atomic_polls
// CHECK: may wait for another
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @an_atomic_polls(%flag: !tt.ptr<i32>, %one: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %end = scf.while (%i = %c0) : (i32) -> i32 {
      %seen = tt.atomic_rmw add, acq_rel, gpu, %flag, %one : (!tt.ptr<i32>, i32) -> i32
      %again = arith.cmpi slt, %seen, %c1 : i32
      scf.condition(%again) %i : i32
    } do {
    ^bb0(%j: i32):
      %next = arith.addi %j, %c1 : i32
      scf.yield %next : i32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_atomic_outside_loops
// CHECK-NOT: may wait
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @an_atomic_outside_loops(%flag: !tt.ptr<i32>, %one: i32) {
    %seen = tt.atomic_rmw add, acq_rel, gpu, %flag, %one : (!tt.ptr<i32>, i32) -> i32
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_volatile_load_polls
// CHECK: may wait for another
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_volatile_load_polls(%flag: !tt.ptr<i32>, %one: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %end = scf.while (%i = %c0) : (i32) -> i32 {
      %seen = tt.load %flag {isVolatile = true} : !tt.ptr<i32>
      %again = arith.cmpi slt, %seen, %c1 : i32
      scf.condition(%again) %i : i32
    } do {
    ^bb0(%j: i32):
      %next = arith.addi %j, %c1 : i32
      scf.yield %next : i32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_search_moves_on
// CHECK-NOT: may wait
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_search_moves_on(%flag: !tt.ptr<i32>, %one: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %end = scf.while (%i = %c0) : (i32) -> i32 {
      %at = tt.addptr %flag, %i : !tt.ptr<i32>, i32
      %seen = tt.load %at : !tt.ptr<i32>
      %again = arith.cmpi slt, %seen, %c1 : i32
      scf.condition(%again) %i : i32
    } do {
    ^bb0(%j: i32):
      %next = arith.addi %j, %c1 : i32
      scf.yield %next : i32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_plain_load_polls
// CHECK: may wait for another
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_plain_load_polls(%flag: !tt.ptr<i32>, %one: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %end = scf.while (%i = %c0) : (i32) -> i32 {
      %seen = tt.load %flag : !tt.ptr<i32>
      %again = arith.cmpi slt, %seen, %c1 : i32
      scf.condition(%again) %i : i32
    } do {
    ^bb0(%j: i32):
      %next = arith.addi %j, %c1 : i32
      scf.yield %next : i32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @libdevice_is_known
// CHECK-NOT: may wait
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @libdevice_is_known(%flag: !tt.ptr<i32>, %one: i32) {
    %r = tt.extern_elementwise %one {libname = "", libpath = "", pure = true, symbol = "__nv_abs"} : (i32) -> i32
    tt.return
  }
}

// -----

// CHECK-LABEL: @another_library_is_not
// CHECK: may wait for another
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @another_library_is_not(%flag: !tt.ptr<i32>, %one: i32) {
    %r = tt.extern_elementwise %one {libname = "", libpath = "", pure = false, symbol = "barrier_all"} : (i32) -> i32
    tt.return
  }
}

// -----

// CHECK-LABEL: @straight_assembly
// CHECK-NOT: may wait
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @straight_assembly(%flag: !tt.ptr<i32>, %one: i32) {
    %r = tt.elementwise_inline_asm "griddepcontrol.wait; mov.u32 $0, 0;" {constraints = "=r", packed_element = 1 : i32, pure = false} -> i32
    tt.return
  }
}

// -----

// CHECK-LABEL: @assembly_that_branches
// CHECK: may wait for another
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @assembly_that_branches(%flag: !tt.ptr<i32>, %one: i32) {
    %r = tt.elementwise_inline_asm "again: mov.u32 $0, %clock; bra again;" {constraints = "=r", packed_element = 1 : i32, pure = false} -> i32
    tt.return
  }
}
