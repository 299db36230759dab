// RUN: %opt --widen-loops | FileCheck %s
// RUN: %opt --widen-loops=keys=32 | FileCheck %s --check-prefix=AS_MANY

// -----

// CHECK-LABEL: @an_online_softmax
// CHECK: %[[WIDE:.*]]:2 = scf.for %{{.*}} = %c0_i32 to %[[END:.*]] step %c128_i32
// CHECK: tt.load %{{.*}} : tensor<32x128x
// CHECK: tt.dot {{.*}} -> tensor<32x128xf32>
// CHECK: (tensor<32x128xf32>) -> tensor<32xf32>
// CHECK: tt.dot {{.*}} : tensor<32x128xf32> * tensor<128x32xf32>
// CHECK: scf.for %{{.*}} = %[[END]] to %arg3 step %c32_i32 iter_args(%{{.*}} = %[[WIDE]]#0, %{{.*}} = %[[WIDE]]#1)
// CHECK: } {ww.edge}
// CHECK: applied{{.*}}takes 128 keys, not 32
// AS_MANY: declined{{.*}}iterations of 32 keys do not add up to 32
module {
  tt.func @an_online_softmax(%k: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %q: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf32>
    %scale = arith.constant dense<0.5> : tensor<32x32xf32>
    %least = arith.constant dense<0xFF800000> : tensor<32xf32>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %all:2 = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero, %old = %least) -> (tensor<32x32xf32>, tensor<32xf32>) : i32 {
      %first = tt.splat %i : i32 -> tensor<32xi32>
      %keys = arith.addi %first, %range : tensor<32xi32>
      %row = tt.expand_dims %keys {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
      %offsets = tt.broadcast %row : tensor<1x32xi32> -> tensor<32x32xi32>
      %base = tt.splat %k : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %at = tt.addptr %base, %offsets : tensor<32x32x!tt.ptr<f32>>, tensor<32x32xi32>
      %right = tt.load %at : tensor<32x32x!tt.ptr<f32>>
      %products = tt.dot %q, %right, %zero : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      %scores = arith.mulf %products, %scale : tensor<32x32xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %larger = arith.maxnumf %x, %y : f32
        tt.reduce.return %larger : f32
      }) : (tensor<32x32xf32>) -> tensor<32xf32>
      %top = arith.maxnumf %old, %most : tensor<32xf32>
      %column = tt.expand_dims %top {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %tops = tt.broadcast %column : tensor<32x1xf32> -> tensor<32x32xf32>
      %below = arith.subf %scores, %tops : tensor<32x32xf32>
      %weights = math.exp2 %below : tensor<32x32xf32>
      %drop = arith.subf %old, %top : tensor<32xf32>
      %factor = math.exp2 %drop : tensor<32xf32>
      %beside = tt.expand_dims %factor {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %factors = tt.broadcast %beside : tensor<32x1xf32> -> tensor<32x32xf32>
      %shrunk = arith.mulf %acc, %factors : tensor<32x32xf32>
      %values = tt.trans %right {order = array<i32: 1, 0>} : tensor<32x32xf32> -> tensor<32x32xf32>
      %next = tt.dot %weights, %values, %shrunk : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next, %top : tensor<32x32xf32>, tensor<32xf32>
    }
    tt.store %out, %all#0 : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_mask
// CHECK-NOT: tensor<32x128x
// CHECK: declined{{.*}}the scores have a mask or a bias
module {
  tt.func @a_mask(%k: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %q: tensor<32x32xf32>, %n: i32, %seen: i1) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf32>
    %scale = arith.constant dense<0.5> : tensor<32x32xf32>
    %least = arith.constant dense<0xFF800000> : tensor<32xf32>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %all:2 = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero, %old = %least) -> (tensor<32x32xf32>, tensor<32xf32>) : i32 {
      %first = tt.splat %i : i32 -> tensor<32xi32>
      %keys = arith.addi %first, %range : tensor<32xi32>
      %row = tt.expand_dims %keys {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
      %offsets = tt.broadcast %row : tensor<1x32xi32> -> tensor<32x32xi32>
      %base = tt.splat %k : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %at = tt.addptr %base, %offsets : tensor<32x32x!tt.ptr<f32>>, tensor<32x32xi32>
      %right = tt.load %at : tensor<32x32x!tt.ptr<f32>>
      %products = tt.dot %q, %right, %zero : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      %scores = arith.select %seen, %products, %zero : tensor<32x32xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %larger = arith.maxnumf %x, %y : f32
        tt.reduce.return %larger : f32
      }) : (tensor<32x32xf32>) -> tensor<32xf32>
      %top = arith.maxnumf %old, %most : tensor<32xf32>
      %column = tt.expand_dims %top {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %tops = tt.broadcast %column : tensor<32x1xf32> -> tensor<32x32xf32>
      %below = arith.subf %scores, %tops : tensor<32x32xf32>
      %weights = math.exp2 %below : tensor<32x32xf32>
      %drop = arith.subf %old, %top : tensor<32xf32>
      %factor = math.exp2 %drop : tensor<32xf32>
      %beside = tt.expand_dims %factor {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %factors = tt.broadcast %beside : tensor<32x1xf32> -> tensor<32x32xf32>
      %shrunk = arith.mulf %acc, %factors : tensor<32x32xf32>
      %values = tt.trans %right {order = array<i32: 1, 0>} : tensor<32x32xf32> -> tensor<32x32xf32>
      %next = tt.dot %weights, %values, %shrunk : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next, %top : tensor<32x32xf32>, tensor<32xf32>
    }
    tt.store %out, %all#0 : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_sum_shrinks_in_another_base
// CHECK-NOT: tensor<32x128x
// CHECK: declined{{.*}}other things than a softmax's
module {
  tt.func @the_sum_shrinks_in_another_base(%k: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %q: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf32>
    %scale = arith.constant dense<0.5> : tensor<32x32xf32>
    %least = arith.constant dense<0xFF800000> : tensor<32xf32>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %all:2 = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero, %old = %least) -> (tensor<32x32xf32>, tensor<32xf32>) : i32 {
      %first = tt.splat %i : i32 -> tensor<32xi32>
      %keys = arith.addi %first, %range : tensor<32xi32>
      %row = tt.expand_dims %keys {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
      %offsets = tt.broadcast %row : tensor<1x32xi32> -> tensor<32x32xi32>
      %base = tt.splat %k : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %at = tt.addptr %base, %offsets : tensor<32x32x!tt.ptr<f32>>, tensor<32x32xi32>
      %right = tt.load %at : tensor<32x32x!tt.ptr<f32>>
      %products = tt.dot %q, %right, %zero : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      %scores = arith.mulf %products, %scale : tensor<32x32xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %larger = arith.maxnumf %x, %y : f32
        tt.reduce.return %larger : f32
      }) : (tensor<32x32xf32>) -> tensor<32xf32>
      %top = arith.maxnumf %old, %most : tensor<32xf32>
      %column = tt.expand_dims %top {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %tops = tt.broadcast %column : tensor<32x1xf32> -> tensor<32x32xf32>
      %below = arith.subf %scores, %tops : tensor<32x32xf32>
      %weights = math.exp2 %below : tensor<32x32xf32>
      %drop = arith.subf %old, %top : tensor<32xf32>
      %factor = math.exp %drop : tensor<32xf32>
      %beside = tt.expand_dims %factor {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %factors = tt.broadcast %beside : tensor<32x1xf32> -> tensor<32x32xf32>
      %shrunk = arith.mulf %acc, %factors : tensor<32x32xf32>
      %values = tt.trans %right {order = array<i32: 1, 0>} : tensor<32x32xf32> -> tensor<32x32xf32>
      %next = tt.dot %weights, %values, %shrunk : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next, %top : tensor<32x32xf32>, tensor<32xf32>
    }
    tt.store %out, %all#0 : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @the_scores_depend_on_the_sum
// CHECK-NOT: tensor<32x128x
// CHECK: declined{{.*}}other things than a softmax's
module {
  tt.func @the_scores_depend_on_the_sum(%k: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %q: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf32>
    %scale = arith.constant dense<0.5> : tensor<32x32xf32>
    %least = arith.constant dense<0xFF800000> : tensor<32xf32>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %all:2 = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero, %old = %least) -> (tensor<32x32xf32>, tensor<32xf32>) : i32 {
      %first = tt.splat %i : i32 -> tensor<32xi32>
      %keys = arith.addi %first, %range : tensor<32xi32>
      %row = tt.expand_dims %keys {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
      %offsets = tt.broadcast %row : tensor<1x32xi32> -> tensor<32x32xi32>
      %base = tt.splat %k : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %at = tt.addptr %base, %offsets : tensor<32x32x!tt.ptr<f32>>, tensor<32x32xi32>
      %right = tt.load %at : tensor<32x32x!tt.ptr<f32>>
      %products = tt.dot %acc, %right, %zero : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      %scores = arith.mulf %products, %scale : tensor<32x32xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %larger = arith.maxnumf %x, %y : f32
        tt.reduce.return %larger : f32
      }) : (tensor<32x32xf32>) -> tensor<32xf32>
      %top = arith.maxnumf %old, %most : tensor<32xf32>
      %column = tt.expand_dims %top {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %tops = tt.broadcast %column : tensor<32x1xf32> -> tensor<32x32xf32>
      %below = arith.subf %scores, %tops : tensor<32x32xf32>
      %weights = math.exp2 %below : tensor<32x32xf32>
      %drop = arith.subf %old, %top : tensor<32xf32>
      %factor = math.exp2 %drop : tensor<32xf32>
      %beside = tt.expand_dims %factor {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %factors = tt.broadcast %beside : tensor<32x1xf32> -> tensor<32x32xf32>
      %shrunk = arith.mulf %acc, %factors : tensor<32x32xf32>
      %values = tt.trans %right {order = array<i32: 1, 0>} : tensor<32x32xf32> -> tensor<32x32xf32>
      %next = tt.dot %weights, %values, %shrunk : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next, %top : tensor<32x32xf32>, tensor<32xf32>
    }
    tt.store %out, %all#0 : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_store_in_the_loop
// CHECK-NOT: tensor<32x128x
// CHECK: declined{{.*}}the loop stores
module {
  tt.func @a_store_in_the_loop(%k: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %q: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf32>
    %scale = arith.constant dense<0.5> : tensor<32x32xf32>
    %least = arith.constant dense<0xFF800000> : tensor<32xf32>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %all:2 = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero, %old = %least) -> (tensor<32x32xf32>, tensor<32xf32>) : i32 {
      %first = tt.splat %i : i32 -> tensor<32xi32>
      %keys = arith.addi %first, %range : tensor<32xi32>
      %row = tt.expand_dims %keys {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
      %offsets = tt.broadcast %row : tensor<1x32xi32> -> tensor<32x32xi32>
      %base = tt.splat %k : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %at = tt.addptr %base, %offsets : tensor<32x32x!tt.ptr<f32>>, tensor<32x32xi32>
      %right = tt.load %at : tensor<32x32x!tt.ptr<f32>>
      %products = tt.dot %q, %right, %zero : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      %scores = arith.mulf %products, %scale : tensor<32x32xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %larger = arith.maxnumf %x, %y : f32
        tt.reduce.return %larger : f32
      }) : (tensor<32x32xf32>) -> tensor<32xf32>
      %top = arith.maxnumf %old, %most : tensor<32xf32>
      %column = tt.expand_dims %top {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %tops = tt.broadcast %column : tensor<32x1xf32> -> tensor<32x32xf32>
      %below = arith.subf %scores, %tops : tensor<32x32xf32>
      %weights = math.exp2 %below : tensor<32x32xf32>
      %drop = arith.subf %old, %top : tensor<32xf32>
      %factor = math.exp2 %drop : tensor<32xf32>
      %beside = tt.expand_dims %factor {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %factors = tt.broadcast %beside : tensor<32x1xf32> -> tensor<32x32xf32>
      %shrunk = arith.mulf %acc, %factors : tensor<32x32xf32>
      %values = tt.trans %right {order = array<i32: 1, 0>} : tensor<32x32xf32> -> tensor<32x32xf32>
      %next = tt.dot %weights, %values, %shrunk : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      tt.store %out, %weights : tensor<32x32x!tt.ptr<f32>>
      scf.yield %next, %top : tensor<32x32xf32>, tensor<32xf32>
    }
    tt.store %out, %all#0 : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @keys_that_meet_each_other
// CHECK-NOT: tensor<32x128x
// CHECK: declined{{.*}}does not work key by key
module {
  tt.func @keys_that_meet_each_other(%k: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %q: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf32>
    %scale = arith.constant dense<0.5> : tensor<32x32xf32>
    %least = arith.constant dense<0xFF800000> : tensor<32xf32>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %all:2 = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero, %old = %least) -> (tensor<32x32xf32>, tensor<32xf32>) : i32 {
      %first = tt.splat %i : i32 -> tensor<32xi32>
      %keys = arith.addi %first, %range : tensor<32xi32>
      %row = tt.expand_dims %keys {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
      %offsets = tt.broadcast %row : tensor<1x32xi32> -> tensor<32x32xi32>
      %base = tt.splat %k : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %at = tt.addptr %base, %offsets : tensor<32x32x!tt.ptr<f32>>, tensor<32x32xi32>
      %right = tt.load %at : tensor<32x32x!tt.ptr<f32>>
      %products = tt.dot %q, %right, %zero : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      %scores = tt.dot %products, %right, %zero : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %larger = arith.maxnumf %x, %y : f32
        tt.reduce.return %larger : f32
      }) : (tensor<32x32xf32>) -> tensor<32xf32>
      %top = arith.maxnumf %old, %most : tensor<32xf32>
      %column = tt.expand_dims %top {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %tops = tt.broadcast %column : tensor<32x1xf32> -> tensor<32x32xf32>
      %below = arith.subf %scores, %tops : tensor<32x32xf32>
      %weights = math.exp2 %below : tensor<32x32xf32>
      %drop = arith.subf %old, %top : tensor<32xf32>
      %factor = math.exp2 %drop : tensor<32xf32>
      %beside = tt.expand_dims %factor {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %factors = tt.broadcast %beside : tensor<32x1xf32> -> tensor<32x32xf32>
      %shrunk = arith.mulf %acc, %factors : tensor<32x32xf32>
      %values = tt.trans %right {order = array<i32: 1, 0>} : tensor<32x32xf32> -> tensor<32x32xf32>
      %next = tt.dot %weights, %values, %shrunk : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      scf.yield %next, %top : tensor<32x32xf32>, tensor<32xf32>
    }
    tt.store %out, %all#0 : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_result_that_is_wider_than_the_weights
// CHECK-NOT: tensor<32x128x
// CHECK: declined{{.*}}its error would grow
module {
  tt.func @a_result_that_is_wider_than_the_weights(%k: !tt.ptr<f32>, %out: tensor<32x32x!tt.ptr<f32>>, %q: tensor<32x32xf32>, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c32 = arith.constant 32 : i32
    %zero = arith.constant dense<0.0> : tensor<32x32xf32>
    %scale = arith.constant dense<0.5> : tensor<32x32xf32>
    %least = arith.constant dense<0xFF800000> : tensor<32xf32>
    %range = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
    %all:2 = scf.for %i = %c0 to %n step %c32 iter_args(%acc = %zero, %old = %least) -> (tensor<32x32xf32>, tensor<32xf32>) : i32 {
      %first = tt.splat %i : i32 -> tensor<32xi32>
      %keys = arith.addi %first, %range : tensor<32xi32>
      %row = tt.expand_dims %keys {axis = 0 : i32} : tensor<32xi32> -> tensor<1x32xi32>
      %offsets = tt.broadcast %row : tensor<1x32xi32> -> tensor<32x32xi32>
      %base = tt.splat %k : !tt.ptr<f32> -> tensor<32x32x!tt.ptr<f32>>
      %at = tt.addptr %base, %offsets : tensor<32x32x!tt.ptr<f32>>, tensor<32x32xi32>
      %right = tt.load %at : tensor<32x32x!tt.ptr<f32>>
      %products = tt.dot %q, %right, %zero : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
      %scores = arith.mulf %products, %scale : tensor<32x32xf32>
      %most = "tt.reduce"(%scores) <{axis = 1 : i32}> ({
      ^bb0(%x: f32, %y: f32):
        %larger = arith.maxnumf %x, %y : f32
        tt.reduce.return %larger : f32
      }) : (tensor<32x32xf32>) -> tensor<32xf32>
      %top = arith.maxnumf %old, %most : tensor<32xf32>
      %column = tt.expand_dims %top {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %tops = tt.broadcast %column : tensor<32x1xf32> -> tensor<32x32xf32>
      %below = arith.subf %scores, %tops : tensor<32x32xf32>
      %weights = math.exp2 %below : tensor<32x32xf32>
      %drop = arith.subf %old, %top : tensor<32xf32>
      %factor = math.exp2 %drop : tensor<32xf32>
      %beside = tt.expand_dims %factor {axis = 1 : i32} : tensor<32xf32> -> tensor<32x1xf32>
      %factors = tt.broadcast %beside : tensor<32x1xf32> -> tensor<32x32xf32>
      %shrunk = arith.mulf %acc, %factors : tensor<32x32xf32>
      %values = tt.trans %right {order = array<i32: 1, 0>} : tensor<32x32xf32> -> tensor<32x32xf32>
      %few = arith.truncf %weights : tensor<32x32xf32> to tensor<32x32xf16>
      %half = arith.truncf %values : tensor<32x32xf32> to tensor<32x32xf16>
      %next = tt.dot %few, %half, %shrunk : tensor<32x32xf16> * tensor<32x32xf16> -> tensor<32x32xf32>
      scf.yield %next, %top : tensor<32x32xf32>, tensor<32xf32>
    }
    tt.store %out, %all#0 : tensor<32x32x!tt.ptr<f32>>
    tt.return
  }
}
