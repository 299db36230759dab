// RUN: %cases | %opt --tlx-branch-on-buffers | FileCheck %s

// -----

// CHECK-LABEL: @only_buffers_are_chosen_by_a_branch
// CHECK: cf.cond_br
// CHECK-COUNT-2: cf.br ^bb3(%{{.*}} : !ttg.memdesc
// CHECK: ^bb3(%[[B:.*]]: !ttg.memdesc
// CHECK-NEXT: ttg.local_load %[[B]]
// CHECK-NEXT: arith.select {{.*}} : i32
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func @only_buffers_are_chosen_by_a_branch(%which: i1, %a: !tile, %b: !tile) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %either = arith.select %which, %a, %b : !tile
    %values = ttg.local_load %either : !tile -> !half
    %number = arith.select %which, %c0, %c1 : i32
    tt.return
  }
}
