// RUN: %opt --warp-pipeline='persistent=false' | FileCheck %s

// -----

// CHECK-LABEL: @a_store_is_awaited_only_where_it_may_alias
// CHECK-DAG: tt.ptr_to_int %arg0
// CHECK-DAG: tt.ptr_to_int %arg1
// CHECK: %[[ALIAS:.*]] = arith.xori
// CHECK: default {
// CHECK: ttng.warp_group_dot
// CHECK: ttng.wait_barrier {{.*}}, %[[ALIAS]] :
// CHECK-NEXT: tt.store
// CHECK: ttng.arrive_barrier {{.*}}, 8, %[[ALIAS]]
// CHECK: partition0
// CHECK: ttng.async_tma_copy_global_to_local
// CHECK: ttng.arrive_barrier {{.*}}, 1, %[[CAPTURED:[a-z0-9]*]]
// CHECK: ttng.wait_barrier {{.*}}, %[[CAPTURED]] :
// CHECK: only where their addresses may meet
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_store_is_awaited_only_where_it_may_alias(%x: !tt.ptr<f16>, %y: !tt.ptr<i32>, %z: !tt.ptr<f16>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %c128 = arith.constant 128 : i32
    %row = arith.constant 128 : i64
    %one = arith.constant 1 : i64
    %desc = tt.make_tensor_descriptor %x, [%n, %c128], [%row, %one] : !tt.ptr<f16>, !desc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %at = tt.addptr %y, %i : !tt.ptr<i32>, i32
      tt.store %at, %i : !tt.ptr<i32>
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    %all = tt.splat %z : !tt.ptr<f16> -> !pointers
    tt.store %all, %out : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_atomic_whose_result_is_dropped
// CHECK: ttg.warp_specialize
// CHECK: only where their addresses may meet
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @an_atomic_whose_result_is_dropped(%x: !tt.ptr<f16>, %y: !tt.ptr<i32>, %z: !tt.ptr<f16>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %c128 = arith.constant 128 : i32
    %row = arith.constant 128 : i64
    %one = arith.constant 1 : i64
    %desc = tt.make_tensor_descriptor %x, [%n, %c128], [%row, %one] : !tt.ptr<f16>, !desc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %at = tt.addptr %y, %i : !tt.ptr<i32>, i32
      %old = tt.atomic_rmw add, acq_rel, gpu, %at, %c1 : (!tt.ptr<i32>, i32) -> i32
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    %all = tt.splat %z : !tt.ptr<f16> -> !pointers
    tt.store %all, %out : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_remainder_bounds_a_loaded_index
// CHECK: ttg.warp_specialize
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_remainder_bounds_a_loaded_index(%x: !tt.ptr<f16>, %y: !tt.ptr<i32>, %z: !tt.ptr<f16>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %c128 = arith.constant 128 : i32
    %row = arith.constant 128 : i64
    %one = arith.constant 1 : i64
    %desc = tt.make_tensor_descriptor %x, [%n, %c128], [%row, %one] : !tt.ptr<f16>, !desc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %at = tt.addptr %y, %i : !tt.ptr<i32>, i32
      %index = tt.load %at : !tt.ptr<i32>
      %wrapped = arith.remsi %index, %n : i32
      %to = tt.addptr %y, %wrapped : !tt.ptr<i32>, i32
      tt.store %to, %i : !tt.ptr<i32>
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    %all = tt.splat %z : !tt.ptr<f16> -> !pointers
    tt.store %all, %out : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_loaded_index_has_no_bounds
// CHECK-NOT: ttg.warp_specialize
// CHECK: declined at kernel.py:7: {{.*}}this address has no bounds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_loaded_index_has_no_bounds(%x: !tt.ptr<f16>, %y: !tt.ptr<i32>, %z: !tt.ptr<f16>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %c128 = arith.constant 128 : i32
    %row = arith.constant 128 : i64
    %one = arith.constant 1 : i64
    %desc = tt.make_tensor_descriptor %x, [%n, %c128], [%row, %one] : !tt.ptr<f16>, !desc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %at = tt.addptr %y, %i : !tt.ptr<i32>, i32
      %index = tt.load %at : !tt.ptr<i32>
      %to = tt.addptr %y, %index : !tt.ptr<i32>, i32
      tt.store %to, %i : !tt.ptr<i32> loc("kernel.py":7:4)
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    %all = tt.splat %z : !tt.ptr<f16> -> !pointers
    tt.store %all, %out : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @nor_has_a_descriptor_from_the_host
// CHECK-NOT: ttg.warp_specialize
// CHECK: declined{{.*}}this address has no bounds
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @nor_has_a_descriptor_from_the_host(%desc: !desc, %y: !tt.ptr<i32>, %z: !tt.ptr<f16>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %at = tt.addptr %y, %i : !tt.ptr<i32>, i32
      tt.store %at, %i : !tt.ptr<i32>
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    %all = tt.splat %z : !tt.ptr<f16> -> !pointers
    tt.store %all, %out : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_atomic_whose_result_is_used
// CHECK-NOT: ttg.warp_specialize
// CHECK: declined{{.*}}cannot move across this tt.atomic_rmw
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @an_atomic_whose_result_is_used(%x: !tt.ptr<f16>, %y: !tt.ptr<i32>, %z: !tt.ptr<f16>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %c128 = arith.constant 128 : i32
    %row = arith.constant 128 : i64
    %one = arith.constant 1 : i64
    %desc = tt.make_tensor_descriptor %x, [%n, %c128], [%row, %one] : !tt.ptr<f16>, !desc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %at = tt.addptr %y, %i : !tt.ptr<i32>, i32
      %old = tt.atomic_rmw add, acq_rel, gpu, %at, %c1 : (!tt.ptr<i32>, i32) -> i32
      tt.store %at, %old : !tt.ptr<i32>
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    %all = tt.splat %z : !tt.ptr<f16> -> !pointers
    tt.store %all, %out : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_launch_keeps_tensors_apart
// CHECK-NOT: tt.ptr_to_int
// CHECK: loads do not wait for the stores before them
module attributes {ww.apart, "ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @the_launch_keeps_tensors_apart(%x: !tt.ptr<f16>, %y: !tt.ptr<i32>, %z: !tt.ptr<f16>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %c128 = arith.constant 128 : i32
    %row = arith.constant 128 : i64
    %one = arith.constant 1 : i64
    %desc = tt.make_tensor_descriptor %x, [%n, %c128], [%row, %one] : !tt.ptr<f16>, !desc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %at = tt.addptr %y, %i : !tt.ptr<i32>, i32
      tt.store %at, %i : !tt.ptr<i32>
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    %all = tt.splat %z : !tt.ptr<f16> -> !pointers
    tt.store %all, %out : !pointers
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_store_may_overtake_an_earlier_load
// CHECK: tt.ptr_to_int %arg0
// CHECK: warp-pipeline: applied
module attributes {ww.apart, "ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_store_may_overtake_an_earlier_load(%x: !tt.ptr<f16>, %y: !tt.ptr<i32>, %z: !tt.ptr<f16>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %c128 = arith.constant 128 : i32
    %row = arith.constant 128 : i64
    %one = arith.constant 1 : i64
    %desc = tt.make_tensor_descriptor %x, [%n, %c128], [%row, %one] : !tt.ptr<f16>, !desc
    %query = tt.descriptor_load %desc[%c0, %c0] : !desc -> !tile
    %a = ttg.local_alloc %query : (!tile) -> !operand
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %a, %b, %acc : !operand * !operand -> !acc
      %at = tt.addptr %y, %i : !tt.ptr<i32>, i32
      tt.store %at, %i : !tt.ptr<i32>
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    %all = tt.splat %z : !tt.ptr<f16> -> !pointers
    tt.store %all, %out : !pointers
    tt.return
  }
}
