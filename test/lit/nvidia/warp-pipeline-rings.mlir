// RUN: %opt --warp-pipeline='persistent=false' | FileCheck %s

// -----

// CHECK-LABEL: @scales_come_in_their_tiles_slot
// CHECK: default {
// CHECK: ttng.wait_barrier
// CHECK: ttng.warp_group_dot 
// CHECK-NOT: ttng.wait_barrier
// CHECK: ttg.local_load {{.*}} -> tensor<128xf32
// CHECK: ttng.arrive_barrier
// CHECK-NOT: ttng.arrive_barrier
// CHECK: partition0
// CHECK: ttng.async_tma_copy_global_to_local
// CHECK: ttg.async_copy_global_to_local
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @scales_come_in_their_tiles_slot(%desc: !desc, %n: i32, %scales: !tt.ptr<f32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %r = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #ttg.slice<{dim = 0, parent = #mma}>>
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %product = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %base = tt.addptr %scales, %i : !tt.ptr<f32>, i32
      %bases = tt.splat %base : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>, #ttg.slice<{dim = 0, parent = #mma}>>
      %pointers = tt.addptr %bases, %r : tensor<128x!tt.ptr<f32>, #ttg.slice<{dim = 0, parent = #mma}>>, tensor<128xi32, #ttg.slice<{dim = 0, parent = #mma}>>
      %scale = tt.load %pointers : tensor<128x!tt.ptr<f32>, #ttg.slice<{dim = 0, parent = #mma}>>
      %row = tt.expand_dims %scale {axis = 0 : i32} : tensor<128xf32, #ttg.slice<{dim = 0, parent = #mma}>> -> tensor<1x128xf32, #mma>
      %all = tt.broadcast %row : tensor<1x128xf32, #mma> -> !acc
      %next = arith.mulf %product, %all : !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @scales_too_narrow_to_copy_stay_with_the_consumer
// CHECK: default {
// CHECK: tt.load
// CHECK: partition0
// CHECK-NOT: ttg.async_copy_global_to_local
// CHECK: slots by TMA{{$}}
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @scales_too_narrow_to_copy_stay_with_the_consumer(%desc: !desc, %n: i32, %scales: !tt.ptr<f16>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %r = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #ttg.slice<{dim = 0, parent = #mma}>>
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %product = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %base = tt.addptr %scales, %i : !tt.ptr<f16>, i32
      %bases = tt.splat %base : !tt.ptr<f16> -> tensor<128x!tt.ptr<f16>, #ttg.slice<{dim = 0, parent = #mma}>>
      %pointers = tt.addptr %bases, %r : tensor<128x!tt.ptr<f16>, #ttg.slice<{dim = 0, parent = #mma}>>, tensor<128xi32, #ttg.slice<{dim = 0, parent = #mma}>>
      %narrow = tt.load %pointers : tensor<128x!tt.ptr<f16>, #ttg.slice<{dim = 0, parent = #mma}>>
      %scale = arith.extf %narrow : tensor<128xf16, #ttg.slice<{dim = 0, parent = #mma}>> to tensor<128xf32, #ttg.slice<{dim = 0, parent = #mma}>>
      %row = tt.expand_dims %scale {axis = 0 : i32} : tensor<128xf32, #ttg.slice<{dim = 0, parent = #mma}>> -> tensor<1x128xf32, #mma>
      %all = tt.broadcast %row : tensor<1x128xf32, #mma> -> !acc
      %next = arith.mulf %product, %all : !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_peeled_iteration_uses_its_loops_ring
// CHECK: ttg.local_alloc : () -> !ttg.memdesc<{{[0-9]}}x128x128xf16
// CHECK-NOT: ttg.local_alloc : () -> !ttg.memdesc<{{[0-9]}}x128x128xf16
// CHECK: ttg.warp_specialize
// CHECK: partition0
// CHECK-COUNT-2: ttng.async_tma_copy_global_to_local
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_peeled_iteration_uses_its_loops_ring(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %most = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %last = tt.descriptor_load %desc[%n, %c0] : !desc -> !tile
    %tail = ttg.local_alloc %last : (!tile) -> !operand
    %sum = ttng.warp_group_dot %tail, %tail, %most : !operand * !operand -> !acc
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_tile_that_outlives_the_loop_has_its_own
// CHECK-COUNT-2: ttg.local_alloc : () -> !ttg.memdesc<{{[0-9]}}x128x128xf16
// CHECK: ttg.warp_specialize
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_tile_that_outlives_the_loop_has_its_own(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %last = tt.descriptor_load %desc[%n, %c0] : !desc -> !tile
    %tail = ttg.local_alloc %last : (!tile) -> !operand
    %most = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %sum = ttng.warp_group_dot %tail, %tail, %most : !operand * !operand -> !acc
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}
