// RUN: %opt --warp-pipeline | FileCheck %s

// -----

// CHECK-LABEL: @another_target
// CHECK-NOT: ttg.warp_specialize
// CHECK: warp-pipeline: declined{{.*}}the target is not sm_90
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:100"} {
  tt.func @another_target(%desc: !desc, %n: i32) {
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

// CHECK-LABEL: @a_register_limit
// CHECK-NOT: ttg.warp_specialize
// CHECK: warp-pipeline: declined{{.*}}sets its own `maxnreg`
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90", ttg.maxnreg = 128 : i32} {
  tt.func @a_register_limit(%desc: !desc, %n: i32) {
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

// CHECK-LABEL: @no_wgmma
// CHECK-NOT: ttg.warp_specialize
// CHECK: warp-pipeline: declined{{.*}}no dot is a wgmma
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @no_wgmma(%n: i32) {

    tt.return
  }
}

// -----

// CHECK-LABEL: @no_loop
// CHECK-NOT: ttg.warp_specialize
// CHECK: warp-pipeline: declined{{.*}}no loop holds a wgmma
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @no_loop(%desc: !desc, %i: i32, %acc: !acc) {
    %c0 = arith.constant 0 : i32
    %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
    %b = ttg.local_alloc %tile : (!tile) -> !operand
    %sum = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// CHECK-LABEL: @no_load
// CHECK-NOT: ttg.warp_specialize
// CHECK: warp-pipeline: declined{{.*}}the loop loads no tile
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @no_load(%desc: !desc, %n: i32, %tile: !tile) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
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

// CHECK-LABEL: @unaligned_pointers
// CHECK-NOT: ttg.warp_specialize
// CHECK: warp-pipeline: declined{{.*}}fewer than 4 bytes are provably adjacent
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @unaligned_pointers(%base: !tt.ptr<f16>, %n: i32) {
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

// CHECK-LABEL: @a_mask_from_a_reduction
// CHECK-NOT: ttg.warp_specialize
// CHECK: warp-pipeline: declined{{.*}}the producer cannot repeat this tt.reduce
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_mask_from_a_reduction(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %n: i32, %scores: !acc) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %row = tt.expand_dims %range {axis = 0 : i32} : tensor<128xi32, #columns> -> tensor<1x128xi32, #blocked>
    %offsets = tt.broadcast %row : tensor<1x128xi32, #blocked> -> !offsets
    %bases = tt.splat %base : !tt.ptr<f16> -> !pointers
    %pointers = tt.addptr %bases, %offsets : !pointers, !offsets
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %rounded = arith.fptosi %scores : !acc to tensor<128x128xi32, #mma>
      %sums = "tt.reduce"(%rounded) <{axis = 1 : i32}> ({
      ^bb0(%x: i32, %y: i32):
        tt.reduce.return %x : i32
      }) : (tensor<128x128xi32, #mma>) -> tensor<128xi32, #ttg.slice<{dim = 1, parent = #mma}>>
      %at = "tt.reduce"(%sums) <{axis = 0 : i32}> ({
      ^bb0(%x: i32, %y: i32):
        tt.reduce.return %x : i32
      }) : (tensor<128xi32, #ttg.slice<{dim = 1, parent = #mma}>>) -> i32
      %flag = arith.cmpi eq, %at, %c0 : i32
      %mask = tt.splat %flag : i1 -> tensor<128x128xi1, #blocked>
      %tile = tt.load %pointers, %mask : !pointers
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

// CHECK-LABEL: @ptx_that_counts_on_the_number_of_warps
// CHECK-NOT: ttg.warp_specialize
// CHECK: warp-pipeline: declined{{.*}}may depend on the number of warps
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @ptx_that_counts_on_the_number_of_warps(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %unused = tt.elementwise_inline_asm "bar.sync 0;" {constraints = "=r", packed_element = 1 : i32, pure = false} -> i32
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
