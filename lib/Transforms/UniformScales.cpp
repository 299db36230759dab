// A block-scaled GEMM loads a scale for each column of its tile, although the
// tile lies in one group, and so all of them are one.
#include "warpweave/Analysis/Guard.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"
#include "warpweave/Transforms/Stacks.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_UNIFORMSCALES
#include "Transforms/Passes.h.inc"

namespace {

bool hasLanes(Part part) {
  return part.second != kShared && !shapeOf(part.first).empty();
}

ForOp carrierOf(Value value) {
  return isa<BlockArgument>(value)
             ? dyn_cast<ForOp>(value.getParentBlock()->getParentOp())
             : ForOp();
}

/// Finds on what it rests that a load's operands are the same in all live lanes
/// along one dimension.
class Uniformity {
public:
  Uniformity(AffineAnalysis &analysis, LoadOp load, int dim)
      : analysis(analysis), extent(shapeOf(load.result())[dim]),
        lane(analysis.lane(dim, extent)) {
    for (Value operand : load->getOperands())
      holds = holds && visit({operand, dim}, /*mayVary=*/false);
    holds = holds && !groups.empty();
    for (const Polynomial &margin : margins) {
      // A pointer keeps what a lane that was dead has added to it.
      bool moves = any_of(carriers, [&](Operation *loop) {
        return analysis.changesIn(margin, loop);
      });
      if (moves || !areLanesDead(analysis, load.result(), margin, ranges))
        ranges.insert({margin, -Range::kFar, -1});
    }
  }

  void addTo(Guard &guard) const {
    for (const Range &range : ranges)
      guard.require(range);
    for (const Polynomial &group : groups)
      guard.requireMultiple(guard.evaluate(group), extent);
  }

  bool holds = true;

private:
  /// With `mayVary`, it asks only that the first lane can be computed alone.
  bool visit(Part part, bool mayVary) {
    auto [value, dim] = part;
    if (!hasLanes(part) || !seen[mayVary].insert(part).second)
      return true;
    if (ForOp loop = carrierOf(value)) {
      unsigned at = positionOf(value);
      carriers.insert(loop);
      return visit({loop.inits()[at], dim}, mayVary) &&
             visit({loop.yield()->getOperand(at), dim}, mayVary);
    }
    Operation *op = value.getDefiningOp();
    if (!op || !worksBySlices(op, dim) ||
        isa<LoadOp, DotOp, ReduceOp, InlineAsmOp>(op))
      return false;
    if (isa<MakeRangeOp>(op))
      return mayVary;
    mayVary = mayVary || (isa<DivSIOp>(op) && staysInGroup(op, dim));
    return all_of(op->getOpOperands(), [&](OpOperand &use) {
      return visit({use.get(), operandDim(use, dim)}, mayVary);
    });
  }

  bool staysInGroup(Operation *quotient, int dim) {
    ArrayRef<int64_t> shape = shapeOf(quotient->getResult(0));
    if (ShapedType::getNumElements(shape) != extent)
      return false;
    AffineAnalysis::Lanes lanes(shape.size(), AffineAnalysis::kNone);
    lanes[dim] = lane;
    std::optional<Affine> index =
        analysis.exactly(quotient->getOperand(0), lanes);
    std::optional<Affine> group =
        analysis.exactly(quotient->getOperand(1), lanes);
    if (!index || !group || analysis.unitLaneOf(index->sum) != lane ||
        analysis.variationOf(index->sum) == Variation::Unknown ||
        analysis.variationOf(group->sum) != Variation::None ||
        !analysis.isMultiple(index->sum - Polynomial::atom(lane), extent) ||
        (group->sum == group->sum.constant() && group->sum.constant() % extent))
      return false;
    index->assumeAllOf(*group);
    if (any_of(index->margins, [&](const Polynomial &margin) {
          return analysis.variationOf(margin) == Variation::Unknown;
        }))
      return false;
    margins.merge(index->margins);
    ranges.merge(index->ranges);
    ranges.insert({{index->sum, 0, Range::kFar}, {group->sum, 1, Range::kFar}});
    groups.insert(group->sum);
    return true;
  }

