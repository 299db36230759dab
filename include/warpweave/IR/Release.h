// Everything that differs between the releases of Triton. Passes ask for a
// fact, and never for a number.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace warpweave {

class Release {
public:
  /// The release that printed the IR around `op`.
  static Release of(mlir::Operation *op);
  /// Names that release by its minor number, or forgets it.
  static void set(mlir::ModuleOp module, std::optional<int> minor);
  /// For a module that a pass has read itself.
  void applyTo(mlir::ModuleOp module) const { set(module, minor); }

  //===-- spelling --------------------------------------------------------===//

  /// `ttg.barrier`, with address spaces, in place of two other ops.
  bool barriersNameSpaces() const { return minor >= 7; }
  /// Otherwise `ttg.warp_specialize` itself has them.
  bool partitionsHoldCaptures() const { return minor >= 7; }
  bool tmaLoadsHaveSegments() const { return minor >= 7; }
  bool tcgen05OpsHaveSegments() const { return minor >= 7; }
  /// `!tt.tensordesc<tensor<...>>`, rather than `!tt.tensordesc<...>`.
  bool descriptorsWrapTensors() const { return minor < 8; }
  /// Otherwise no wait for a TMA store covers more than its reads.
  bool storeWaitsCoverWrites() const { return minor >= 8; }
  llvm::StringRef tensorMemorySliceOffset() const {
    return minor >= 9 ? "offset" : "N";
  }
  /// One attribute, in place of `cache` and `evict`.
  bool loadsHaveCachePolicy() const { return minor >= 9; }
  bool schedulingMasksAreEnums() const { return minor >= 9; }

  //===-- where the lowering synchronises ---------------------------------===//

  /// Membar is a pass that has run before ours, and not a part of the lowering.
  bool membarIsPass() const { return minor >= 9; }
  /// A dot wait that is not marked brings its own barrier, and so does an
  /// atomic that releases.
  bool dotWaitsAreBarriers() const { return minor >= 9; }
  bool copyWaitsEndInBarriers() const { return minor < 8; }
  bool signalsStartWithBarriers() const { return minor >= 8; }
  bool tensorStoresEndInBarriers() const { return minor < 8; }
  /// The waits for tensor memory are ops, which Triton puts off up to the
  /// barriers that it knows.
  bool defersTensorWaits() const { return minor >= 9; }
  /// Every pipelined loop relies on the wait for `cp.async` alone.
  bool omitsFencesAfterCopies() const { return minor < 7; }

  //===-- limits ----------------------------------------------------------===//

  /// Of the two threads that share a row of tensor memory, one may be idle.
  bool tensorRowsMayBeNarrow() const { return minor >= 8; }

private:
  explicit Release(int minor) : minor(minor) {}
  int minor;
};

} // namespace warpweave
