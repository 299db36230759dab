// RUN: %opt --narrow-indices | FileCheck %s

// -----

// CHECK-LABEL: @offsets_below_the_starts_alignment
// CHECK-NOT: arith.addi {{.*}}tensor<128xi64>
// CHECK: arith.minui {{.*}} : i64
// CHECK: arith.cmpi slt, {{.*}} : tensor<128xi32>
module {
  tt.func @offsets_below_the_starts_alignment(%p: tensor<128x!tt.ptr<i1>>, %at: i64 {tt.divisibility = 128 : i32}, %n: i64) {
    %r = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
    %rows = arith.extsi %r : tensor<128xi32> to tensor<128xi64>
    %start = tt.splat %at : i64 -> tensor<128xi64>
    %index = arith.addi %start, %rows : tensor<128xi64>
    %end = tt.splat %n : i64 -> tensor<128xi64>
    %inside = arith.cmpi slt, %index, %end : tensor<128xi64>
    tt.store %p, %inside : tensor<128x!tt.ptr<i1>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_sum_that_may_wrap
// CHECK-NOT: arith.minui
// CHECK: arith.cmpi slt, {{.*}} : tensor<128xi64>
module {
  tt.func @a_sum_that_may_wrap(%p: tensor<128x!tt.ptr<i1>>, %at: i64 {tt.divisibility = 64 : i32}, %n: i64) {
    %r = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
    %rows = arith.extsi %r : tensor<128xi32> to tensor<128xi64>
    %start = tt.splat %at : i64 -> tensor<128xi64>
    %index = arith.addi %start, %rows : tensor<128xi64>
    %end = tt.splat %n : i64 -> tensor<128xi64>
    %inside = arith.cmpi slt, %index, %end : tensor<128xi64>
    tt.store %p, %inside : tensor<128x!tt.ptr<i1>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_mask_that_always_holds
// CHECK-NOT: arith.cmpi
// CHECK: tt.store
module {
  tt.func @a_mask_that_always_holds(%p: tensor<128x!tt.ptr<i1>>) {
    %r = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
    %end = arith.constant dense<128> : tensor<128xi32>
    %inside = arith.cmpi slt, %r, %end : tensor<128xi32>
    tt.store %p, %inside : tensor<128x!tt.ptr<i1>>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_mask_that_fails_once
// CHECK: arith.cmpi
module {
  tt.func @a_mask_that_fails_once(%p: tensor<128x!tt.ptr<i1>>) {
    %r = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
    %end = arith.constant dense<127> : tensor<128xi32>
    %inside = arith.cmpi slt, %r, %end : tensor<128xi32>
    tt.store %p, %inside : tensor<128x!tt.ptr<i1>>
    tt.return
  }
}
