// RUN: %opt --share-exps | FileCheck %s

// -----

// CHECK-LABEL: @an_online_softmax
// CHECK: %[[STAYS:.*]] = arith.cmpf ogt
// CHECK: %[[EMPTY:.*]] = arith.cmpf oeq
// CHECK-NOT: tt.extern_elementwise
// CHECK: %[[EXPONENT:.*]] = arith.select %[[EMPTY]]
// CHECK: %[[E:.*]] = tt.extern_elementwise %[[EXPONENT]]
// CHECK-DAG: %[[SHRINK:.*]] = arith.select %[[STAYS]], %cst{{.*}}, %[[E]] :
// CHECK-DAG: %[[WEIGHT:.*]] = arith.select %[[STAYS]], %[[E]], %cst
// CHECK: %[[SHRUNK:.*]] = arith.mulf %{{.*}}, %[[SHRINK]]
// CHECK: arith.addf %[[SHRUNK]], %[[WEIGHT]]
// CHECK: one exponential serves for two
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @an_online_softmax(%x: !tt.ptr<f32>, %n: i32, %s: f32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %one = arith.constant 1.0 : f32
    %all:2 = scf.for %i = %c0 to %n step %c1 iter_args(%most = %s, %total = %s) -> (f32, f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %stays = arith.cmpf ogt, %most, %block : f32
      %higher = arith.select %stays, %most, %block : f32
      %empty = arith.cmpf oeq, %higher, %s : f32
      %d0 = arith.subf %most, %higher : f32
      %e0 = tt.extern_elementwise %d0 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w0 = arith.select %empty, %one, %e0 : f32
      %shrunk = arith.mulf %total, %w0 : f32
      %d1 = arith.subf %block, %higher : f32
      %e1 = tt.extern_elementwise %d1 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w1 = arith.select %empty, %one, %e1 : f32
      %next = arith.addf %shrunk, %w1 : f32
      scf.yield %higher, %next : f32, f32
    }
    tt.store %x, %all#1 : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_other_order
// CHECK: %[[STAYS:.*]] = arith.cmpf ogt
// CHECK: %[[EMPTY:.*]] = arith.cmpf oeq
// CHECK-NOT: tt.extern_elementwise
// CHECK: %[[EXPONENT:.*]] = arith.select %[[EMPTY]]
// CHECK: %[[E:.*]] = tt.extern_elementwise %[[EXPONENT]]
// CHECK-DAG: %[[SHRINK:.*]] = arith.select %[[STAYS]], %[[E]], %cst
// CHECK-DAG: %[[WEIGHT:.*]] = arith.select %[[STAYS]], %cst{{.*}}, %[[E]] :
// CHECK: %[[SHRUNK:.*]] = arith.mulf %{{.*}}, %[[SHRINK]]
// CHECK: arith.addf %[[SHRUNK]], %[[WEIGHT]]
// CHECK: one exponential serves for two
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @the_other_order(%x: !tt.ptr<f32>, %n: i32, %s: f32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %one = arith.constant 1.0 : f32
    %all:2 = scf.for %i = %c0 to %n step %c1 iter_args(%most = %s, %total = %s) -> (f32, f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %stays = arith.cmpf ogt, %most, %block : f32
      %higher = arith.select %stays, %block, %most : f32
      %empty = arith.cmpf oeq, %higher, %s : f32
      %d0 = arith.subf %most, %higher : f32
      %e0 = tt.extern_elementwise %d0 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w0 = arith.select %empty, %one, %e0 : f32
      %shrunk = arith.mulf %total, %w0 : f32
      %d1 = arith.subf %block, %higher : f32
      %e1 = tt.extern_elementwise %d1 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w1 = arith.select %empty, %one, %e1 : f32
      %next = arith.addf %shrunk, %w1 : f32
      scf.yield %higher, %next : f32, f32
    }
    tt.store %x, %all#1 : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @scaled_values
// CHECK-COUNT-2: tt.extern_elementwise
// CHECK: may be fused with the subtraction
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @scaled_values(%x: !tt.ptr<f32>, %n: i32, %s: f32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %one = arith.constant 1.0 : f32
    %all:2 = scf.for %i = %c0 to %n step %c1 iter_args(%most = %s, %total = %s) -> (f32, f32) : i32 {
      %raw = tt.load %x : !tt.ptr<f32>
      %block = arith.mulf %raw, %s : f32
      %stays = arith.cmpf ogt, %most, %block : f32
      %higher = arith.select %stays, %most, %block : f32
      %empty = arith.cmpf oeq, %higher, %s : f32
      %d0 = arith.subf %most, %higher : f32
      %e0 = tt.extern_elementwise %d0 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w0 = arith.select %empty, %one, %e0 : f32
      %shrunk = arith.mulf %total, %w0 : f32
      %d1 = arith.subf %block, %higher : f32
      %e1 = tt.extern_elementwise %d1 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w1 = arith.select %empty, %one, %e1 : f32
      %next = arith.addf %shrunk, %w1 : f32
      scf.yield %higher, %next : f32, f32
    }
    tt.store %x, %all#1 : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_maximum_that_is_neither
// CHECK-COUNT-2: tt.extern_elementwise
// CHECK-NOT: serves for two
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_maximum_that_is_neither(%x: !tt.ptr<f32>, %n: i32, %s: f32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %one = arith.constant 1.0 : f32
    %all:2 = scf.for %i = %c0 to %n step %c1 iter_args(%most = %s, %total = %s) -> (f32, f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %stays = arith.cmpf ogt, %most, %block : f32
      %higher = arith.select %stays, %most, %s : f32
      %empty = arith.cmpf oeq, %higher, %s : f32
      %d0 = arith.subf %most, %higher : f32
      %e0 = tt.extern_elementwise %d0 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w0 = arith.select %empty, %one, %e0 : f32
      %shrunk = arith.mulf %total, %w0 : f32
      %d1 = arith.subf %block, %higher : f32
      %e1 = tt.extern_elementwise %d1 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w1 = arith.select %empty, %one, %e1 : f32
      %next = arith.addf %shrunk, %w1 : f32
      scf.yield %higher, %next : f32, f32
    }
    tt.store %x, %all#1 : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @two_guards
// CHECK-COUNT-2: tt.extern_elementwise
// CHECK-NOT: serves for two
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @two_guards(%x: !tt.ptr<f32>, %n: i32, %s: f32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %one = arith.constant 1.0 : f32
    %all:2 = scf.for %i = %c0 to %n step %c1 iter_args(%most = %s, %total = %s) -> (f32, f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %stays = arith.cmpf ogt, %most, %block : f32
      %higher = arith.select %stays, %most, %block : f32
      %empty = arith.cmpf oeq, %higher, %s : f32
      %d0 = arith.subf %most, %higher : f32
      %e0 = tt.extern_elementwise %d0 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w0 = arith.select %empty, %one, %e0 : f32
      %shrunk = arith.mulf %total, %w0 : f32
      %d1 = arith.subf %block, %higher : f32
      %e1 = tt.extern_elementwise %d1 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w1 = arith.select %flag, %one, %e1 : f32
      %next = arith.addf %shrunk, %w1 : f32
      scf.yield %higher, %next : f32, f32
    }
    tt.store %x, %all#1 : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @another_function
// CHECK-COUNT-2: tt.extern_elementwise
// CHECK-NOT: serves for two
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @another_function(%x: !tt.ptr<f32>, %n: i32, %s: f32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %one = arith.constant 1.0 : f32
    %all:2 = scf.for %i = %c0 to %n step %c1 iter_args(%most = %s, %total = %s) -> (f32, f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %stays = arith.cmpf ogt, %most, %block : f32
      %higher = arith.select %stays, %most, %block : f32
      %empty = arith.cmpf oeq, %higher, %s : f32
      %d0 = arith.subf %most, %higher : f32
      %e0 = tt.extern_elementwise %d0 {libname = "", libpath = "", pure = true, symbol = "__nv_expm1f"} : (f32) -> f32
      %w0 = arith.select %empty, %one, %e0 : f32
      %shrunk = arith.mulf %total, %w0 : f32
      %d1 = arith.subf %block, %higher : f32
      %e1 = tt.extern_elementwise %d1 {libname = "", libpath = "", pure = true, symbol = "__nv_expm1f"} : (f32) -> f32
      %w1 = arith.select %empty, %one, %e1 : f32
      %next = arith.addf %shrunk, %w1 : f32
      scf.yield %higher, %next : f32, f32
    }
    tt.store %x, %all#1 : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_weight_that_is_stored
// CHECK-COUNT-2: tt.extern_elementwise
// CHECK-NOT: serves for two
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_weight_that_is_stored(%x: !tt.ptr<f32>, %n: i32, %s: f32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %one = arith.constant 1.0 : f32
    %all:2 = scf.for %i = %c0 to %n step %c1 iter_args(%most = %s, %total = %s) -> (f32, f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %stays = arith.cmpf ogt, %most, %block : f32
      %higher = arith.select %stays, %most, %block : f32
      %empty = arith.cmpf oeq, %higher, %s : f32
      %d0 = arith.subf %most, %higher : f32
      %e0 = tt.extern_elementwise %d0 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w0 = arith.select %empty, %one, %e0 : f32
      %shrunk = arith.mulf %total, %w0 : f32
      %d1 = arith.subf %block, %higher : f32
      %e1 = tt.extern_elementwise %d1 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w1 = arith.select %empty, %one, %e1 : f32
      %next = arith.addf %shrunk, %w1 : f32
      tt.store %x, %w1 : !tt.ptr<f32>
      scf.yield %higher, %next : f32, f32
    }
    tt.store %x, %all#1 : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_sum_of_two_products
// CHECK-COUNT-2: tt.extern_elementwise
// CHECK: could be fused with another product
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_sum_of_two_products(%x: !tt.ptr<f32>, %n: i32, %s: f32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %one = arith.constant 1.0 : f32
    %all:2 = scf.for %i = %c0 to %n step %c1 iter_args(%most = %s, %total = %s) -> (f32, f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %stays = arith.cmpf ogt, %most, %block : f32
      %higher = arith.select %stays, %most, %block : f32
      %empty = arith.cmpf oeq, %higher, %s : f32
      %d0 = arith.subf %most, %higher : f32
      %e0 = tt.extern_elementwise %d0 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w0 = arith.select %empty, %one, %e0 : f32
      %shrunk = arith.mulf %total, %w0 : f32
      %d1 = arith.subf %block, %higher : f32
      %e1 = tt.extern_elementwise %d1 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w1 = arith.select %empty, %one, %e1 : f32
      %next = arith.addf %shrunk, %w1 : f32
      %p = arith.mulf %block, %s : f32
      %q = arith.mulf %most, %s : f32
      %r = arith.addf %p, %q : f32
      tt.store %x, %r : !tt.ptr<f32>
      scf.yield %higher, %next : f32, f32
    }
    tt.store %x, %all#1 : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @programs_that_wait
// CHECK-COUNT-2: tt.extern_elementwise
// CHECK: programs may wait
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @programs_that_wait(%x: !tt.ptr<f32>, %n: i32, %s: f32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %one = arith.constant 1.0 : f32
    %all:2 = scf.for %i = %c0 to %n step %c1 iter_args(%most = %s, %total = %s) -> (f32, f32) : i32 {
      %block = tt.load %x {isVolatile = true} : !tt.ptr<f32>
      %stays = arith.cmpf ogt, %most, %block : f32
      %higher = arith.select %stays, %most, %block : f32
      %empty = arith.cmpf oeq, %higher, %s : f32
      %d0 = arith.subf %most, %higher : f32
      %e0 = tt.extern_elementwise %d0 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w0 = arith.select %empty, %one, %e0 : f32
      %shrunk = arith.mulf %total, %w0 : f32
      %d1 = arith.subf %block, %higher : f32
      %e1 = tt.extern_elementwise %d1 {libname = "", libpath = "", pure = true, symbol = "__nv_expf"} : (f32) -> f32
      %w1 = arith.select %empty, %one, %e1 : f32
      %next = arith.addf %shrunk, %w1 : f32
      scf.yield %higher, %next : f32, f32
    }
    tt.store %x, %all#1 : !tt.ptr<f32>
    tt.return
  }
}
