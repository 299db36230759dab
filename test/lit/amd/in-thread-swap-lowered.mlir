// RUN: warpweave opt %s --split-input-file --report --in-thread-swap | FileCheck %s

// -----

// CHECK-LABEL: @three_sources_take_three_permutes_for_two_words
// CHECK-COUNT-3: llvm.amdgcn.perm
// CHECK-NOT: {{amdgcn.perm|shufflevector}}
// CHECK: applied{{.*}}2 registers from 3 permutes
module attributes {ttg.target = "hip:gfx942"} {
  llvm.func @three_sources_take_three_permutes_for_two_words(%y: vector<4xi8>, %uv: vector<8xi8>, %to: !llvm.ptr<1>) {
    %wide = llvm.shufflevector %y, %y [0, 1, 2, 3, -1, -1, -1, -1] : vector<4xi8>
    %mixed = llvm.shufflevector %wide, %uv [0, 8, 1, 12, 2, 9, 3, 13] : vector<8xi8>
    llvm.store %mixed, %to : vector<8xi8>, !llvm.ptr<1>
    llvm.return
  }
}

// -----

// The new selector is 0x0c040603.
// CHECK-LABEL: @an_earlier_permute_is_folded_in
// CHECK: llvm.mlir.constant(201590275 : i32)
// CHECK-NEXT: llvm.amdgcn.perm"(%arg0, %arg1,
// CHECK-NOT: llvm.amdgcn.perm
module attributes {ttg.target = "hip:gfx942"} {
  llvm.func @an_earlier_permute_is_folded_in(%high: i32, %low: i32, %to: !llvm.ptr<1>) {
    %selector = llvm.mlir.constant(0x0c040306 : i32) : i32
    %word = llvm.call_intrinsic "llvm.amdgcn.perm"(%high, %low, %selector) : (i32, i32, i32) -> i32
    %bytes = llvm.bitcast %word : i32 to vector<4xi8>
    %reversed = llvm.shufflevector %bytes, %bytes [1, 0, 2, 3] : vector<4xi8>
    llvm.store %reversed, %to : vector<4xi8>, !llvm.ptr<1>
    llvm.return
  }
}

// -----

// CHECK-LABEL: @branches_share_nothing
// CHECK-COUNT-2: llvm.amdgcn.perm
// CHECK: 2 registers from 2 permutes
module attributes {ttg.target = "hip:gfx942"} {
  llvm.func @branches_share_nothing(%x: vector<4xi8>, %taken: i1, %to: !llvm.ptr<1>) {
    llvm.cond_br %taken, ^then, ^else
  ^then:
    %first = llvm.shufflevector %x, %x [3, 2, 1, 0] : vector<4xi8>
    llvm.store %first, %to : vector<4xi8>, !llvm.ptr<1>
    llvm.return
  ^else:
    %second = llvm.shufflevector %x, %x [3, 2, 1, 0] : vector<4xi8>
    llvm.store %second, %to : vector<4xi8>, !llvm.ptr<1>
    llvm.return
  }
}

// -----

// CHECK-LABEL: @sums_are_packed_by_llvm
// CHECK-NOT: {{amdgcn.perm|in-thread-swap}}
module attributes {ttg.target = "hip:gfx942"} {
  llvm.func @sums_are_packed_by_llvm(%x: vector<2xf16>, %to: !llvm.ptr<1>) {
    %sum = llvm.fadd %x, %x : vector<2xf16>
    %swapped = llvm.shufflevector %sum, %x [1, 2] : vector<2xf16>
    llvm.store %swapped, %to : vector<2xf16>, !llvm.ptr<1>
    llvm.return
  }
}
