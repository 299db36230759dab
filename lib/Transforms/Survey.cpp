#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Analysis/Programs.h"
#include "warpweave/IR/Blackwell.h"
#include "warpweave/IR/Hints.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Folding.h"
#include "warpweave/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

#include <set>

namespace warpweave::transforms {

#define GEN_PASS_DEF_SURVEY
#include "Transforms/Passes.h.inc"

namespace {

/// Prints the order in which a reduction combines a row. Within a warp, all of
/// NVIDIA's MMA layouts have the same.
void printOrder(ReduceOp reduction, raw_ostream &out) {
  auto type = cast<RankedTensorType>(reduction->getOperand(0).getType());
  Layout layout(type.getEncoding());
  if (layout.kind() != Layout::NvidiaMma || type.getRank() != 2 ||
      reduction.axis() != 1) {
    out << type;
    return;
  }
  int64_t warps = layout.integers("warpsPerCTA")[1];
  out << type.getDimSize(1) << ' ' << layout.integer("versionMajor") << ' '
      << warps << ' ' << (warps > 1 ? layout.integers("instrShape")[1] : 0);
}

/// What decides how the op rounds, apart from its operands' values.
std::string roundingOf(Operation *op) {
  std::string text;
  llvm::raw_string_ostream out(text);
  out << op->getName() << op->getLoc();
  if (isa<AddFOp, SubFOp>(op)) {
    // LLVM fuses a multiplication that it finds in the same block.
    for (Value operand : op->getOperands()) {
      while (isa_and_nonnull<SplatOp, BroadcastOp, ExpandDimsOp>(
          operand.getDefiningOp()))
        operand = operand.getDefiningOp()->getOperand(0);
      auto product = operand.getDefiningOp<MulFOp>();
      out << ',';
      if (product && product->getBlock() == op->getBlock())
        out << product.getLoc();
    }
  } else if (auto reduction = dyn_cast<ReduceOp>(op)) {
    printOrder(reduction, out);
  } else if (isa<DotOp>(op) && hasMma(op, Mma::WarpGroup)) {
    auto left = cast<RankedTensorType>(op->getOperand(0).getType());
    Layout layout(left.getEncoding());
    out << Layout(layout.parent()).kind() << ' ' << layout.integer("kWidth");
  } else if (!isa<WarpGroupDotOp>(op)) {
    // A wgmma sums alike, wherever its operands lie and however it is cut.
    for (Type type : op->getOperandTypes())
      if (isa<RankedTensorType>(type))
        out << type;
  }
  return text;
}

/// Whether the op is a reduction that gives the same in any order.
bool takesAnyOrder(Operation *op) {
  return isa<ReduceOp>(op) &&
         isa_and_nonnull<AddIOp, AndIOp, OrIOp, MinSIOp, MaxSIOp, MaxNumFOp,
                         MaximumFOp>(ReduceOp(op).combiner());
}

bool onlyShapesStore(Operation *op) {
  return isa<ReshapeOp>(op) && !ReshapeOp(op).mayReorder() && op->hasOneUse() &&
         isa<DescriptorStoreOp, LocalAllocOp>(*op->user_begin());
}

/// A loop's peeled iterations, and a second body, add nothing to it.
int64_t digestOfRounding(ModuleOp module) {
  std::set<std::string> all;
  module->walk([&](Operation *op) {
    // A reshape ahead of a reduction may keep each thread's elements, in any
    // order.
    if (isa<AddFOp, SubFOp, ReshapeOp, ReduceOp, ScanOp, DotOp, ScaledDotOp,
            WarpGroupDotOp, TensorMmaOp>(op) &&
        !takesAnyOrder(op) && !onlyShapesStore(op))
      all.insert(roundingOf(op));
  });
  return llvm::xxh3_64bits(llvm::join(all, "\n"));
}

struct SurveyPass : impl::SurveyBase<SurveyPass> {
  using SurveyBase::SurveyBase;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (Operation *wait = findWaitForPrograms(module)) {
      addFinding(module, "may_wait");
      report(getArgument(), /*applied=*/true, wait->getLoc(),
             "a program may wait for another here");
    }
    if (findFoldable(module))
      addFinding(module, "folds");
    module->walk([&](Operation *op) {
      if (isa<FlattenedLoop>(op))
        addFinding(module, "flattens");
      if (isa<ForOp>(op) && ForOp(op).hasSpecializationHint())
        addFinding(module, "specializes");
      if (isa<LoadOp, DescriptorLoadOp, DescriptorGatherOp>(op) &&
          pipelinerMayPassStore(op))
        addFinding(module, "loads_beside_stores");
    });
    if (rounding)
      addFinding(module, "rounding", digestOfRounding(module));
  }
};

} // namespace
} // namespace warpweave::transforms
