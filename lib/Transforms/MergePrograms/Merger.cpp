// Works back from the stores to find how the merged program needs each value.
// A dot stacks its left operand and shares its right one.
#include "MergePrograms.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Effects.h"

namespace warpweave::transforms {
namespace {

bool canStack(Operation *op, int dim) {
  return worksBySlices(op, dim) &&
         (!isa<DotOp>(op) || dim + 2 == int(shapeOf(op->getResult(0)).size()));
}

/// The parts that some roots are computed from.
class Closure {
public:
  /// It does not go from a loop to its upper bound, or from a comparison to its
  /// operands, if the op is among `cuts`.
  Closure(Merger &merger, ArrayRef<Part> roots,
          const SetVector<Operation *> &cuts = {})
      : parts(roots.begin(), roots.end()), merger(merger), cuts(cuts) {
    for (size_t i = 0; i < parts.size(); ++i)
      addInputs(parts[i].first, parts[i].second);
  }

  SetVector<Part> parts;
  /// An op that cannot be stacked.
  Operation *obstacle = nullptr;

private:
  void add(Value value, int dim) { parts.insert(merger.partOf(value, dim)); }

  void addCarried(ForOp loop, unsigned index, int dim) {
    add(loop.carried()[index], dim);
    add(loop.inits()[index], dim);
    add(loop.yield()->getOperand(index), dim);
    add(loop.lower(), kShared);
    add(loop.step(), kShared);
    if (!cuts.contains(loop))
      add(loop.upper(), kShared);
  }

  void addInputs(Value value, int dim) {
    if (merger.kernel->isScalarOfProgram(value))
      return;
    Operation *op = value.getDefiningOp();
    if (!op) {
      auto loop = dyn_cast<ForOp>(value.getParentBlock()->getParentOp());
      if (loop && value != loop.counter())
        addCarried(loop, positionOf(value), dim);
    } else if (auto loop = dyn_cast<ForOp>(op)) {
      addCarried(loop, positionOf(value), dim);
    } else if (auto branch = dyn_cast<IfOp>(op)) {
      add(branch.condition(), kShared);
      for (Value side : incomingValues(value))
        add(side, dim);
    } else if (dim != kShared && isRecovered(op)) {
      OpOperand &first = coordinateOf(op, dim);
      if (!merger.kernel->isScalarOfProgram(first.get()))
        obstacle = op;
      for (OpOperand &use : op->getOpOperands())
        if (&use != &first)
          add(use.get(), kShared);
    } else if (dim != kShared && !canStack(op, dim)) {
      obstacle = op;
    } else if (dim != kShared || !cuts.contains(op)) {
      for (OpOperand &use : op->getOpOperands())
        parts.insert(merger.inputOf(use, dim));
      for (Value captured : capturesOf(op))
        add(captured, kShared);
    }
  }

