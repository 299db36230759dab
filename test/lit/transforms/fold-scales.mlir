// RUN: %opt --fold-scales=use-ptx=true | FileCheck %s
// RUN: %opt --fold-scales | FileCheck %s --check-prefix=PLAIN

// PLAIN-NOT: mul.rn.f32
// PLAIN: the scales stay apart: only PTX keeps a product from fusing
// PLAIN-NOT: mul.rn.f32

// -----

// CHECK-LABEL: @one_scale
// CHECK: arith.constant dense<-1.442695{{.*}}+20>
// CHECK: %[[R:.*]]:2 = scf.for {{.*}} iter_args(%[[ACC:[^ ]*]] =
// CHECK: arith.mulf %arg3, {{.*}} : f32
// CHECK: mul.rn.f32
// CHECK: %[[LESS:.*]] = arith.subf
// CHECK-NEXT: math.exp2 %[[LESS]]
// CHECK: tt.dot {{.*}}, %[[ACC]] :
// CHECK-NEXT: scf.yield
// CHECK: arith.select {{.*}}, %arg4,
// CHECK: arith.mulf %[[R]]#0
// CHECK: applied{{.*}}with one scale
// CHECK: applied{{.*}}accumulates in the MMA
module {
  tt.func @one_scale(%a: tensor<16x16xf16>, %other: tensor<16x16xf32>, %mask: tensor<16x16xi1>, %s: f32, %t: f32, %n: i32,
      %out: tensor<16x16x!tt.ptr<f32>>, %tops: tensor<16x!tt.ptr<f32>>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<16x16xf32>
    %hidden = arith.constant dense<0xFF800000> : tensor<16x16xf32>
    %least = arith.constant dense<-1.0e20> : tensor<16xf32>
    %by_s = tt.splat %s : f32 -> tensor<16x16xf32>
    %by_t = tt.splat %t : f32 -> tensor<16x16xf32>
    %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero, %top = %least) -> (tensor<16x16xf32>, tensor<16xf32>) : i32 {
      %raw = tt.dot %a, %a, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      %scaled = arith.mulf %raw, %by_s : tensor<16x16xf32>
      %scores = arith.select %mask, %scaled, %hidden : tensor<16x16xi1>, tensor<16x16xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %z = arith.maxnumf %x, %y : f32
        tt.reduce.return %z : f32
      }) : (tensor<16x16xf32>) -> tensor<16xf32>
      %peak = arith.maxnumf %top, %most : tensor<16xf32>
      %column = tt.expand_dims %peak {axis = 1 : i32} : tensor<16xf32> -> tensor<16x1xf32>
      %wide = tt.broadcast %column : tensor<16x1xf32> -> tensor<16x16xf32>
      %less = arith.subf %scores, %wide : tensor<16x16xf32>
      %weights = math.exp %less : tensor<16x16xf32>
      %narrow = arith.truncf %weights : tensor<16x16xf32> to tensor<16x16xf16>
      %part = tt.dot %narrow, %a, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      %term = arith.mulf %part, %by_t : tensor<16x16xf32>
      %next = arith.addf %acc, %term : tensor<16x16xf32>
      scf.yield %next, %peak : tensor<16x16xf32>, tensor<16xf32>
    }
    tt.store %out, %r#0 : tensor<16x16x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_second_scale_joins_the_first
// CHECK: mul.rn.f32
// CHECK-NEXT: arith.select
// CHECK-NEXT: tt.reduce
// CHECK: applied{{.*}}with one scale
module {
  tt.func @a_second_scale_joins_the_first(%a: tensor<16x16xf16>, %other: tensor<16x16xf32>, %mask: tensor<16x16xi1>, %s: f32, %t: f32, %n: i32,
      %out: tensor<16x16x!tt.ptr<f32>>, %tops: tensor<16x!tt.ptr<f32>>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<16x16xf32>
    %hidden = arith.constant dense<0xFF800000> : tensor<16x16xf32>
    %least = arith.constant dense<-1.0e20> : tensor<16xf32>
    %by_s = tt.splat %s : f32 -> tensor<16x16xf32>
    %by_t = tt.splat %t : f32 -> tensor<16x16xf32>
    %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero, %top = %least) -> (tensor<16x16xf32>, tensor<16xf32>) : i32 {
      %raw = tt.dot %a, %a, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      %scaled = arith.mulf %raw, %by_s : tensor<16x16xf32>
      %masked = arith.select %mask, %scaled, %hidden : tensor<16x16xi1>, tensor<16x16xf32>
      %log2e = arith.constant dense<1.442695> : tensor<16x16xf32>
      %scores = arith.mulf %masked, %log2e : tensor<16x16xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %z = arith.maxnumf %x, %y : f32
        tt.reduce.return %z : f32
      }) : (tensor<16x16xf32>) -> tensor<16xf32>
      %peak = arith.maxnumf %top, %most : tensor<16xf32>
      %column = tt.expand_dims %peak {axis = 1 : i32} : tensor<16xf32> -> tensor<16x1xf32>
      %wide = tt.broadcast %column : tensor<16x1xf32> -> tensor<16x16xf32>
      %less = arith.subf %scores, %wide : tensor<16x16xf32>
      %weights = math.exp2 %less : tensor<16x16xf32>
      %narrow = arith.truncf %weights : tensor<16x16xf32> to tensor<16x16xf16>
      %part = tt.dot %narrow, %a, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      %term = arith.mulf %part, %by_t : tensor<16x16xf32>
      %next = arith.addf %acc, %term : tensor<16x16xf32>
      scf.yield %next, %peak : tensor<16x16xf32>, tensor<16xf32>
    }
    tt.store %out, %r#0 : tensor<16x16x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_maximum_is_stored_and_the_sum_starts_elsewhere
