// RUN: %opt --survey | FileCheck %s

// -----

// CHECK-LABEL: @a_division_by_a_count
// CHECK: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_division_by_a_count(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1.0 : f32
    %all = scf.for %i = %c0 to %c64 step %c1 iter_args(%count = %one) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %next = arith.addf %count, %one : f32
      %r = arith.divf %block, %next : f32
      tt.store %x, %r : !tt.ptr<f32>
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_exponential_of_the_counter
// CHECK: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @an_exponential_of_the_counter(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1.0 : f32
    %all = scf.for %i = %c0 to %c64 step %c1 iter_args(%count = %one) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %next = arith.addf %count, %one : f32
      %f = arith.sitofp %i : i32 to f32
      %r = math.exp %f : f32
      tt.store %x, %r : !tt.ptr<f32>
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_product_of_counts
// CHECK: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_product_of_counts(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1.0 : f32
    %all = scf.for %i = %c0 to %c64 step %c1 iter_args(%count = %one) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %next = arith.addf %count, %one : f32
      %r = arith.mulf %count, %next : f32
      tt.store %x, %r : !tt.ptr<f32>
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_division_after_the_loop
// CHECK: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_division_after_the_loop(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1.0 : f32
    %all = scf.for %i = %c0 to %c64 step %c1 iter_args(%count = %one) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %next = arith.addf %count, %one : f32
      %r = arith.addf %block, %next : f32
      tt.store %x, %r : !tt.ptr<f32>
      scf.yield %next : f32
    }
    %mean = arith.divf %s, %all : f32
    tt.store %x, %mean : !tt.ptr<f32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_bound_that_is_an_argument
// CHECK-NOT: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_bound_that_is_an_argument(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1.0 : f32
    %all = scf.for %i = %c0 to %n step %c1 iter_args(%count = %one) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %next = arith.addf %count, %one : f32
      %r = arith.divf %block, %next : f32
      tt.store %x, %r : !tt.ptr<f32>
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_step_that_is_an_argument
// CHECK-NOT: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_step_that_is_an_argument(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1.0 : f32
    %all = scf.for %i = %c0 to %c64 step %c1 iter_args(%count = %one) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %next = arith.addf %count, %s : f32
      %r = arith.divf %block, %next : f32
      tt.store %x, %r : !tt.ptr<f32>
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_product_with_data
// CHECK-NOT: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_product_with_data(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1.0 : f32
    %all = scf.for %i = %c0 to %c64 step %c1 iter_args(%count = %one) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %next = arith.addf %count, %one : f32
      %r = arith.mulf %block, %next : f32
      tt.store %x, %r : !tt.ptr<f32>
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_division_by_a_constant
// CHECK-NOT: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_division_by_a_constant(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c64 = arith.constant 64 : i32
    %one = arith.constant 1.0 : f32
    %all = scf.for %i = %c0 to %c64 step %c1 iter_args(%count = %one) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %next = arith.addf %count, %one : f32
      %r = arith.divf %block, %one : f32
      tt.store %x, %r : !tt.ptr<f32>
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_count_whose_reciprocals_are_exact
// CHECK-NOT: folds
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!row = tensor<512xf32, #row>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_count_whose_reciprocals_are_exact(%x: !row) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %trips = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !row
    %one = arith.constant dense<1.0> : !row
    %all = scf.for %i = %c0 to %trips step %c1 iter_args(%count = %zero) -> (!row) : i32 {
      %more = arith.addf %count, %one : !row
      %share = arith.divf %x, %more : !row
      %first = arith.cmpi eq, %i, %c0 : i32
      %next = arith.select %first, %one, %more : !row
      scf.yield %next : !row
    }
    %total = "tt.reduce"(%all) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      %part = arith.divf %b, %c : f32
      tt.reduce.return %c : f32
    }) : (!row) -> f32
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_higher_count
// CHECK: folds
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!row = tensor<512xf32, #row>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_higher_count(%x: !row) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %trips = arith.constant 64 : i32
    %zero = arith.constant dense<0.0> : !row
    %one = arith.constant dense<1.0> : !row
    %all = scf.for %i = %c0 to %trips step %c1 iter_args(%count = %zero) -> (!row) : i32 {
      %more = arith.addf %count, %one : !row
      %share = arith.divf %x, %more : !row
      %first = arith.cmpi eq, %i, %c0 : i32
      %next = arith.select %first, %one, %more : !row
      scf.yield %next : !row
    }
    %total = "tt.reduce"(%all) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      %part = arith.divf %b, %c : f32
      tt.reduce.return %c : f32
    }) : (!row) -> f32
    tt.return
  }
}