  Merger &merger;
  SetVector<Operation *> cuts;
};

/// The dimension of a store that the rows of a dot go to.
std::optional<int> rowsOf(StoreOp store, Merger &merger) {
  auto isStackedDot = [](Part part) {
    return part.second != kShared && part.first.getDefiningOp<DotOp>();
  };
  std::optional<int> found;
  for (auto [dim, extent] : llvm::enumerate(shapeOf(store.stored()))) {
    if (extent != merger.rows)
      continue;
    Closure closure(merger, Part{store.stored(), dim});
    if (any_of(closure.parts, isStackedDot) && (!found || !closure.obstacle))
      found = dim;
  }
  return found;
}

SmallVector<Part> cutInputsOf(Operation *op) {
  if (auto loop = dyn_cast<ForOp>(op))
    return {{loop.upper(), kShared}};
  return {{op->getOperand(0), kShared}, {op->getOperand(1), kShared}};
}

/// Whether they can be computed afresh for any program, in any iteration.
bool haveNoState(ArrayRef<Part> roots, Merger &merger) {
  return all_of(Closure(merger, roots).parts, [&](Part part) {
    Value value = part.first;
    Operation *op = value.getDefiningOp();
    if (merger.kernel->isScalarOfProgram(value))
      return true;
    return op ? !op->getNumRegions() && effectOf(op) == Effect::None &&
                    !isMma(op)
              : merger.kernel->isUniform(value);
  });
}

/// The value that a comparison has in the first iterations, if it then changes.
std::optional<Condition> fadingOf(CmpIOp comparison, Slopes &slopes) {
  for (bool truth : {true, false})
    if (slopes.of(Condition{comparison, truth}).value_or(0) < 0)
      return Condition{comparison, truth};
  return std::nullopt;
}

/// The dot loops that programs could leave at different times, and the
/// comparisons in those that could change at different times.
SetVector<Operation *> findCuts(Merger &merger) {
  SetVector<Operation *> cuts;
  for (Operation &op : *merger.kernel->blocks.back()) {
    auto loop = dyn_cast<ForOp>(&op);
    if (!loop || !containsMma(loop) || !Iterations::canCount(loop) ||
        !haveNoState({{loop.lower(), kShared}, {loop.upper(), kShared}},
                     merger))
      continue;
    cuts.insert(loop);
    Slopes slopes(loop);
    Block scratch;
    IRBuilder builder(loop);
    builder.setInsertionPointToEnd(&scratch);
    Iterations iterations(builder, loop, slopes);
    loop->walk([&](CmpIOp comparison) {
      std::optional<Condition> condition = fadingOf(comparison, slopes);
      if (condition && haveNoState(cutInputsOf(comparison), merger) &&
          iterations.whereAll(*condition))
        cuts.insert(comparison);
    });
  }
  return cuts;
}

/// Puts the code for `end` ahead of the loop.
void findEnd(ForOp loop, Parting &parting, ArrayRef<CmpIOp> comparisons) {
  IRBuilder builder(loop);
  Slopes slopes(loop);
  Iterations iterations(builder, loop, slopes);
  Run agreed;
  for (CmpIOp comparison : comparisons) {
    parting.conditions.push_back(*fadingOf(comparison, slopes));
    agreed = iterations.intersect(
        agreed, *iterations.whereAll(parting.conditions.back()));
  }
  parting.end = iterations.limits({}, agreed)[2];
}

/// Adds what lies behind the cuts. Where that differs by more than the keys,
/// the programs part.
void addPartings(Merger &merger, const SetVector<Operation *> &cuts) {
  llvm::MapVector<Operation *, SmallVector<CmpIOp>> parted;
  SetVector<Part> behind;
  for (Operation *cut : cuts) {
    if (none_of(merger.parts, [&](Part part) {
          return part.first.getDefiningOp() == cut &&
                 (part.second == kShared || isa<ForOp>(cut));
        }))
      continue;
    bool differs = false;
    for (Part part : Closure(merger, cutInputsOf(cut)).parts) {
      if (merger.parts.contains(part))
        continue;
      behind.insert(part);
      merger.own.insert(part.first);
      differs |= merger.kernel->varies(part.first) &&
                 merger.kernel->isScalarOfProgram(part.first);
    }
    if (!differs)
      continue;
    auto &comparisons =
        parted[merger.kernel->function.body().findAncestorOpInRegion(*cut)];
    if (auto comparison = dyn_cast<CmpIOp>(cut))
      comparisons.push_back(comparison);
  }
  merger.parts.insert_range(behind);
  for (auto &[loop, comparisons] : parted) {
    findEnd(ForOp(loop), merger.partings[loop], comparisons);
    merger.scalars.insert(merger.partings[loop].end);
  }
}

/// Whether neighbouring programs are unlikely to agree on a scalar. A wrong
/// guess costs only time. In a GEMM they do agree on much that they load, such
/// as an expert.
bool isDistinct(Value value, Kernel &kernel, int depth = 16) {
  Operation *op = value.getDefiningOp();
  if (!op || !kernel.varies(value) || depth == 0)
    return false;
  auto follows = [&](Value operand) {
    return isDistinct(operand, kernel, depth - 1);
  };
  if (isa<LoadOp>(op))
    return kernel.isChained() && follows(op->getOperand(0));
  if (isa<RemSIOp, RemUIOp, ShLIOp>(op))
    return follows(op->getOperand(0));
  return isa<ProgramIdOp>(op) ||
         (isa<AddIOp, SubIOp, MulIOp, AddPtrOp, ExtSIOp, ExtUIOp, TruncIOp>(
              op) &&
          any_of(op->getOperands(), follows));
}

/// A slot with no program gets another's rows, so they must give no address.
LogicalResult addFirstRows(Merger &merger, Decline decline) {
  for (auto [value, dim] : merger.parts) {
    Operation *op = value.getDefiningOp();
    if (isa_and_nonnull<LoadOp>(op) && dim != kShared &&
        dependsOn<DescriptorLoadOp>(op->getOperands()))
      return decline(op, "this address comes from a tile that TMA loads");
    if (!op || !isRecovered(op) || dim == kShared)
      continue;
    if (!op->getOperand(0).hasOneUse() ||
        llvm::count(llvm::make_first_range(merger.parts), value) > 1)
      return decline(op, "this descriptor would need two blocks");
    merger.firstRows.insert(coordinateOf(op, dim).get());
  }
  merger.scalars.insert_range(merger.firstRows);
  return success();
}

} // namespace

Part Merger::partOf(Value value, int dim) {
  if (dim == kShared || kernel->isUniform(value))
    return {value, kShared};
  return {value, shapeOf(value).empty() ? 0 : dim};
}

Part Merger::inputOf(OpOperand &use, int dim) {
  return partOf(use.get(), operandDim(use, dim));
}

FailureOr<Merger> Merger::of(Kernel &kernel, Decline decline) {
  Merger merger;
  merger.kernel = &kernel;
  merger.rows = shapeOf(kernel.dot.result()).end()[-2];
  SmallVector<Part> roots;
  for (StoreOp store : kernel.stores) {
    std::optional<int> dim = rowsOf(store, merger);
    if (!dim)
      return decline(store, "this does not store a dot's rows");
    merger.stores[store] = *dim;
    for (Value operand : store->getOperands())
      roots.push_back({operand, *dim});
    for (auto guard = store->getParentOfType<IfOp>(); guard;
         guard = guard->getParentOfType<IfOp>())
      roots.push_back({guard.condition(), kShared});
  }
  SetVector<Operation *> cuts = findCuts(merger);
  Closure closure(merger, roots, cuts);
  if (closure.obstacle)
    return decline(closure.obstacle, "this does not work row by row");
  merger.parts = closure.parts;
  for (auto [value, dim] : merger.parts)
    if (dim == kShared && kernel.isScalarOfProgram(value) &&
        kernel.varies(value))
      merger.keys.insert(value);
  for (Value key : merger.keys)
    if (isDistinct(key, kernel))
      return decline(kernel.dot, "each program multiplies by other tiles");

  addPartings(merger, cuts);
  if (failed(addFirstRows(merger, decline)))
    return failure();
  for (auto [value, dim] : merger.parts) {
    if (kernel.isScalarOfProgram(value))
      merger.scalars.insert(value);
    if (Operation *op = value.getDefiningOp();
        dim == kShared && merger.partings.contains(op))
      return decline(op, "the programs leave this loop at different times, "
                         "with a value that has no rows");
  }
  return merger;
}

} // namespace warpweave::transforms
