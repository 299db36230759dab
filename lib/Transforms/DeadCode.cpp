#include "warpweave/IR/Effects.h"
#include "warpweave/Transforms/Loops.h"

namespace warpweave {
namespace {

bool isStructured(Operation *op) { return isa<ForOp, IfOp>(op); }

/// Whether the op matters even if its results do not.
bool isRoot(Operation *op) {
  if (isStructured(op) || isa<LoadOp, DescriptorLoadOp, LocalAllocOp>(op))
    return effectOf(op) == Effect::Ordered;
  if (isa<YieldOp>(op) && isStructured(op->getParentOp()))
    return false;
  return effectOf(op) != Effect::None || op->getNumResults() == 0;
}

class Liveness {
public:
  explicit Liveness(Operation *root) : root(root) {
    root->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op == root || isStructured(op))
        return WalkResult::advance();
      // A `while` loop stays, with all that it carries: its ends are roots.
      if (isRoot(op) || isa<WhileOp>(op))
        mark(op);
      return isa<WhileOp>(op) ? WalkResult::advance() : WalkResult::skip();
    });
    for (size_t i = 0; i < values.size(); ++i)
      propagate(values[i]);
  }

  DenseSet<Operation *> ops;
  SetVector<Value> values;

private:
  void mark(Operation *op) {
    if (!root->isProperAncestor(op) || !ops.insert(op).second)
      return;
    mark(op->getParentOp());
    if (isStructured(op))
      values.insert_range(
          op->getOperands().take_front(isa<ForOp>(op) ? ForOp::kBounds : 1));
    else if (isa<WhileOp>(op))
      values.insert_range(op->getOperands());
    else
      op->walk([&](Operation *nested) {
        ops.insert(nested);
        values.insert_range(nested->getOperands());
        if (isStructured(nested))
          values.insert_range(nested->getResults());
      });
  }

  void propagate(Value value) {
    Operation *op = value.getDefiningOp();
    if (op)
      mark(op);
    auto loop =
        dyn_cast<ForOp>(op ? op : value.getParentBlock()->getParentOp());
    if (loop && op)
      values.insert(loop.carried()[cast<OpResult>(value).getResultNumber()]);
    if (loop || isa_and_nonnull<IfOp>(op))
      values.insert_range(incomingValues(value));
  }

  Operation *root;
};

/// The results of a loop or branch that nothing live needs.
BitVector deadResults(Operation *op, const Liveness &live) {
  auto loop = dyn_cast<ForOp>(op);
  BitVector dead;
  for (OpResult result : op->getResults())
    dead.push_back(!live.values.contains(
        loop ? Value(loop.carried()[result.getResultNumber()]) : result));
  return dead;
}

void dropResults(Operation *op, const BitVector &dead) {
  SmallVector<Value> kept;
  for (OpResult result : op->getResults())
    if (!dead[result.getResultNumber()])
      kept.push_back(result);
  Operation *narrower = IRBuilder(op).remake(op, ValueRange(kept).getTypes());
  for (auto [old, result] : zip(kept, narrower->getResults()))
    old.replaceAllUsesWith(result);
  if (auto loop = dyn_cast<ForOp>(narrower))
    for (int index = dead.find_last(); index >= 0;
         index = dead.find_prev(index))
      loop.body().eraseArgument(1 + index);
  op->erase();
}

} // namespace

void eraseDeadCode(Operation *root) {
  Liveness live(root);
  SmallVector<Operation *> deadOps;
  SmallVector<std::pair<Operation *, BitVector>> narrowed;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op == root || isa<YieldOp>(op))
      return WalkResult::advance();
    if (!live.ops.contains(op)) {
      deadOps.push_back(op);
      return WalkResult::skip();
    }
    if (isStructured(op))
      if (BitVector dead = deadResults(op, live); dead.any())
        narrowed.emplace_back(op, dead);
    return WalkResult::advance();
  });

  // Dead values use each other in cycles, so all uses go before any value does.
  for (auto &[op, dead] : narrowed) {
    for (Region &region : op->getRegions())
      region.front().back().eraseOperands(dead);
    if (isa<ForOp>(op))
      for (int index = dead.find_last(); index >= 0;
           index = dead.find_prev(index))
        op->eraseOperand(ForOp::kBounds + index);
  }
  for (Operation *op : deadOps)
    op->dropAllReferences();
  for (Operation *op : deadOps)
    op->erase();
  for (auto &[op, dead] : narrowed)
    dropResults(op, dead);
}

} // namespace warpweave
