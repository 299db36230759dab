// RUN: %opt --warp-pipeline='persistent=false max-ring-bytes=131072' | FileCheck %s

// -----

// An iteration releases the slot of the iteration before, and the last wait is inside the test for a first iteration.
// CHECK-LABEL: @descriptor_loads_become_tma
// CHECK: ttg.local_alloc : () -> !ttg.memdesc<4x128x128xf16
// CHECK-COUNT-4: ttng.init_barrier %{{.*}}, 1
// CHECK-COUNT-4: ttng.init_barrier %{{.*}}, 8
// CHECK: default {
// CHECK: scf.if
// CHECK: scf.for
// CHECK: ttng.wait_barrier
// CHECK-NOT: fence
// CHECK: ttng.warp_group_dot {{.*}}isAsync = true
// CHECK: ttng.warp_group_dot_wait {{.*}}pendings = 1
// CHECK: ttng.arrive_barrier
// CHECK: scf.yield
// CHECK: ttng.warp_group_dot_wait {{.*}}pendings = 0
// CHECK-NOT: ttng.arrive_barrier
// CHECK: } else {
// CHECK: partition0({{.*}}) num_warps(1)
// CHECK-NOT: fence
// CHECK: scf.for
// CHECK: ttng.wait_barrier
// CHECK: ttng.barrier_expect %{{.*}}, 32768
// CHECK: ttng.async_tma_copy_global_to_local
// CHECK: warp-pipeline: applied{{.*}}a producer fills 4 slots by TMA{{$}}
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @descriptor_loads_become_tma(%desc: !desc, %n: i32) {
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

// -----

// CHECK-LABEL: @tma_follows_the_writes_of_a_conversion
// CHECK: partition0
// CHECK: ttng.fence_async_shared
// CHECK: scf.for
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @tma_follows_the_writes_of_a_conversion(%desc: !desc, %n: i32, %early: !half) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %moved = ttg.convert_layout %early : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %moved : !desc, !tile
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

// -----

// CHECK-LABEL: @pointer_loads_become_cp_async
// CHECK-COUNT-4: ttng.init_barrier %{{.*}}, 128
// CHECK: default {
// CHECK: ttng.wait_barrier
// CHECK-NEXT: ttng.fence_async_shared
// CHECK: ttng.warp_group_dot
// CHECK: partition0({{.*}}) num_warps(4)
// CHECK: cvt.s64.s32
// CHECK: ttg.async_copy_global_to_local {{.*}}contiguity = 8
// CHECK: ttng.async_copy_mbarrier_arrive
// CHECK: a producer fills 4 slots by cp.async
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @pointer_loads_become_cp_async(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %row = tt.expand_dims %range {axis = 0 : i32} : tensor<128xi32, #columns> -> tensor<1x128xi32, #blocked>
    %offsets = tt.broadcast %row : tensor<1x128xi32, #blocked> -> !offsets
    %bases = tt.splat %base : !tt.ptr<f16> -> !pointers
    %pointers = tt.addptr %bases, %offsets : !pointers, !offsets
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.load %pointers : !pointers
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.store %pointers, %out : !pointers
    tt.return
  }
}

// -----

// `cp.async` fills masked elements with zero, whatever `other` is.
// CHECK-LABEL: @other_is_selected_in_registers
// CHECK: default {
// CHECK: %[[TILE:.*]] = ttg.local_load
// CHECK: %[[FILLED:.*]] = arith.select %{{.*}}, %[[TILE]], %cst
// CHECK: ttg.local_alloc %[[FILLED]]
// CHECK: ttg.async_copy_global_to_local {{.*}} mask
// CHECK: warp-pipeline: applied
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @other_is_selected_in_registers(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %n: i32, %flag: i1) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %row = tt.expand_dims %range {axis = 0 : i32} : tensor<128xi32, #columns> -> tensor<1x128xi32, #blocked>
    %offsets = tt.broadcast %row : tensor<1x128xi32, #blocked> -> !offsets
    %bases = tt.splat %base : !tt.ptr<f16> -> !pointers
    %pointers = tt.addptr %bases, %offsets : !pointers, !offsets
    %mask = tt.splat %flag : i1 -> tensor<128x128xi1, #blocked>
    %ones = arith.constant dense<1.0> : !tile
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.load %pointers, %mask, %ones : !pointers
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.store %pointers, %out : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_chains_last_dot_runs_one_iteration_late
// CHECK: default {
// CHECK: ttng.warp_group_dot
// CHECK: math.exp2
// CHECK: scf.for
// CHECK: ttng.warp_group_dot {{.*}} : !ttg.memdesc
// CHECK: ttng.warp_group_dot {{.*}} : tensor
// CHECK: ttng.warp_group_dot_wait {{.*}}pendings = 1
// CHECK: ttng.arrive_barrier
// CHECK: math.exp2
// CHECK: ttng.warp_group_dot_wait {{.*}}pendings = 0
// CHECK: ttng.arrive_barrier
// CHECK: arith.truncf
// CHECK: scf.yield
// CHECK: ttng.warp_group_dot {{.*}} : tensor
// CHECK: the next iteration's first dot goes ahead of the last
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_chains_last_dot_runs_one_iteration_late(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %k = ttg.local_alloc %tile : (!tile) -> !operand
      %scores = ttng.warp_group_dot %k, %k, %zero : !operand * !operand -> !acc
      %weights = math.exp2 %scores : !acc
      %narrow = arith.truncf %weights : !acc to !half
      %p = ttg.convert_layout %narrow : !half -> !left
      %v = tt.descriptor_load %desc[%c0, %i] : !desc -> !tile
      %b = ttg.local_alloc %v : (!tile) -> !operand
      %next = ttng.warp_group_dot %p, %b, %acc : !left * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_buffer_written_in_each_iteration_is_read_in_that_iteration
// CHECK: scf.for
// CHECK: math.exp2
// CHECK: %[[B:.*]] = ttg.local_alloc %
// CHECK: ttng.warp_group_dot %{{.*}}, %[[B]],
// CHECK: a producer fills 2 slots by TMA{{$}}
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_buffer_written_in_each_iteration_is_read_in_that_iteration(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %k = ttg.local_alloc %tile : (!tile) -> !operand
      %scores = ttng.warp_group_dot %k, %k, %zero : !operand * !operand -> !acc
      %weights = math.exp2 %scores : !acc
      %narrow = arith.truncf %weights : !acc to !half
      %p = ttg.convert_layout %narrow : !half -> !left
      %v = tt.descriptor_load %desc[%c0, %i] : !desc -> !tile
      %negated = arith.negf %v : !tile
      %b = ttg.local_alloc %negated : (!tile) -> !operand
      %next = ttng.warp_group_dot %p, %b, %acc : !left * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @loads_wait_for_an_earlier_store
// CHECK: default {
// CHECK: ttng.warp_group_dot
// CHECK: tt.descriptor_store
// CHECK: ttng.arrive_barrier
// CHECK: partition0
// CHECK: ttng.async_tma_copy_global_to_local
// CHECK: ttng.arrive_barrier
// CHECK: ttng.wait_barrier
// CHECK: loads wait for the stores before them, which may alias
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @loads_wait_for_an_earlier_store(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    scf.for %iteration = %c0 to %n step %c1 : i32 {
      %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
        %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
        %b = ttg.local_alloc %tile : (!tile) -> !operand
        %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
        scf.yield %next : !acc
      }
      %half = arith.truncf %sum : !acc to !half
      %out = ttg.convert_layout %half : !half -> !tile
      tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    }
    tt.return
  }
}
