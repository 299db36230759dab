#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"

namespace warpweave::transforms {

#define GEN_PASS_DECL
#include "Transforms/Passes.h.inc"

inline std::vector<mlir::PassAllocatorFunction> allPasses() {
  return {[] { return createSurvey(); },
          [] { return createMeasureLoops(); },
          [] { return createAssumeApart(); },
          [] { return createBatchLoads(); },
          [] { return createCarryScalars(); },
          [] { return createShareExps(); },
          [] { return createRoundAddends(); },
          [] { return createKeepRows(); },
          [] { return createMeasureRows(); },
          [] { return createNestReturns(); },
          [] { return createRecoverCountedLoops(); },
          [] { return createNarrowIndices(); },
          [] { return createGuessStrides(); },
          [] { return createFoldScales(); },
          [] { return createUniformScales(); },
          [] { return createSpreadTiles(); },
          [] { return createMergePrograms(); },
          [] { return createSplitLoops(); },
          [] { return createWidenLoops(); },
          [] { return createLongestFirst(); },
          [] { return createOrderGlobalAccesses(); },
          [] { return createMakePersistent(); },
          [] { return createPartitionLoops(); },
          [] { return createPrefetchIndices(); },
          [] { return createGuardFlatten(); },
          [] { return createSplitByteShuffles(); }};
}

} // namespace warpweave::transforms
