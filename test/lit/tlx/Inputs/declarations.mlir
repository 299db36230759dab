  tt.func private @tlx.alloc() -> !ring
  tt.func private @tlx.alloc.i8() -> !ring8
  tt.func private @tlx.alloc.in(i32) -> !ring
  tt.func private @tlx.alloc.i8_in(i32) -> !ring8
  tt.func private @tlx.alloc_barriers() -> !bars
  tt.func private @tlx.pool() -> i32
  tt.func private @tlx.group(!ring, !ring8) -> i32
  tt.func private @tlx.overlap(i32, i32)
  tt.func private @tlx.view(!ring, i32) -> !tile
  tt.func private @tlx.view.i8(!ring8, i32) -> !tile8
  tt.func private @tlx.view.bar(!bars, i32) -> !bar
  tt.func private @tlx.slice.columns(!tile, i32, i32) -> !columns
  tt.func private @tlx.slice.rows(!tile, i32, i32) -> !rows
  tt.func private @tlx.trans(!tile, i32, i32) -> !tile
  tt.func private @tlx.reshape(!tile) -> !flat
  tt.func private @tlx.load(!tile) -> !half
  tt.func private @tlx.store(!tile, !half)
  tt.func private @tlx.copy(!tile, !pointers)
  tt.func private @tlx.expect(!bar, i1, i32)
  tt.func private @tlx.wait(!bar, i32, i1)
  tt.func private @tlx.arrive(!bar, i1)
  tt.func private @tlx.arrive.remote(!bar, i1, i32)
  tt.func private @tlx.cluster_barrier()
  tt.func private @tlx.descriptor_load(!desc, !tile, !bar, i1, i32, i32, i32)
  tt.func private @tlx.descriptor_store(!desc, !tile, i32, i32)
  tt.func private @tlx.bulk_store(!tt.ptr<f16>, !tile, i32)
  tt.func private @tlx.wait_stores()
  tt.func private @tlx.remote_store(!tile, i32, !bar, !half)
  tt.func private @tlx.dot(!tile, i1, !tile, !acc) -> !acc
  tt.func private @tlx.dot.registers(!tile, i1, !half, !acc) -> !acc
  tt.func private @tlx.dot.i8(!tile8, i1, !tile8, !ints) -> !ints
  tt.func private @tlx.wait_dots(!acc) -> !acc
  tt.func private @tlx.tasks() -> i32
  tt.func private @tlx.task(i32) -> i1
  tt.func private @tlx.alloc.tall() -> !talls
  tt.func private @tlx.alloc.sums() -> !sums
  tt.func private @tlx.alloc.sums_in(i32) -> !sums
  tt.func private @tlx.alloc.short() -> !shorts
  tt.func private @tlx.alloc.short_in(i32) -> !shorts
  tt.func private @tlx.alloc.responses() -> !responses
  tt.func private @tlx.group.sums(!sums, !shorts) -> i32
  tt.func private @tlx.view.tall(!talls, i32) -> !tall
  tt.func private @tlx.view.sum(!sums, i32) -> !sum
  tt.func private @tlx.view.short(!shorts, i32) -> !short
  tt.func private @tlx.view.response(!responses, i32) -> !response
  tt.func private @tlx.tensor_load(!short) -> !acc
  tt.func private @tlx.tensor_store(!short, !acc)
  tt.func private @tlx.mma(!tile, !tile, !short, i1, i1, !bar)
  tt.func private @tlx.mma.pair(!tall, !tile, !sum, i1, i1, !bar)
  tt.func private @tlx.commit_dots(!bar)
  tt.func private @tlx.try_cancel(!response, !bar, i1)
  tt.func private @tlx.cancelled_id(!response) -> i32
