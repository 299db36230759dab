// RUN: %opt --make-persistent=ctas-per-sm=2 | FileCheck %s
// RUN: %opt --make-persistent=uneven=true | FileCheck %s --check-prefix=UNEVEN

// -----

// CHECK-LABEL: @the_body_runs_for_each_program
// CHECK: %[[SMS:.*]] = tt.elementwise_inline_asm {{.*}}nsmid
// CHECK: %[[STEP:.*]] = arith.muli %[[SMS]], %c2_i32
// CHECK: scf.for {{.*}} step %[[STEP]]
// CHECK-NOT: tt.get_program_id
// CHECK: tt.store
// CHECK: } {ww.persistent}
// CHECK: make-persistent: applied
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @the_body_runs_for_each_program(%p: !tt.ptr<i32>) {
    %id = tt.get_program_id x : i32
    %at = tt.addptr %p, %id : !tt.ptr<i32>, i32
    tt.store %at, %id : !tt.ptr<i32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @an_atomic
// CHECK-NOT: nsmid
// CHECK: make-persistent: declined{{.*}}may signal or wait
// UNEVEN: declined{{.*}}may signal or wait
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @an_atomic(%p: !tt.ptr<i32>, %one: i32) {
    %old = tt.atomic_rmw add, acq_rel, gpu, %p, %one : (!tt.ptr<i32>, i32) -> i32
    tt.return
  }
}

// -----

// CHECK-LABEL: @work_that_grows_with_the_program
// CHECK-NOT: nsmid
// CHECK: make-persistent: declined{{.*}}may differ in work
// UNEVEN-LABEL: @work_that_grows_with_the_program
// UNEVEN: scf.for %[[NUMBER:[^ ]*]] =
// UNEVEN: arith.select %{{.*}}, %{{.*}}, %[[NUMBER]]
// UNEVEN: } {ww.persistent}
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @work_that_grows_with_the_program(%desc: !desc) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %id = tt.get_program_id x : i32
    %sum = scf.for %i = %c0 to %id step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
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

// CHECK-LABEL: @another_vendor
// CHECK-NOT: nsmid
// CHECK: make-persistent: declined{{.*}}NVIDIA
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx942"} {
  tt.func @another_vendor(%p: !tt.ptr<i32>) {
    %id = tt.get_program_id x : i32
    %at = tt.addptr %p, %id : !tt.ptr<i32>, i32
    tt.store %at, %id : !tt.ptr<i32>
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_dependent_launch
// CHECK: declined{{.*}}may signal or wait
// UNEVEN-LABEL: @a_dependent_launch
// UNEVEN-NEXT: griddepcontrol.wait
// UNEVEN: } {ww.persistent}
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_dependent_launch(%p: !tt.ptr<i32>) {
    %waited = tt.elementwise_inline_asm "griddepcontrol.wait; // dummy $0" {constraints = "=r", packed_element = 1 : i32, pure = false} -> i32
    %id = tt.get_program_id x : i32
    tt.store %p, %id : !tt.ptr<i32>
    tt.return
  }
}