// CHECK-NOT: mul.rn.f32
// CHECK: %[[LESS:.*]] = arith.subf
// CHECK: %[[POWER:.*]] = arith.mulf %[[LESS]]
// CHECK: math.exp2 %[[POWER]]
// CHECK: arith.addf
// CHECK: declined{{.*}}have another use
// CHECK-NOT: accumulates
module {
  tt.func @the_maximum_is_stored_and_the_sum_starts_elsewhere(%a: tensor<16x16xf16>, %other: tensor<16x16xf32>, %mask: tensor<16x16xi1>, %s: f32, %t: f32, %n: i32,
      %out: tensor<16x16x!tt.ptr<f32>>, %tops: tensor<16x!tt.ptr<f32>>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<16x16xf32>
    %hidden = arith.constant dense<0xFF800000> : tensor<16x16xf32>
    %least = arith.constant dense<-1.0e20> : tensor<16xf32>
    %by_s = tt.splat %s : f32 -> tensor<16x16xf32>
    %by_t = tt.splat %t : f32 -> tensor<16x16xf32>
    %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %other, %top = %least) -> (tensor<16x16xf32>, tensor<16xf32>) : i32 {
      %raw = tt.dot %a, %a, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      %scaled = arith.mulf %raw, %by_s : tensor<16x16xf32>
      %scores = arith.select %mask, %scaled, %hidden : tensor<16x16xi1>, tensor<16x16xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %z = arith.maxnumf %x, %y : f32
        tt.reduce.return %z : f32
      }) : (tensor<16x16xf32>) -> tensor<16xf32>
      %peak = arith.maxnumf %top, %most : tensor<16xf32>
      %column = tt.expand_dims %peak {axis = 1 : i32} : tensor<16xf32> -> tensor<16x1xf32>
      %wide = tt.broadcast %column : tensor<16x1xf32> -> tensor<16x16xf32>
      %less = arith.subf %scores, %wide : tensor<16x16xf32>
      %weights = math.exp %less : tensor<16x16xf32>
      %narrow = arith.truncf %weights : tensor<16x16xf32> to tensor<16x16xf16>
      %part = tt.dot %narrow, %a, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      %term = arith.mulf %part, %by_t : tensor<16x16xf32>
      %next = arith.addf %acc, %term : tensor<16x16xf32>
      scf.yield %next, %peak : tensor<16x16xf32>, tensor<16xf32>
    }
    tt.store %out, %r#0 : tensor<16x16x!tt.ptr<f32>>
    tt.store %tops, %r#1 : tensor<16x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_bias_and_a_scale_for_each_element
// CHECK: declined{{.*}}not just a scaled tile
// CHECK-NOT: accumulates
module {
  tt.func @a_bias_and_a_scale_for_each_element(%a: tensor<16x16xf16>, %other: tensor<16x16xf32>, %mask: tensor<16x16xi1>, %s: f32, %t: f32, %n: i32,
      %out: tensor<16x16x!tt.ptr<f32>>, %tops: tensor<16x!tt.ptr<f32>>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<16x16xf32>
    %hidden = arith.constant dense<0xFF800000> : tensor<16x16xf32>
    %least = arith.constant dense<-1.0e20> : tensor<16xf32>
    %by_s = tt.splat %s : f32 -> tensor<16x16xf32>
    %by_t = tt.splat %t : f32 -> tensor<16x16xf32>
    %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero, %top = %least) -> (tensor<16x16xf32>, tensor<16xf32>) : i32 {
      %raw = tt.dot %a, %a, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      %scaled = arith.mulf %raw, %by_s : tensor<16x16xf32>
      %scores = arith.addf %scaled, %other : tensor<16x16xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %z = arith.maxnumf %x, %y : f32
        tt.reduce.return %z : f32
      }) : (tensor<16x16xf32>) -> tensor<16xf32>
      %peak = arith.maxnumf %top, %most : tensor<16xf32>
      %column = tt.expand_dims %peak {axis = 1 : i32} : tensor<16xf32> -> tensor<16x1xf32>
      %wide = tt.broadcast %column : tensor<16x1xf32> -> tensor<16x16xf32>
      %less = arith.subf %scores, %wide : tensor<16x16xf32>
      %weights = math.exp %less : tensor<16x16xf32>
      %narrow = arith.truncf %weights : tensor<16x16xf32> to tensor<16x16xf16>
      %part = tt.dot %narrow, %a, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      %term = arith.mulf %part, %other : tensor<16x16xf32>
      %next = arith.addf %acc, %term : tensor<16x16xf32>
      scf.yield %next, %peak : tensor<16x16xf32>, tensor<16xf32>
    }
    tt.store %out, %r#0 : tensor<16x16x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @weights_of_32_bits
