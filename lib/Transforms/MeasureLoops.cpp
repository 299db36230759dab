#include "warpweave/Analysis/AxisInfo.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Analysis/Formulas.h"
#include "warpweave/IR/Blackwell.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/IR/Reals.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Intervals.h"
#include "warpweave/Transforms/Passes.h"
#include "warpweave/Transforms/Persistence.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_MEASURELOOPS
#include "Transforms/Passes.h.inc"

namespace {

using Counts = std::map<std::string, int64_t>;

constexpr StringLiteral kCounts[] = {
    "products",   "dots",       "rows",    "operands",   "waits",
    "chained",    "loaded",     "bulk",    "narrow",     "guarded",
    "converted",  "reused",     "vectors", "levels",     "stored",
    "addressing", "arithmetic", "special", "reductions", "live",
    "pointers",   "stages",     "staged",  "batches",    "integers",
    "multiplied", "indexed",    "results"};

/// A thread computes one address for a copy of so many elements.
constexpr int64_t kCopyWidth = 8;

bool isDot(Operation *op) { return isa_and_nonnull<DotOp, ScaledDotOp>(op); }
bool isLoad(Operation *op) {
  return isa_and_nonnull<LoadOp, DescriptorLoadOp, DescriptorGatherOp>(op);
}

int64_t elementsOf(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  return tensor ? tensor.getNumElements() : 1;
}

bool isTile(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  return tensor && llvm::count_if(tensor.getShape(), [](int64_t extent) {
                     return extent > 1;
                   }) > 1;
}

/// Counts the ops of one iteration, or those outside all dot loops.
class Meter {
public:
  Meter(const AxisInfo &axes, Operation *scope, ArrayRef<Operation *> ops)
      : axes(axes), scope(scope) {
    for (Operation *op : ops)
      if (changes(op))
        counted.insert(op);
    for (Operation *op : llvm::reverse(counted))
      if (!isLoad(op) && op->getNumResults() == 1 &&
          all_of(op->getUses(),
                 [&](OpOperand &use) { return isAddressing(use); }))
        addressing.insert(op);
    for (Operation *op : counted)
      count(op);
    if (auto loop = dyn_cast<ForOp>(scope))
      countCarried(loop);
  }

  Counts counts;

private:
  bool changes(Operation *op) {
    return isa<FuncOp>(scope) || effectOf(op) != Effect::None ||
           isa<IfOp>(op) || any_of(op->getOperands(), [&](Value operand) {
             Operation *source = operand.getDefiningOp();
             return source ? counted.contains(source)
                           : !isDefinedOutside(operand, scope);
           });
  }

  bool isAddressing(OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<StoreOp>(user))
      return use.getOperandNumber() != 1;
    return isLoad(user) || addressing.contains(user) ||
           pointeeOf(use.get().getType());
  }

