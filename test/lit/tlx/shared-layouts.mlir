// RUN: %cases | %opt %tlx | FileCheck %s

// -----

// CHECK: #[[L:.*]] = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
// CHECK: @a_block_sets{{.*}}tensordesc<{{.*}}#[[L]]>
// CHECK: ttg.local_alloc : () -> !ttg.memdesc<2x64x64xf16, #[[L]],
// CHECK: ttg.memdesc_subslice {{.*}} -> !ttg.memdesc<64x16xf16, #[[L]], #smem, mutable, 64x64>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_block_sets_the_swizzle_of_its_buffer_and_descriptor(%desc: !desc) {
    %c0 = arith.constant 0 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %part = tt.call @tlx.slice.columns(%tile, %c0, %c0) : (!tile, i32, i32) -> !columns
    tt.call @tlx.descriptor_store(%desc, %tile, %c0, %c0) : (!desc, !tile, i32, i32) -> ()
    tt.return
  }
}

// -----

// CHECK: #[[L:.*]] = #ttg.nvmma_shared<{swizzlingByteWidth = 32,
// CHECK: @a_narrow_slice
// CHECK: ttg.local_alloc {{.*}}#[[L]],
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_narrow_slice_narrows_a_free_swizzle() {
    %c0 = arith.constant 0 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %part = tt.call @tlx.slice.columns(%tile, %c0, %c0) : (!tile, i32, i32) -> !columns
    tt.return
  }
}

// -----

// CHECK: #[[L:.*]] = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
// CHECK: @a_slice_of_few_rows
// CHECK: ttg.local_alloc {{.*}}#[[L]],
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_slice_of_few_rows_is_unswizzled() {
    %c0 = arith.constant 0 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %part = tt.call @tlx.slice.rows(%tile, %c0, %c0) : (!tile, i32, i32) -> !rows
    tt.return
  }
}

// -----

// CHECK: #[[L:.*]] = #ttg.swizzled_shared<{{.*}}order = [1, 0]}>
// CHECK: @a_reshape
// CHECK: ttg.memdesc_reinterpret {{.*}}<64x64xf16, #[[L]], {{.*}} -> !ttg.memdesc<4096xf16
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_reshape_is_of_plain_rows() {
    %c0 = arith.constant 0 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %flat = tt.call @tlx.reshape(%tile) : (!tile) -> !flat
    tt.return
  }
}

// -----

// CHECK: #[[L:.*]] = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = true,
// CHECK: @a_demand_passes_back_through_a_transpose
// CHECK: ttg.local_alloc {{.*}}#[[L]],
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_demand_passes_back_through_a_transpose(%desc: !desc) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %turned = tt.call @tlx.trans(%tile, %c1, %c0) : (!tile, i32, i32) -> !tile
    tt.call @tlx.descriptor_store(%desc, %turned, %c0, %c0) : (!desc, !tile, i32, i32) -> ()
    tt.return
  }
}

// -----

// CHECK: #[[L:.*]] = #ttg.swizzled_shared
// CHECK: @a_demand_passes_through
// CHECK-COUNT-2: ttg.local_alloc {{.*}}#[[L]],
// CHECK: partition0({{.*}}#[[L]],
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_demand_passes_through_control_flow_and_tasks(%p: !tt.ptr<f16>, %which: i1) {
    %c0 = arith.constant 0 : i32
    %bytes = arith.constant 8192 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %ring2 = tt.call @tlx.alloc() : () -> !ring
    %tile2 = tt.call @tlx.view(%ring2, %c0) : (!ring, i32) -> !tile
    %either = arith.select %which, %tile, %tile2 : !tile
    %tasks = tt.call @tlx.tasks() : () -> i32
    %default = tt.call @tlx.task(%tasks) {is_default = 1 : i32} : (i32) -> i1
    scf.if %default {
    }
    %worker = tt.call @tlx.task(%tasks) {warps = 4 : i32} : (i32) -> i1
    scf.if %worker {
      tt.call @tlx.bulk_store(%p, %either, %bytes) : (!tt.ptr<f16>, !tile, i32) -> ()
    }
    tt.return
  }
}

// -----

// CHECK-DAG: #[[A:.*]] = #ttg.nvmma_shared<{swizzlingByteWidth = 64, transposed = false, elementBitWidth = 8}>
// CHECK-DAG: #[[B:.*]] = #ttg.nvmma_shared<{swizzlingByteWidth = 64, transposed = true, elementBitWidth = 8}>
// CHECK: @bytes_are_multiplied
// CHECK: ttng.warp_group_dot {{.*}}#[[A]], {{.*}} * {{.*}}#[[B]],
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @bytes_are_multiplied_along_a_contiguous_k(%acc: !ints) {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %a_ring = tt.call @tlx.alloc.i8() : () -> !ring8
    %b_ring = tt.call @tlx.alloc.i8() : () -> !ring8
    %a = tt.call @tlx.view.i8(%a_ring, %c0) : (!ring8, i32) -> !tile8
    %b = tt.call @tlx.view.i8(%b_ring, %c0) : (!ring8, i32) -> !tile8
    %dot = tt.call @tlx.dot.i8(%b, %true, %a, %acc) : (!tile8, i1, !tile8, !ints) -> !ints
    tt.return
  }
}
