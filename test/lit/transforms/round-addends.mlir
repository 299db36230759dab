// RUN: %opt --round-addends | FileCheck %s

// -----

// CHECK-LABEL: @a_mean
// CHECK: %[[MEAN:.*]] = arith.divf
// CHECK: %[[ROUNDED:.*]] = arith.select %{{.*}}, %[[MEAN]],
// CHECK: arith.addf %[[MEAN]],
// CHECK: arith.subf %{{.*}}, %[[ROUNDED]]
// CHECK: rounded ahead of the loop
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_mean(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %mean = arith.divf %s, %s : f32
    %near = arith.addf %mean, %s : f32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %centred = arith.subf %block, %mean : f32
      tt.store %x, %centred : !tt.ptr<f32>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_product_in_the_loop
// CHECK-NOT: arith.select
// CHECK-NOT: applied
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @a_product_in_the_loop(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %mean = arith.divf %s, %s : f32
      %block = tt.load %x : !tt.ptr<f32>
      %centred = arith.subf %block, %mean : f32
      tt.store %x, %centred : !tt.ptr<f32>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @no_product
// CHECK-NOT: arith.select
// CHECK-NOT: applied
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @no_product(%x: !tt.ptr<f32>, %n: i32, %s: f32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %mean = arith.addf %s, %s : f32
    %near = arith.addf %mean, %s : f32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %block = tt.load %x : !tt.ptr<f32>
      %centred = arith.subf %block, %mean : f32
      tt.store %x, %centred : !tt.ptr<f32>
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @another_type
// CHECK-NOT: arith.select
// CHECK-NOT: applied
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @another_type(%x: !tt.ptr<f64>, %n: i32, %s: f64) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %mean = arith.divf %s, %s : f64
    %near = arith.addf %mean, %s : f64
    scf.for %i = %c0 to %n step %c1 : i32 {
      %block = tt.load %x : !tt.ptr<f64>
      %centred = arith.subf %block, %mean : f64
      tt.store %x, %centred : !tt.ptr<f64>
    }
    tt.return
  }
}
