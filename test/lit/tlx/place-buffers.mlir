// RUN: %cases | %opt %tlx --tlx-unpack | FileCheck %s

// -----

// CHECK-LABEL: @a_dots_buffer_lives_until_the_wait
// CHECK: ttng.warp_group_dot_wait
// CHECK-NEXT: ttg.local_dealloc
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_dots_buffer_lives_until_the_wait(%acc: !acc) {
    %c0 = arith.constant 0 : i32
    %true = arith.constant true
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    %dot = tt.call @tlx.dot(%tile, %true, %tile, %acc) : (!tile, i1, !tile, !acc) -> !acc
    %done = tt.call @tlx.wait_dots(%dot) {pendings = 0 : i32} : (!acc) -> !acc
    tt.return
  }
}

// -----

// CHECK-LABEL: @copies_in_flight_are_drained_first
// CHECK: ttg.async_copy_global_to_local
// CHECK-NEXT: ttg.async_commit_group
// CHECK-NEXT: ttg.async_wait {num = 0
// CHECK-NEXT: ttg.local_dealloc
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @copies_in_flight_are_drained_first(%pointers: !pointers) {
    %c0 = arith.constant 0 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    tt.call @tlx.copy(%tile, %pointers) : (!tile, !pointers) -> ()
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_ordinary_buffer_is_left_to_triton
// CHECK-NOT: ttg.local_dealloc
// CHECK: tt.return
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @an_ordinary_buffer_is_left_to_triton(%values: !half) {
    %c0 = arith.constant 0 : i32
    %ring = tt.call @tlx.alloc() : () -> !ring
    %tile = tt.call @tlx.view(%ring, %c0) : (!ring, i32) -> !tile
    tt.call @tlx.store(%tile, %values) : (!tile, !half) -> ()
    tt.return
  }
}

// -----

// CHECK-LABEL: @members_of_a_pool_start_together
// CHECK: ttg.local_alloc {alignment = 1024 : i32} : () -> !ttg.memdesc<1024x16xi8
// CHECK-COUNT-2: ttg.local_alloc {allocation.offset = 0 : i32} : () -> !ttg.memdesc<2x64x64x
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @members_of_a_pool_start_together() {
    %pool = tt.call @tlx.pool() : () -> i32
    %a = tt.call @tlx.alloc.in(%pool) : (i32) -> !ring
    %b = tt.call @tlx.alloc.i8_in(%pool) : (i32) -> !ring8
    tt.return
  }
}

// -----

// CHECK-LABEL: @distinct_members_alternate
// CHECK: !ttg.memdesc<1536x16xi8
// CHECK-DAG: {allocation.offset = 0 : i32} : () -> !ttg.memdesc<64x64xf16
// CHECK-DAG: {allocation.offset = 8192 : i32} : () -> !ttg.memdesc<64x64xi8
// CHECK-DAG: {allocation.offset = 12288 : i32} : () -> !ttg.memdesc<64x64xf16
// CHECK-DAG: {allocation.offset = 20480 : i32} : () -> !ttg.memdesc<64x64xi8
// CHECK: arith.select
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @distinct_members_alternate(%slot: i32) {
    %pool = tt.call @tlx.pool() : () -> i32
    %a = tt.call @tlx.alloc.in(%pool) : (i32) -> !ring
    %b = tt.call @tlx.alloc.i8_in(%pool) : (i32) -> !ring8
    %group = tt.call @tlx.group(%a, %b) {distinct = 1 : i32, size = 1 : i32} : (!ring, !ring8) -> i32
    tt.call @tlx.overlap(%pool, %group) : (i32, i32) -> ()
    %tile = tt.call @tlx.view(%a, %slot) : (!ring, i32) -> !tile
    tt.return
  }
}
