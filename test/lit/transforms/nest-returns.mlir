// RUN: %opt --nest-returns | FileCheck %s

// -----

// CHECK-LABEL: @two_early_returns
// CHECK-NEXT: scf.if %arg2 {
// CHECK-NEXT: } else {
// CHECK-NEXT: tt.store %arg0
// CHECK-NEXT: scf.if %arg3 {
// CHECK-NEXT: tt.store %arg1
// CHECK-NOT: cf.cond_br
// CHECK: tt.return
// CHECK-NOT: tt.return
module {
  tt.func @two_early_returns(%x: !tt.ptr<i32>, %y: !tt.ptr<i32>, %idle: i1, %more: i1, %n: i32) {
    cf.cond_br %idle, ^end, ^first
  ^first:
    tt.store %x, %n : !tt.ptr<i32>
    cf.cond_br %more, ^second, ^end
  ^second:
    tt.store %y, %n : !tt.ptr<i32>
    tt.return
  ^end:
    tt.return
  }
}

// -----

// CHECK-LABEL: @branches_that_join
// CHECK: cf.cond_br
// CHECK: declined{{.*}}two branches join here
module {
  tt.func @branches_that_join(%x: !tt.ptr<i32>, %y: !tt.ptr<i32>, %idle: i1, %n: i32) {
    cf.cond_br %idle, ^both, ^first
  ^first:
    tt.store %x, %n : !tt.ptr<i32>
    cf.br ^both
  ^both:
    tt.store %y, %n : !tt.ptr<i32>
    tt.return
  }
}
