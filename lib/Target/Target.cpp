#include "warpweave/Target/Target.h"

namespace warpweave {

static constexpr int64_t K = 1024;

llvm::ArrayRef<Target> allTargets() {
  // clang-format off
  static const Target targets[] = {
    // name     backend  arch      mma            lanes  shared registers warps ctas reserved step
    {"sm_80",   "cuda", "80",      Mma::Warp,         32, 164 * K,  64 * K, 64, 32, K,  8},
    {"sm_86",   "cuda", "86",      Mma::Warp,         32, 100 * K,  64 * K, 48, 16, K,  8},
    {"sm_89",   "cuda", "89",      Mma::Warp,         32, 100 * K,  64 * K, 48, 24, K,  8},
    {"sm_90",   "cuda", "90",      Mma::WarpGroup,    32, 228 * K,  64 * K, 64, 32, K,  8},
    {"sm_100",  "cuda", "100",     Mma::TensorMemory, 32, 228 * K,  64 * K, 64, 32, K,  8},
    {"sm_120",  "cuda", "120",     Mma::Warp,         32, 100 * K,  64 * K, 48, 24, K,  8},
    {"gfx942",  "hip",  "gfx942",  Mma::Warp,         64,  64 * K, 128 * K, 32, 32, 0,  8},
    {"gfx950",  "hip",  "gfx950",  Mma::Warp,         64, 160 * K, 128 * K, 32, 32, 0,  8},
    {"gfx1250", "hip",  "gfx1250", Mma::Warp,         32, 320 * K, 128 * K, 64, 64, 0, 16},
  };
  // clang-format on
  return targets;
}

const Target *findTarget(llvm::StringRef spelling) {
  for (const Target &target : allTargets())
    if (spelling.split(':') == std::pair(target.backend, target.arch))
      return &target;
  return nullptr;
}

} // namespace warpweave
