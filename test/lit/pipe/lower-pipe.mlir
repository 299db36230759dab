// RUN: %opt --generic --lower-pipe | FileCheck %s

// -----

// With a flag that is false, neither side waits or arrives.
// CHECK: ttng.init_barrier %{{.*}}, 4
// CHECK: ttng.init_barrier %{{.*}}, 8
// CHECK: default {
// CHECK: ttng.wait_barrier %{{.*}}, %arg0
// CHECK: ttng.arrive_barrier %{{.*}}, 8, %arg0
// CHECK: partition0({{.*}}%[[FLAG:arg[0-9]+]]: i1
// CHECK: ttng.arrive_barrier %{{.*}}, 4, %[[FLAG]]
// CHECK: ttng.wait_barrier %{{.*}}, %[[FLAG]]
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  "tt.func"() <{function_type = (i1) -> (), sym_name = "kernel"}> ({
  ^bb0(%flag: i1):
    %ring = pipe.ring 1 x [] hands_over if %flag
    pipe.partition warps(4) registers(24) producer {
      %state = pipe.acquire %ring
      pipe.commit %ring[%state]
      pipe.drain %ring[%state]
      pipe.yield
    } consumer {
      %state = pipe.acquire %ring
      pipe.release %ring[%state]
      pipe.yield
    }
    "tt.return"() : () -> ()
  }) : () -> ()
}
