// RUN: %opt --warp-pipeline | FileCheck %s

// -----

// The tile that is loaded ahead of the reduction stays with the kernel's warps.
// CHECK-LABEL: @a_bound_is_reduced
// CHECK: tt.descriptor_load
// CHECK: %[[MOST:.*]] = "tt.reduce"
// CHECK: ttg.warp_specialize({{.*}}%[[MOST]]
// CHECK: warp-pipeline: applied
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_bound_is_reduced(%desc: !desc, %table: !tt.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %query = tt.descriptor_load %desc[%c0, %c1] : !desc -> !tile
    %a = ttg.local_alloc %query : (!tile) -> !operand
    %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %bases = tt.splat %table : !tt.ptr<i32> -> tensor<128x!tt.ptr<i32>, #columns>
    %entries = tt.addptr %bases, %range : tensor<128x!tt.ptr<i32>, #columns>, tensor<128xi32, #columns>
    %numbers = tt.load %entries : tensor<128x!tt.ptr<i32>, #columns>
    %most = "tt.reduce"(%numbers) <{axis = 0 : i32}> ({
    ^bb0(%x: i32, %y: i32):
      %larger = arith.maxsi %x, %y : i32
      tt.reduce.return %larger : i32
    }) : (tensor<128xi32, #columns>) -> i32
    %sum = scf.for %i = %c0 to %most step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %a, %b, %acc : !operand * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// Each CTA then runs its own program.
// CHECK-LABEL: @an_address_is_reduced
// CHECK-NOT: %nsmid
// CHECK: %[[MOST:.*]] = "tt.reduce"
// CHECK: ttg.warp_specialize({{.*}}%[[MOST]]
// CHECK: slots by TMA{{$}}
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @an_address_is_reduced(%desc: !desc, %table: !tt.ptr<i32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %bases = tt.splat %table : !tt.ptr<i32> -> tensor<128x!tt.ptr<i32>, #columns>
    %entries = tt.addptr %bases, %range : tensor<128x!tt.ptr<i32>, #columns>, tensor<128xi32, #columns>
    %numbers = tt.load %entries : tensor<128x!tt.ptr<i32>, #columns>
    %most = "tt.reduce"(%numbers) <{axis = 0 : i32}> ({
    ^bb0(%x: i32, %y: i32):
      %larger = arith.maxsi %x, %y : i32
      tt.reduce.return %larger : i32
    }) : (tensor<128xi32, #columns>) -> i32
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %most] : !desc -> !tile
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
