// Each pass of `warp-pipeline` runs alone, on what the one before it has printed.
// RUN: %opt --plan-producer='persistent=false' > %t.0
// RUN: warpweave opt - --generic --split-input-file --partition-loops < %t.0 > %t.1
// RUN: warpweave opt - --generic --split-input-file --simplify-addresses < %t.1 > %t.2
// RUN: warpweave opt - --generic --split-input-file --defer-dots < %t.2 > %t.3
// RUN: warpweave opt - --generic --split-input-file --overlap-dots < %t.3 > %t.4
// RUN: warpweave opt - --generic --split-input-file --lower-pipe < %t.4 > %t.5
// RUN: FileCheck %s --check-prefix=PLAN < %t.0
// RUN: FileCheck %s --check-prefix=SPLIT < %t.1
// RUN: FileCheck %s --check-prefix=ADDRESS < %t.2
// RUN: FileCheck %s --check-prefix=DEFER < %t.3
// RUN: FileCheck %s --check-prefix=OVERLAP < %t.4
// RUN: FileCheck %s --check-prefix=LOWER < %t.5
// RUN: warpweave opt - --generic --split-input-file --overlap-dots=pin-waits=true < %t.3 | FileCheck %s --check-prefix=PIN

// -----

// PLAN: sym_name = "a_chain"
// PLAN: "tt.descriptor_load"{{.*}}#pipe.copy<channel = 0, ring = 0, depth = 3, buffer = !ttg.memdesc<128x128xf16
// PLAN: "tt.descriptor_load"{{.*}}#pipe.copy<channel = 1, ring = 1, {{.*}}deferred = true
// PLAN: "ttng.warp_group_dot"{{.*}}pipe.deferred
// PLAN: pipe.first, pipe.last
// PLAN: #pipe.schedule<producer_warps = 1,
// PLAN: found: ring_bytes 196608
// SPLIT: %[[K:.*]] = pipe.ring 3 x [!ttg.memdesc<128x128xf16
// SPLIT: %[[V:.*]] = pipe.ring 3 x
// SPLIT: pipe.partition warps(1)
// SPLIT: %[[STATE:.*]] = pipe.acquire %[[K]]{{$}}
// SPLIT-NEXT: pipe.bulk_copy %[[K]][%[[STATE]]] 0 from
// SPLIT-NEXT: pipe.commit %[[K]][%[[STATE]]]
// SPLIT-NEXT: pipe.acquire %[[V]] deferred
// SPLIT: consumer
// SPLIT-NOT: tt.descriptor_load
// SPLIT: %[[STATE:.*]] = pipe.acquire %[[K]]
// SPLIT: "ttng.warp_group_dot"
// SPLIT-NEXT: pipe.release %[[K]][%[[STATE]]]
// DEFER: %[[K:.*]] = pipe.ring
// DEFER: %[[V:.*]] = pipe.ring
// DEFER-NOT: deferred
// DEFER: pipe.commit %[[K]]
// DEFER: "scf.for"
// DEFER: pipe.commit %[[K]]
// DEFER: pipe.commit %[[V]]
// DEFER: "scf.yield"
// DEFER: pipe.commit %[[V]]
// DEFER: consumer
// DEFER-NOT: deferred
// DEFER: "ttng.warp_group_dot"
// DEFER: "scf.for"
// DEFER-COUNT-2: "ttng.warp_group_dot"
// DEFER: "scf.yield"
// DEFER: "ttng.warp_group_dot"
// PIN: pipe.recheck %[[RING:.*]][%[[STATE:.*]]]
// PIN-NEXT: "ttng.warp_group_dot_wait"{{.*}}pendings = 0
// PIN: pipe.release %[[RING]][%[[STATE]]]
// PIN-NOT: pipe.recheck
// LOWER-LABEL: @a_chain
// LOWER-NOT: pipe.
// LOWER: partition0
// LOWER: ttng.barrier_expect %{{.*}}, 32768
// LOWER: ttng.async_tma_copy_global_to_local
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_chain(%desc: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (!acc) : i32 {
      %tile = tt.descriptor_load %desc[%i, %c0] : !desc -> !tile
      %k = ttg.local_alloc %tile : (!tile) -> !operand
      %scores = ttng.warp_group_dot %k, %k, %zero : !operand * !operand -> !acc
      %narrow = arith.truncf %scores : !acc to !half
      %p = ttg.convert_layout %narrow : !half -> !left
      %v = tt.descriptor_load %desc[%c0, %i] : !desc -> !tile
      %b = ttg.local_alloc %v : (!tile) -> !operand
      %next = ttng.warp_group_dot %p, %b, %acc : !left * !operand -> !acc
      scf.yield %next : !acc
    }
    %half = arith.truncf %sum : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.descriptor_store %desc[%c0, %c0], %out : !desc, !tile
    tt.return
  }
}

// -----

// PLAN: sym_name = "a_gemm_by_pointers"
// PLAN: "tt.load"{{.*}}#pipe.copy<{{.*}}dim = 1, width = 8>
// PLAN: #pipe.schedule<producer_warps = 4,
// ADDRESS: sym_name = "a_gemm_by_pointers"
// ADDRESS: ^bb0(%{{.*}}: i32, %{{.*}}: i64):
// ADDRESS: "tt.addptr"{{.*}} : (!tt.ptr<f16>, i64)
// ADDRESS: "ttg.async_copy_global_to_local"
// OVERLAP: sym_name = "a_gemm_by_pointers"
// OVERLAP: consumer
// OVERLAP: "ttng.warp_group_dot"{{.*}}isAsync = true
// OVERLAP-NEXT: "ttng.warp_group_dot_wait"{{.*}}pendings = 1
// OVERLAP: pipe.release %{{.*}} if
// OVERLAP: "scf.yield"
// OVERLAP: "ttng.warp_group_dot_wait"{{.*}}pendings = 0
// OVERLAP-NEXT: pipe.release
// LOWER-LABEL: @a_gemm_by_pointers
// LOWER: ttng.wait_barrier
// LOWER-NEXT: ttng.fence_async_shared
// LOWER: ttng.async_copy_mbarrier_arrive
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_gemm_by_pointers(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !acc
    %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32, #columns>
    %row = tt.expand_dims %range {axis = 0 : i32} : tensor<128xi32, #columns> -> tensor<1x128xi32, #blocked>
    %offsets = tt.broadcast %row : tensor<1x128xi32, #blocked> -> !offsets
    %bases = tt.splat %base : !tt.ptr<f16> -> !pointers
    %pointers = tt.addptr %bases, %offsets : !pointers, !offsets
    %stride = arith.constant dense<128> : !offsets
    %end:2 = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero, %at = %pointers) -> (!acc, !pointers) : i32 {
      %tile = tt.load %at : !pointers
      %b = ttg.local_alloc %tile : (!tile) -> !operand
      %next = ttng.warp_group_dot %b, %b, %acc : !operand * !operand -> !acc
      %later = tt.addptr %at, %stride : !pointers, !offsets
      scf.yield %next, %later : !acc, !pointers
    }
    %half = arith.truncf %end#0 : !acc to !half
    %out = ttg.convert_layout %half : !half -> !tile
    tt.store %pointers, %out : !pointers
    tt.return
  }
}
