// RUN: %opt --amd-warp-pipeline=auto=true | FileCheck %s
// RUN: %opt --amd-warp-pipeline | FileCheck %s --check-prefix=OFF
// OFF-NOT: {{cond_barrier|warp-pipeline}}

// -----

// CHECK-LABEL: @one_buffer_takes_two_halves_of_the_dot
// CHECK: amdg.cond_barrier
// CHECK: tt.load
// CHECK-COUNT-4: ttg.local_load
// CHECK: rocdl.s.setprio 1
// CHECK-NEXT: {{ttg\.(local_)?barrier}}
// CHECK: %[[HALF:.*]] = tt.dot {{.*}}tensor<64x32xf16
// CHECK: rocdl.s.barrier
// CHECK-COUNT-2: ttg.local_store
// CHECK: {{ttg\.(local_)?barrier}}
// CHECK: tt.dot %{{.*}}, %{{.*}}, %[[HALF]]
// CHECK: rocdl.s.barrier
// CHECK: amdg.cond_barrier
// CHECK: applied{{.*}}4 stages (memory | dot | memory | dot), 2 with a wait
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @one_buffer_takes_two_halves_of_the_dot(%n: i32, %tile: !tile, %from: !pointers) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %zero = arith.constant dense<0.0> : !acc
    %a = ttg.local_alloc : () -> !buffer
    %b = ttg.local_alloc : () -> !buffer
    ttg.local_store %tile, %a : !tile -> !buffer
    ttg.local_store %tile, %b : !tile -> !buffer
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> !acc : i32 {
      %next = tt.load %from : !pointers
      %left = ttg.local_load %a : !buffer -> !left
      %right = ttg.local_load %b : !buffer -> !right
      %dot = tt.dot %left, %right, %acc : !left * !right -> !acc
      ttg.local_store %next, %a : !tile -> !buffer
      ttg.local_store %next, %b : !tile -> !buffer
      scf.yield %dot : !acc
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_buffer_that_the_second_dot_reads_is_refilled_a_turn_late
// CHECK: scf.for {{.*}}iter_args({{.*}}, %[[LOADED:[a-z0-9]*]] = %arg1, %[[SLOT:[a-z0-9]*]] =
// CHECK-NEXT: ttg.local_store %[[LOADED]], %[[SLOT]]
// CHECK: tt.dot
// CHECK: ttg.local_load
// CHECK: ttg.local_store
// CHECK: tt.dot
// CHECK: amdg.cond_barrier
// CHECK: ttg.local_store
// CHECK: applied{{.*}}4 stages
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @a_buffer_that_the_second_dot_reads_is_refilled_a_turn_late(%n: i32, %tile: !tile, %from: !pointers, %queries: !left) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %zero = arith.constant dense<0.0> : !acc
    %a = ttg.local_alloc : () -> !buffer
    %b = ttg.local_alloc : () -> !buffer
    ttg.local_store %tile, %a : !tile -> !buffer
    ttg.local_store %tile, %b : !tile -> !buffer
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> !acc : i32 {
      %next = tt.load %from : !pointers
      %keys = ttg.local_load %a : !buffer -> !right
      %scores = tt.dot %queries, %keys, %acc : !left * !right -> !acc
      %right = ttg.local_load %b : !buffer -> !right
      %dot = tt.dot %queries, %right, %scores : !left * !right -> !acc
      ttg.local_store %next, %a : !tile -> !buffer
      ttg.local_store %next, %b : !tile -> !buffer
      scf.yield %dot : !acc
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_store_keeps_the_loop_as_it_is
// CHECK-NOT: barrier
// CHECK: declined{{.*}}the loop has a store
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @a_store_keeps_the_loop_as_it_is(%n: i32, %tile: !tile, %from: !pointers) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %zero = arith.constant dense<0.0> : !acc
    %a = ttg.local_alloc : () -> !buffer
    %b = ttg.local_alloc : () -> !buffer
    ttg.local_store %tile, %a : !tile -> !buffer
    ttg.local_store %tile, %b : !tile -> !buffer
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> !acc : i32 {
      %next = tt.load %from : !pointers
      %left = ttg.local_load %a : !buffer -> !left
      %right = ttg.local_load %b : !buffer -> !right
      %dot = tt.dot %left, %right, %acc : !left * !right -> !acc
      ttg.local_store %next, %a : !tile -> !buffer
      ttg.local_store %next, %b : !tile -> !buffer
      tt.store %from, %tile : !pointers
      scf.yield %dot : !acc
    }
    tt.return
  }
}

// -----

// CHECK-LABEL: @so_does_a_conversion_through_lds
// CHECK-NOT: barrier
// CHECK: declined{{.*}}passes data between waves
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @so_does_a_conversion_through_lds(%n: i32, %tile: !tile, %from: !pointers) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %zero = arith.constant dense<0.0> : !acc
    %a = ttg.local_alloc : () -> !buffer
    %b = ttg.local_alloc : () -> !buffer
    ttg.local_store %tile, %a : !tile -> !buffer
    ttg.local_store %tile, %b : !tile -> !buffer
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> !acc : i32 {
      %next = tt.load %from : !pointers
      %left = ttg.local_load %a : !buffer -> !left
      %right = ttg.local_load %b : !buffer -> !right
      %dot = tt.dot %left, %right, %acc : !left * !right -> !acc
      ttg.local_store %next, %a : !tile -> !buffer
      ttg.local_store %next, %b : !tile -> !buffer
      %turned = ttg.convert_layout %next : !tile -> !turned
      scf.yield %dot : !acc
    }
    tt.return
  }
}
