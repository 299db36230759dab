// The one description of each architecture. Python reads it too.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace warpweave {

/// Of every NVIDIA architecture that has warp groups.
constexpr int64_t kWarpSize = 32, kWarpsPerGroup = 4, kMostWarpsPerCta = 32;
constexpr int64_t kCacheLine = 128;
/// `cp.async` moves 4, 8 or 16 bytes.
constexpr int64_t kNarrowestCopy = 4, kWidestCopy = 16;
/// What `setmaxnreg` can leave a thread.
constexpr int64_t kFewestRegisters = 24, kMostRegisters = 256;

/// The instruction that a large dot becomes.
enum class Mma {
  /// `mma.sync`, MFMA or WMMA, which stay a `tt.dot`.
  Warp,
  /// wgmma.
  WarpGroup,
  /// tcgen05, which accumulates in tensor memory.
  TensorMemory,
};

/// An SM stands for AMD's compute unit too, and a warp for its wave.
struct Target {
  llvm::StringRef name;
  /// As Triton spells them, in `ttg.target` on both sides of a colon.
  llvm::StringRef backend, arch;
  Mma mma;
  int64_t lanes;
  /// The most that an SM holds.
  int64_t sharedBytes, registers, warps, ctas;
  /// The shared memory that the driver takes for each CTA.
  int64_t reservedBytes;
  /// A thread's registers come in multiples of this.
  int64_t registerStep;

  /// The shared memory that each CTA can have if `count` share an SM.
  int64_t sharedBytesPerCta(int64_t count) const {
    return sharedBytes / count - reservedBytes;
  }
};

llvm::ArrayRef<Target> allTargets();

/// Takes a value of `ttg.target`. Null if the architecture is not described.
const Target *findTarget(llvm::StringRef spelling);

} // namespace warpweave
