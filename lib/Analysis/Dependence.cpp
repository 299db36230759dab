#include "warpweave/Analysis/Dependence.h"

#include "warpweave/Analysis/ControlFlow.h"
#include "warpweave/IR/Effects.h"

namespace warpweave {
namespace {

/// A sum of values times coefficients; the null value stands for 1.
using Polynomial = llvm::SmallDenseMap<Value, int64_t>;

void addTerms(Polynomial &sum, Value value, int64_t factor, int depth = 8) {
  Operation *op = value.getDefiningOp();
  std::optional<int64_t> constant = constantInteger(value);
  std::optional<int64_t> scale = isa_and_nonnull<MulIOp>(op)
                                     ? constantInteger(op->getOperand(1))
                                     : std::nullopt;
  // Unsigned products wrap as the IR's do.
  auto times = [&](int64_t by) { return int64_t(uint64_t(factor) * by); };
  if (constant) {
    sum[Value()] += times(*constant);
  } else if (depth > 0 && scale) {
    addTerms(sum, op->getOperand(0), times(*scale), depth - 1);
  } else if (depth > 0 && isa_and_nonnull<AddIOp, SubIOp>(op)) {
    addTerms(sum, op->getOperand(0), factor, depth - 1);
    addTerms(sum, op->getOperand(1), times(isa<SubIOp>(op) ? -1 : 1),
             depth - 1);
  } else {
    sum[value] += factor;
  }
}

} // namespace

SetVector<Value> dependenciesOf(ValueRange roots) {
  SetVector<Value> values(roots.begin(), roots.end());
  for (size_t i = 0; i < values.size(); ++i) {
    Value value = values[i];
    values.insert_range(incomingValues(value));
    Operation *op = value.getDefiningOp();
    if (!op)
      op = value.getParentBlock()->getParentOp();
    if (isa<ForOp>(op))
      values.insert_range(op->getOperands().take_front(ForOp::kBounds));
    else
      values.insert_range(op->getOperands());
  }
  return values;
}

bool isDefinedOutside(Value value, Operation *op) {
  return !op->isAncestor(value.getParentBlock()->getParentOp());
}

bool takesAllWarps(Value value) {
  Operation *op = value.getDefiningOp();
  return op && op->getNumRegions() && !isa<ForOp, IfOp, WhileOp>(op);
}

std::optional<int64_t> tripCount(ForOp loop) {
  std::optional<int64_t> step = constantInteger(loop.step());
  Polynomial length;
  addTerms(length, loop.upper(), 1);
  addTerms(length, loop.lower(), -1);
  if (!step || *step <= 0 ||
      any_of(length, [](auto term) { return term.first && term.second != 0; }))
    return std::nullopt;
  return llvm::divideCeilSigned(std::max<int64_t>(0, length[Value()]), *step);
}

bool mayStoreBetween(Operation *from, Operation *to) {
  SetVector<std::pair<Operation *, int>> reached;
  reached.insert({from, false});
  for (size_t i = 0; i < reached.size(); ++i) {
    auto [op, stored] = reached[i];
    if (op != to)
      for (Operation *next : nextOps(op))
        reached.insert({next, stored || effectOf(op) >= Effect::GlobalWrite});
  }
  return reached.contains({to, true});
}

bool mayFollowStore(Operation *op) {
  Operation *start = &op->getParentOfType<FuncOp>().body().front().front();
  return mayStoreBetween(start, op) || mayStoreBetween(op->getNextNode(), op);
}

bool pipelinerMayPassStore(Operation *load) {
  if (isApart(load))
    return false;
  Operation *loop = loopAround(load);
  for (Operation *outer = loop; outer; outer = loopAround(outer))
    if (isa<ForOp>(outer) && (outer == loop || ForOp(outer).isFlattened()) &&
        blocksLoads(outer))
      return true;
  return false;
}

} // namespace warpweave
