// RUN: not sh -c "%opt --amd-warp-pipeline" 2>&1 | FileCheck %s

// -----

// CHECK: warp_pipeline_stage: this LDS read touches the bytes of the write at {{.*}}, less than two stages later
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @neighbouring_stages(%n: i32, %tile: !tile) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %buffer = ttg.local_alloc : () -> !buffer
    scf.for %i = %c0 to %n step %c1 : i32 {
      %begin11 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "write"} -> i32
      ttg.local_store %tile, %buffer : !tile -> !buffer
      %end11 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
      %begin12 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "read"} -> i32
      %read = ttg.local_load %buffer : !buffer -> !turned
      %end12 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
    }
    tt.return
  }
}

// -----

// CHECK: warp_pipeline_stage: this LDS {{.*}} may touch {{.*}} (their slots are not known to differ)
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @an_unknown_slot(%n: i32, %tile: !tile, %slot: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %ring = ttg.local_alloc : () -> !ring
    scf.for %i = %c0 to %n step %c1 : i32 {
      %begin13 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "write"} -> i32
      %some = ttg.memdesc_index %ring[%slot] : !ring -> !buffer
      ttg.local_store %tile, %some : !tile -> !buffer
      %end13 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
      %begin14 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "read"} -> i32
      %first = ttg.memdesc_index %ring[%c0] : !ring -> !buffer
      %read = ttg.local_load %first : !buffer -> !turned
      %end14 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
    }
    tt.return
  }
}

// -----

// CHECK: warp_pipeline_stage: this ttg.convert_layout passes data between waves
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @a_conversion_through_lds(%n: i32, %tile: !tile) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %begin15 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "a"} -> i32
      %turned = ttg.convert_layout %tile : !tile -> !turned
      %end15 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
      %begin16 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "b"} -> i32
      %end16 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
    }
    tt.return
  }
}

// -----

// CHECK: warp_pipeline_stage: a loop needs at least two stages
module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @one_stage(%n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    scf.for %i = %c0 to %n step %c1 : i32 {
      %begin17 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32, ww.stage = "a"} -> i32
      %end17 = tt.elementwise_inline_asm "" {constraints = "=v", packed_element = 1 : i32, pure = false, ww.depth = 1 : i32} -> i32
    }
    tt.return
  }
}
