// RUN: %opt --survey='rounding=true' | FileCheck %s

// -----

// CHECK-LABEL: @nothing_rounds
// CHECK: found: rounding [[NOTHING:-?[0-9]+]]
module {
  tt.func @nothing_rounds() {
    tt.return
  }
}

// -----

// CHECK-LABEL: @a_tile_is_reshaped_for_a_store
// CHECK: found: rounding [[NOTHING]]{{$}}
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @a_tile_is_reshaped_for_a_store(%tile: !tile) {
    %same = tt.reshape %tile : !tile -> !tile
    %buffer = ttg.local_alloc %same : (!tile) -> !operand
    tt.return
  }
}

// -----

// CHECK-LABEL: @its_order_follows_its_layout
// CHECK-NOT: found: rounding [[NOTHING]]{{$}}
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func @its_order_follows_its_layout(%tile: !tile) {
    %any = tt.reshape %tile allow_reorder : !tile -> !tile
    %buffer = ttg.local_alloc %any : (!tile) -> !operand
    tt.return
  }
}
