// RUN: %opt --survey | FileCheck %s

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

// -----

// CHECK-LABEL: @hints_are_found
// CHECK: found: flattens
// CHECK-NEXT: found: specializes
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @hints_are_found(%p: !tt.ptr<i32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      tt.store %p, %i : !tt.ptr<i32>
    } {tt.flatten, tt.warp_specialize}
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_load_shares_its_loop_with_a_store
// CHECK: found: loads_beside_stores
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_load_shares_its_loop_with_a_store(%p: !tt.ptr<i32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %x = tt.load %p : !tt.ptr<i32>
      tt.store %p, %x : !tt.ptr<i32>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_store_follows_the_loop
// CHECK-NOT: found:
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_store_follows_the_loop(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}