// -----

// CHECK-LABEL: @counts_whose_sums_may_be_inexact
// CHECK: folds
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!row = tensor<512xf32, #row>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @counts_whose_sums_may_be_inexact(%x: !row) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %trips = arith.constant 31 : i32
    %zero = arith.constant dense<0.0> : !row
    %one = arith.constant dense<1.0> : !row
    %all = scf.for %i = %c0 to %trips step %c1 iter_args(%count = %zero) -> (!row) : i32 {
      %more = arith.addf %count, %one : !row
      %share = arith.divf %x, %more : !row
      %first = arith.cmpi eq, %i, %c0 : i32
      %next = arith.select %first, %one, %more : !row
      scf.yield %next : !row
    }
    %total = "tt.reduce"(%all) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      %part = arith.divf %b, %c : f32
      tt.reduce.return %c : f32
    }) : (!row) -> f32
    tt.return
  }
}

// -----

// CHECK-LABEL: @too_many_counts_in_a_thread
// CHECK: folds
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!row = tensor<8192xf32, #row>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @too_many_counts_in_a_thread(%x: !row) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %trips = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !row
    %one = arith.constant dense<1.0> : !row
    %all = scf.for %i = %c0 to %trips step %c1 iter_args(%count = %zero) -> (!row) : i32 {
      %more = arith.addf %count, %one : !row
      %share = arith.divf %x, %more : !row
      %first = arith.cmpi eq, %i, %c0 : i32
      %next = arith.select %first, %one, %more : !row
      scf.yield %next : !row
    }
    %total = "tt.reduce"(%all) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      %part = arith.divf %b, %c : f32
      tt.reduce.return %c : f32
    }) : (!row) -> f32
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_count_that_starts_again
// CHECK: folds
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!row = tensor<512xf32, #row>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_count_that_starts_again(%x: !row) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %trips = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !row
    %one = arith.constant dense<1.0> : !row
    %all = scf.for %i = %c0 to %trips step %c1 iter_args(%count = %zero) -> (!row) : i32 {
      %more = arith.addf %count, %one : !row
      %share = arith.divf %x, %more : !row
      %first = arith.cmpi eq, %i, %c1 : i32
      %next = arith.select %first, %one, %more : !row
      scf.yield %next : !row
    }
    %total = "tt.reduce"(%all) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      %part = arith.divf %b, %c : f32
      tt.reduce.return %c : f32
    }) : (!row) -> f32
    tt.return
  }
}

// -----

// CHECK-LABEL: @other_hardware
// CHECK: folds
#row = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!row = tensor<512xf32, #row>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:80"} {
  tt.func @other_hardware(%x: !row) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %trips = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : !row
    %one = arith.constant dense<1.0> : !row
    %all = scf.for %i = %c0 to %trips step %c1 iter_args(%count = %zero) -> (!row) : i32 {
      %more = arith.addf %count, %one : !row
      %share = arith.divf %x, %more : !row
      %first = arith.cmpi eq, %i, %c0 : i32
      %next = arith.select %first, %one, %more : !row
      scf.yield %next : !row
    }
    %total = "tt.reduce"(%all) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      %part = arith.divf %b, %c : f32
      tt.reduce.return %c : f32
    }) : (!row) -> f32
    tt.return
  }
}

