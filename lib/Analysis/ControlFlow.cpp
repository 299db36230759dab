#include "warpweave/Analysis/ControlFlow.h"

namespace warpweave {

SmallVector<Operation *, 2> nextOps(Operation *op) {
  auto enter = [](Operation *owner, unsigned index) {
    Region &region = owner->getRegion(index);
    return region.empty() ? owner->getNextNode() : &region.front().front();
  };
  Operation *parent = op->getParentOp();
  if (isa<ForOp>(op))
    return {enter(op, 0), op->getNextNode()};
  if (isa<IfOp>(op))
    return {enter(op, 0), enter(op, 1)};
  if (isa<WhileOp>(op))
    return {enter(op, 0)};
  if (isa<ConditionOp>(op))
    return {enter(parent, 1), parent->getNextNode()};
  if (isa<YieldOp>(op) && isa<ForOp, WhileOp>(parent))
    return nextOps(parent);
  if (isa<YieldOp, WarpYieldOp>(op))
    return {parent->getNextNode()};

  SmallVector<Operation *, 2> next;
  if (auto specialize = dyn_cast<WarpSpecializeOp>(op)) {
    next.push_back(enter(op, 0));
    for (Region &partition : specialize.partitions())
      next.push_back(&partition.front().front());
  } else if (op->getNextNode()) {
    next.push_back(op->getNextNode());
  }
  for (Block *successor : op->getSuccessors())
    next.push_back(&successor->front());
  return next;
}

SetVector<Operation *> opsFrom(ArrayRef<Operation *> starts,
                               function_ref<bool(Operation *)> stops) {
  SetVector<Operation *> reached(llvm::from_range, starts);
  for (size_t i = 0; i < reached.size(); ++i)
    if (!stops || !stops(reached[i]))
      reached.insert_range(nextOps(reached[i]));
  return reached;
}

SmallVector<Operation *> LoopNests::around(Operation *op) {
  SmallVector<Operation *> nest;
  for (; !isa<FuncOp>(op); op = op->getParentOp()) {
    Region *region = op->getParentRegion();
    if (!region->hasOneBlock()) {
      std::unique_ptr<CFGLoopInfo> &info = loops[region];
      if (!info)
        info = std::make_unique<CFGLoopInfo>(dominance.getDomTree(region));
      for (CFGLoop *loop = info->getLoopFor(op->getBlock()); loop;
           loop = loop->getParentLoop()) {
        Block *before = loop->getLoopPredecessor();
        nest.push_back(before ? &before->back() : &loop->getHeader()->front());
      }
    }
    if (isa<ForOp, WhileOp>(op->getParentOp()))
      nest.push_back(op->getParentOp());
  }
  std::reverse(nest.begin(), nest.end());
  return nest;
}

} // namespace warpweave
