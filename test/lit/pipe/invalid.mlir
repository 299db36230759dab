// RUN: not sh -c "%opt --generic" 2>&1 | FileCheck %s

// -----

// Only a producer fills.
// CHECK: 'pipe.commit' op belongs in the producer
"tt.func"() <{function_type = (i1) -> (), sym_name = "kernel"}> ({
^bb0(%flag: i1):
  %ring = pipe.ring 2 x [!buffer]
  pipe.partition warps(4) registers(24) producer {
    pipe.yield
  } consumer {
    %state = pipe.acquire %ring
    pipe.commit %ring[%state]
    pipe.yield
  }
  "tt.return"() : () -> ()
}) : () -> ()

// -----

// Only a consumer releases.
// CHECK: 'pipe.release' op belongs in the consumer
"tt.func"() <{function_type = (i1) -> (), sym_name = "kernel"}> ({
^bb0(%flag: i1):
  %ring = pipe.ring 2 x [!buffer]
  pipe.partition warps(4) registers(24) producer {
    %state = pipe.acquire %ring
    pipe.release %ring[%state]
    pipe.yield
  } consumer {
    pipe.yield
  }
  "tt.return"() : () -> ()
}) : () -> ()

// -----

// A buffer is one of the ring's.
// CHECK: names buffer 1 of a slot with 1
"tt.func"() <{function_type = (i1) -> (), sym_name = "kernel"}> ({
^bb0(%flag: i1):
  %ring = pipe.ring 2 x [!buffer]
  pipe.partition warps(4) registers(24) producer {
    %state = pipe.acquire %ring
    %b = pipe.buffer %ring[%state] 1 : !buffer
    pipe.yield
  } consumer {
    pipe.yield
  }
  "tt.return"() : () -> ()
}) : () -> ()

// -----

// It has the ring's type.
// CHECK: must have the type that its ring gives
"tt.func"() <{function_type = (i1) -> (), sym_name = "kernel"}> ({
^bb0(%flag: i1):
  %ring = pipe.ring 2 x [!buffer]
  pipe.partition warps(4) registers(24) producer {
    %state = pipe.acquire %ring
    %b = pipe.buffer %ring[%state] 0 : !mbarrier
    pipe.yield
  } consumer {
    pipe.yield
  }
  "tt.return"() : () -> ()
}) : () -> ()

// -----

// Only a ring that hands over is drained.
// CHECK: needs a ring that hands over
"tt.func"() <{function_type = (i1) -> (), sym_name = "kernel"}> ({
^bb0(%flag: i1):
  %ring = pipe.ring 2 x [!buffer]
  pipe.partition warps(4) registers(24) producer {
    %state = pipe.acquire %ring
    pipe.drain %ring[%state]
    pipe.yield
  } consumer {
    pipe.yield
  }
  "tt.return"() : () -> ()
}) : () -> ()

// -----

// A ring with data cannot be skipped.
// CHECK: can be skipped only if it hands over
"tt.func"() <{function_type = (i1) -> (), sym_name = "kernel"}> ({
^bb0(%flag: i1):
  %ring = pipe.ring 2 x [!buffer] if %flag
  pipe.partition warps(4) registers(24) producer {
    pipe.yield
  } consumer {
    pipe.yield
  }
  "tt.return"() : () -> ()
}) : () -> ()

// -----

// Nor does it hand over.
// CHECK: hands over only with one slot and no buffers
"tt.func"() <{function_type = (i1) -> (), sym_name = "kernel"}> ({
^bb0(%flag: i1):
  %ring = pipe.ring 2 x [!buffer] hands_over
  pipe.partition warps(4) registers(24) producer {
    pipe.yield
  } consumer {
    pipe.yield
  }
  "tt.return"() : () -> ()
}) : () -> ()

// -----

// The producer has other warps.
// CHECK: takes a tensor from other warps
"tt.func"() <{function_type = (i1) -> (), sym_name = "kernel"}> ({
^bb0(%flag: i1):
  %t = "ub.poison"() : () -> tensor<8xi32>
  pipe.partition warps(4) registers(24) producer {
    %u = "arith.addi"(%t, %t) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    pipe.yield
  } consumer {
    pipe.yield
  }
  "tt.return"() : () -> ()
}) : () -> ()