  AffineAnalysis &analysis;
  int64_t extent;
  int lane;
  DenseSet<Operation *> carriers;
  DenseSet<Part> seen[2];
  std::set<Range> ranges;
  std::set<Polynomial> groups, margins;
};

/// Computes the first lane of each part beside the whole.
class FirstLanes {
public:
  Value of(Part part) {
    auto [value, dim] = part;
    if (!hasLanes(part))
      return value;
    if (Value found = made.lookup(part))
      return found;
    if (carrierOf(value))
      return ofCarried(part);
    Operation *op = value.getDefiningOp();
    SmallVector<Value> operands;
    for (OpOperand &use : op->getOpOperands())
      operands.push_back(of({use.get(), operandDim(use, dim)}));
    // A carried operand leads back here.
    if (Value found = made.lookup(part))
      return found;
    IRBuilder builder(op);
    if (auto range = dyn_cast<MakeRangeOp>(op))
      return made[part] = builder.convert<SplatOp>(
                 builder.i32(range.start()), stacked(value.getType(), dim, 1));
    Operation *copy = builder.clone(*op);
    copy->setOperands(operands);
    stackResults(copy, dim, 1);
    return made[part] = copy->getResult(0);
  }

private:
  Value ofCarried(Part part) {
    auto [value, dim] = part;
    unsigned at = positionOf(value);
    Value first = of({carrierOf(value).inits()[at], dim});
    Value carried = appendCarried(carrierOf(value), first).carried().back();
    made[part] = carried;
    Value next = of({carrierOf(value).yield()->getOperand(at), dim});
    carrierOf(value).yield()->setOperand(positionOf(carried), next);
    return carried;
  }

  DenseMap<Part, Value> made;
};

bool mayBeScale(LoadOp load) {
  Operation *loop = loopAround(load);
  auto type = dyn_cast<RankedTensorType>(load.result().getType());
  return type && loop && containsMma(loop) && !load.isVolatile() &&
         (isa<FloatType>(type.getElementType()) || elementBits(type) < 32);
}

/// Whether the tensor repeats one element along the dimension.
bool repeats(Value tensor, int dim) {
  Operation *op = tensor.getDefiningOp();
  if (isa_and_nonnull<BroadcastOp, ExpandDimsOp>(op)) {
    int inner = operandDim(op->getOpOperand(0), dim);
    return inner == kShared || shapeOf(tensor)[dim] == 1 ||
           repeats(op->getOperand(0), inner);
  }
  return isa_and_nonnull<SplatOp>(op) || constantReal(tensor);
}

/// LLVM then computes the product of the scales once for each row of a thread.
bool multiplyScalesFirst(MulFOp outer) {
  for (unsigned side : {0, 1}) {
    auto inner = outer->getOperand(side).getDefiningOp<MulFOp>();
    if (!inner || !inner->hasOneUse())
      continue;
    bool isSecond = !inner->getOperand(0).getDefiningOp<DotOp>();
    Value dot = inner->getOperand(isSecond), a = inner->getOperand(!isSecond);
    Value b = outer->getOperand(!side);
    if (!dot.getDefiningOp<DotOp>() ||
        none_of(llvm::seq<int>(shapeOf(dot).size()),
                [&](int dim) { return repeats(a, dim) && repeats(b, dim); }))
      continue;
    outer->setOperands({dot, IRBuilder(outer).binary<MulFOp>(a, b)});
    return true;
  }
  return false;
}

struct UniformScalesPass : impl::UniformScalesBase<UniformScalesPass> {
  using UniformScalesBase::UniformScalesBase;

  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    if (!kernel)
      return;
    bool changed = narrowLoads(kernel);
    kernel->walk([&](MulFOp product) {
      if (!reorder || !loopAround(product) || !multiplyScalesFirst(product))
        return;
      changed = true;
      report(getArgument(), /*applied=*/true, product.getLoc(),
             "these scales are multiplied first, and then the dot by them");
    });
    if (changed)
      eraseDeadCode(kernel);
  }

  bool narrowLoads(FuncOp kernel) {
    AffineAnalysis analysis(kernel);
    Guard guard(analysis);
    SmallVector<std::pair<LoadOp, int>> loads;
    kernel->walk([&](LoadOp load) {
      for (auto [dim, extent] : llvm::enumerate(shapeOf(load.result()))) {
        if (extent == 1 || !mayBeScale(load))
          continue;
        if (Uniformity found(analysis, load, dim); found.holds) {
          found.addTo(guard);
          loads.emplace_back(load, dim);
          return;
        }
      }
    });
    FirstLanes firsts;
    for (auto [load, dim] : loads) {
      Value whole = load.result(), first = firsts.of({whole, dim});
      report(getArgument(), /*applied=*/true, load.getLoc(),
             "one value is loaded for the " + Twine(shapeOf(whole)[dim]) +
                 " lanes of a group");
      whole.replaceAllUsesWith(
          IRBuilder(load).convert<BroadcastOp>(first, whole.getType()));
      load->erase();
    }
    if (!loads.empty())
      addFinding(getOperation(), "scale_guard", guard.code);
    return !loads.empty();
  }
};

} // namespace
} // namespace warpweave::transforms