// -----

// CHECK-LABEL: @squares_from_zero
// CHECK: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @squares_from_zero(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %init = arith.constant 0.0 : f32
    %all = scf.for %i = %c0 to %c8 step %c1 iter_args(%total = %init) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %p = arith.mulf %block, %block : f32
      %next = arith.addf %total, %p : f32
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @squares_up_to_an_argument
// CHECK-NOT: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @squares_up_to_an_argument(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %init = arith.constant 0.0 : f32
    %all = scf.for %i = %c0 to %n step %c1 iter_args(%total = %init) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %p = arith.mulf %block, %block : f32
      %next = arith.addf %total, %p : f32
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @products_of_either_sign
// CHECK-NOT: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @products_of_either_sign(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %init = arith.constant 0.0 : f32
    %all = scf.for %i = %c0 to %c8 step %c1 iter_args(%total = %init) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %p = arith.mulf %block, %s : f32
      %next = arith.addf %total, %p : f32
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @products_from_minus_zero
// CHECK: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @products_from_minus_zero(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %init = arith.constant -0.0 : f32
    %all = scf.for %i = %c0 to %c8 step %c1 iter_args(%total = %init) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %p = arith.mulf %block, %s : f32
      %next = arith.addf %total, %p : f32
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_maximum_of_products
// CHECK: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_maximum_of_products(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %init = arith.constant 0xFF800000 : f32
    %all = scf.for %i = %c0 to %c8 step %c1 iter_args(%total = %init) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %p = arith.mulf %block, %s : f32
      %next = arith.maximumf %total, %p : f32
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_mask_on_the_counter
// CHECK: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_mask_on_the_counter(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %init = arith.constant 0.0 : f32
    %all = scf.for %i = %c0 to %c8 step %c1 iter_args(%total = %init) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %p = arith.mulf %block, %block : f32
      %sum = arith.addf %total, %p : f32
      %mask = arith.cmpi slt, %i, %c8 : i32
      %next = arith.select %mask, %sum, %total : f32
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_mask_on_the_program
// CHECK-NOT: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_mask_on_the_program(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %init = arith.constant 0.0 : f32
    %all = scf.for %i = %c0 to %c8 step %c1 iter_args(%total = %init) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %p = arith.mulf %block, %block : f32
      %sum = arith.addf %total, %p : f32
      %id = tt.get_program_id x : i32
      %mask = arith.cmpi slt, %id, %c8 : i32
      %next = arith.select %mask, %sum, %total : f32
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @welfords_squares
// CHECK-NOT: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @welfords_squares(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %init = arith.constant 0.0 : f32
    %all = scf.for %i = %c0 to %c8 step %c1 iter_args(%total = %init) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %delta = arith.subf %block, %s : f32
      %mean = arith.addf %s, %delta : f32
      %rest = arith.subf %block, %mean : f32
      %p = arith.mulf %delta, %rest : f32
      %next = arith.addf %total, %p : f32
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_difference_squared
// CHECK: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_difference_squared(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %init = arith.constant 0.0 : f32
    %all = scf.for %i = %c0 to %c8 step %c1 iter_args(%total = %init) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %delta = arith.subf %block, %s : f32
      %mean = arith.addf %s, %delta : f32
      %rest = arith.subf %block, %mean : f32
      %p = arith.mulf %rest, %rest : f32
      %next = arith.addf %total, %p : f32
      scf.yield %next : f32
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @two_sums_in_an_iteration
// CHECK: folds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @two_sums_in_an_iteration(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %init = arith.constant 0.0 : f32
    %all = scf.for %i = %c0 to %c8 step %c1 iter_args(%total = %init) -> (f32) : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %p = arith.mulf %block, %block : f32
      %half = arith.addf %total, %p : f32
      %q = arith.mulf %block, %s : f32
      %next = arith.addf %half, %q : f32
      scf.yield %next : f32
    }
    tt.return
  }
}
