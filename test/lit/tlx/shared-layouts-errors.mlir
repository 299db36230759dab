// RUN: %cases | not %opt %tlx 2>&1 | FileCheck %s

// -----

// CHECK: both as a bulk copy here and as an operand of async_dot at line {{[0-9]+}}: they need plain rows and a swizzle
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_dot_and_a_bulk_copy(%p: !tt.ptr<f16>, %acc: !acc) {
    %c0 = arith.constant 0 : i32
    %bytes = arith.constant 8192 : i32
    %true = arith.constant true
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %dot = tt.call @tlx.dot(%tile, %true, %tile, %acc) : (!tile, i1, !tile, !acc) -> !acc
    tt.call @tlx.bulk_store(%p, %tile, %bytes) : (!tt.ptr<f16>, !tile, i32) -> ()
    tt.return
  }
}

// -----

// CHECK: both as a view with other rows here and as a descriptor's block
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_block_and_a_reshape(%desc: !desc) {
    %c0 = arith.constant 0 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    tt.call @tlx.descriptor_store(%desc, %tile, %c0, %c0) : (!desc, !tile, i32, i32) -> ()
    %flat = tt.call @tlx.reshape(%tile) : (!tile) -> !flat
    tt.return
  }
}

// -----

// CHECK: needs a contiguous K
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @bytes_on_both_sides_of_a_dot(%acc: !ints) {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %ring = tt.call @tlx.alloc.i8() : () -> !ring8
    %tile = tt.call @tlx.view.i8(%ring, %c0) : (!ring8, i32) -> !tile8
    %dot = tt.call @tlx.dot.i8(%tile, %true, %tile, %acc) : (!tile8, i1, !tile8, !ints) -> !ints
    tt.return
  }
}

// -----

// CHECK: a variable cannot hold buffers that are transposed differently
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_variable_that_is_transposed_or_not(%which: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %turned = tt.call @tlx.trans(%tile, %c1, %c0) : (!tile, i32, i32) -> !tile
    %either = arith.select %which, %tile, %turned : !tile
    tt.return
  }
}