// CHECK: declined{{.*}}the weights keep 32 bits
// CHECK-NOT: accumulates
module {
  tt.func @weights_of_32_bits(%a: tensor<16x16xf16>, %other: tensor<16x16xf32>, %mask: tensor<16x16xi1>, %s: f32, %t: f32, %n: i32,
      %out: tensor<16x16x!tt.ptr<f32>>, %tops: tensor<16x!tt.ptr<f32>>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<16x16xf32>
    %hidden = arith.constant dense<0xFF800000> : tensor<16x16xf32>
    %least = arith.constant dense<-1.0e20> : tensor<16xf32>
    %by_s = tt.splat %s : f32 -> tensor<16x16xf32>
    %by_t = tt.splat %t : f32 -> tensor<16x16xf32>
    %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero, %top = %least) -> (tensor<16x16xf32>, tensor<16xf32>) : i32 {
      %raw = tt.dot %a, %a, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      %scaled = arith.mulf %raw, %by_s : tensor<16x16xf32>
      %scores = arith.select %mask, %scaled, %hidden : tensor<16x16xi1>, tensor<16x16xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %z = arith.maxnumf %x, %y : f32
        tt.reduce.return %z : f32
      }) : (tensor<16x16xf32>) -> tensor<16xf32>
      %peak = arith.maxnumf %top, %most : tensor<16xf32>
      %column = tt.expand_dims %peak {axis = 1 : i32} : tensor<16xf32> -> tensor<16x1xf32>
      %wide = tt.broadcast %column : tensor<16x1xf32> -> tensor<16x16xf32>
      %less = arith.subf %scores, %wide : tensor<16x16xf32>
      %weights = math.exp %less : tensor<16x16xf32>
      %part = tt.dot %weights, %weights, %zero : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
      %term = arith.mulf %part, %by_t : tensor<16x16xf32>
      %next = arith.addf %acc, %term : tensor<16x16xf32>
      scf.yield %next, %peak : tensor<16x16xf32>, tensor<16xf32>
    }
    tt.store %out, %r#0 : tensor<16x16x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @no_maximum_is_subtracted
// CHECK: math.exp %
// CHECK-NOT: this softmax
module {
  tt.func @no_maximum_is_subtracted(%a: tensor<16x16xf16>, %other: tensor<16x16xf32>, %mask: tensor<16x16xi1>, %s: f32, %t: f32, %n: i32,
      %out: tensor<16x16x!tt.ptr<f32>>, %tops: tensor<16x!tt.ptr<f32>>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<16x16xf32>
    %hidden = arith.constant dense<0xFF800000> : tensor<16x16xf32>
    %least = arith.constant dense<-1.0e20> : tensor<16xf32>
    %by_s = tt.splat %s : f32 -> tensor<16x16xf32>
    %by_t = tt.splat %t : f32 -> tensor<16x16xf32>
    %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero, %top = %least) -> (tensor<16x16xf32>, tensor<16xf32>) : i32 {
      %raw = tt.dot %a, %a, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      %scaled = arith.mulf %raw, %by_s : tensor<16x16xf32>
      %scores = arith.select %mask, %scaled, %hidden : tensor<16x16xi1>, tensor<16x16xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %z = arith.maxnumf %x, %y : f32
        tt.reduce.return %z : f32
      }) : (tensor<16x16xf32>) -> tensor<16xf32>
      %peak = arith.maxnumf %top, %most : tensor<16xf32>
      %column = tt.expand_dims %least {axis = 1 : i32} : tensor<16xf32> -> tensor<16x1xf32>
      %wide = tt.broadcast %column : tensor<16x1xf32> -> tensor<16x16xf32>
      %less = arith.subf %scores, %wide : tensor<16x16xf32>
      %weights = math.exp %less : tensor<16x16xf32>
      %narrow = arith.truncf %weights : tensor<16x16xf32> to tensor<16x16xf16>
      %part = tt.dot %narrow, %a, %zero : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
      %term = arith.mulf %part, %by_t : tensor<16x16xf32>
      %next = arith.addf %acc, %term : tensor<16x16xf32>
      scf.yield %next, %peak : tensor<16x16xf32>, tensor<16xf32>
    }
    tt.store %out, %r#0 : tensor<16x16x!tt.ptr<f32>>
    tt.return
  }
}