  /// The most ops of a kind on a way to `value`, within the iteration.
  template <bool (*isOfKind)(Operation *)> int64_t depthOf(Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || !counted.contains(op))
      return 0;
    std::pair<Operation *, int> key{op, isOfKind == isDot};
    if (!depths.contains(key)) {
      int64_t most = 0;
      for (Value operand : op->getOperands())
        most = std::max(most, depthOf<isOfKind>(operand));
      depths[key] = most + isOfKind(op);
    }
    return depths[key];
  }

  void count(Operation *op) {
    if (isDot(op))
      return countDot(op);
    if (isLoad(op))
      return countLoad(op);
    if (effectOf(op) >= Effect::GlobalWrite && op->getNumOperands() > 1)
      counts["stored"] += byteSize(op->getOperand(1).getType());
    if (isa<ReduceOp, ScanOp>(op)) {
      ++counts["reductions"];
      counts["arithmetic"] += elementsOf(op->getOperand(0));
    }
    if (!isElementwise(op) && !isa<InlineAsmOp>(op))
      return;
    Value result = op->getResult(0);
    if (addressing.contains(op) && isa<MulIOp, DivSIOp, RemSIOp>(op))
      counts["multiplied"] += elementsOf(result);
    if (addressing.contains(op))
      counts["addressing"] += elementsOf(result) /
                              (isTile(result) ? kCopyWidth : 1) *
                              (elementBits(result.getType()) > 32 ? 2 : 1);
    else
      counts[isTranscendental(op) ? "special" : "arithmetic"] +=
          elementsOf(result);
    // `exp` is a product, `exp2`, and three instructions for subnormal results.
    if (isa<ExpOp>(op))
      counts["arithmetic"] += 4 * elementsOf(result);
  }

  void countDot(Operation *dot) {
    Value result = dot->getResult(0), left = dot->getOperand(0);
    auto type = cast<ShapedType>(left.getType());
    int64_t rows = type.getShape().end()[-2], &fewest = counts["rows"];
    fewest = fewest ? std::min(fewest, rows) : rows;
    ++counts["dots"];
    counts["integers"] += type.getElementType().isInteger();
    followsDot = true;
    counts[isa<PreciseDotOp>(dot) ? "arithmetic" : "products"] +=
        elementsOf(result) * type.getShape().back() * elementBits(type) / 16;
    counts["operands"] +=
        byteSize(type) + byteSize(dot->getOperand(1).getType());
    counts["chained"] += depthOf<isDot>(left) > 0;
    bool waits = any_of(result.getUses(), [&](OpOperand &use) {
      Operation *user = use.getOwner();
      return !isa<YieldOp>(user) &&
             !(isDot(user) && use.getOperandNumber() == 2);
    });
    counts["waits"] += waits;
    if (!isDot(dot->getOperand(2).getDefiningOp()))
      counts["results"] += byteSize(result.getType());
    counts["results"] += depthOf<isDot>(left) > 0 ? byteSize(type) : 0;
    counts["live"] += waits ? byteSize(result.getType()) : 0;
  }

  static bool goesStraightToDots(Value tile) {
    return all_of(tile.getUsers(), [](Operation *user) {
      return isDot(user) ||
             (keepsElements(user) && goesStraightToDots(user->getResult(0)));
    });
  }

  /// A wgmma reads all but 16-bit operands only with the summed axis
  /// contiguous.
  bool isTransposed(LoadOp load) {
    auto type = cast<RankedTensorType>(load.result().getType());
    return elementBits(type) != 16 && type.getRank() == 2 &&
           any_of(load->getUses(), [&](OpOperand &use) {
             return isDot(use.getOwner()) && use.getOperandNumber() < 2 &&
                    axes.vectorWidth(load, use.getOperandNumber()) > 1;
           });
  }

  /// Whether a load chooses the tile, as it does an expert's weights.
  static bool isIndexed(Operation *op) {
    return dependsOn<LoadOp>(isa<LoadOp>(op) ? op->getOperands().take_front()
                                             : op->getOperands());
  }

  void countLoad(Operation *op) {
    Value result = op->getResult(0);
    if (!isTile(result)) {
      ++counts["vectors"];
      return;
    }
    auto type = cast<RankedTensorType>(result.getType());
    int64_t bytes = byteSize(type), width = 0;
    auto load = dyn_cast<LoadOp>(op);
    for (int64_t dim = 0; load && dim < type.getRank(); ++dim)
      width = std::max(width, axes.vectorWidth(load, dim));
    counts["loaded"] += bytes;
    counts["bulk"] += load ? 0 : bytes;
    counts["narrow"] += load && width * elementBits(type) < 32 ? bytes : 0;
    counts["guarded"] += op->getParentOp() != scope ? bytes : 0;
    counts["converted"] += goesStraightToDots(result) ? 0 : bytes;
    bool isFilled = load && load.other() && !isZeroBits(load.other());
    counts["staged"] += isFilled || (load && isTransposed(load)) ? bytes : 0;
    counts["indexed"] += isIndexed(op) ? bytes : 0;
    counts["batches"] += std::exchange(followsDot, false);
    counts["reused"] += result.hasOneUse() ? 0 : bytes;
    counts["levels"] = std::max(counts["levels"], depthOf<isLoad>(result));
  }

  void countCarried(ForOp loop) {
    counts["stages"] = loop.numStages();
    for (Value carried : loop.carried()) {
      if (isTile(carried) && pointeeOf(carried.getType()))
        counts["pointers"] += elementsOf(carried);
      else if (isTile(carried))
        counts["live"] += byteSize(carried.getType());
    }
  }

  const AxisInfo &axes;
  Operation *scope;
  bool followsDot = true;
  SetVector<Operation *> counted;
  DenseSet<Operation *> addressing;
  DenseMap<std::pair<Operation *, int>, int64_t> depths;
};

struct MeasureLoopsPass : impl::MeasureLoopsBase<MeasureLoopsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    FuncOp kernel = kernelOf(module);
    if (!kernel)
      return;
    llvm::MapVector<Operation *, SmallVector<Operation *>> scopes;
    kernel->walk([&](Operation *op) {
      if (isa<ForOp, WhileOp>(op) && contains<DotOp, ScaledDotOp>(op) &&
          none_of(scopes,
                  [&](auto &inner) { return op->isAncestor(inner.first); }))
        scopes[op];
    });
    scopes[kernel];
    kernel.body().walk<WalkOrder::PreOrder>([&](Operation *op) {
      Operation *scope = op->getParentOp();
      while (!scopes.contains(scope))
        scope = scope->getParentOp();
      scopes[scope].push_back(op);
      return isa<ReduceOp, ScanOp>(op) ? WalkResult::skip()
                                       : WalkResult::advance();
    });

    AxisInfo axes(kernel);
    Findings all;
    int count = 0;
    for (auto &[scope, ops] : scopes) {
      if (isEdge(scope) || isRemainder(scope))
        continue;
      Counts counts = Meter(axes, scope, ops).counts;
      for (StringRef name : kCounts)
        all[name.str()].push_back(counts[name.str()]);
      if (scope == kernel)
        continue;
      if (Operation *outer = loopAround(scope); outer && count == 0)
        addFinding(module, "rounds", Formula::ofTrips(outer).code);
      addFinding(module, "trips" + std::to_string(count++),
                 Formula::ofTrips(scope).code);
    }
    if (succeeded(checkPrograms(kernel, /*uneven=*/false, Decline::silently())))
      addFinding(module, "even");
    for (auto &[name, numbers] : all)
      addFinding(module, name, numbers);
  }
};

} // namespace
} // namespace warpweave::transforms
