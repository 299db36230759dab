#include "warpweave/IR/Effects.h"

#include "OpTable.h"
#include "warpweave/IR/Blackwell.h"

namespace warpweave {
namespace {

bool isDeclaredPure(Operation *op) {
  auto pure = op->getAttrOfType<BoolAttr>("pure");
  return pure && pure.getValue();
}

/// The table's kind, as the op's attributes change it.
OpInfo::Kind kindOf(Operation *op) {
  if (isa<ExternCallOp>(op) && isDeclaredPure(op))
    return OpInfo::Elementwise;
  if (auto assembly = dyn_cast<InlineAsmOp>(op); assembly && isDeclaredPure(op))
    return assembly.text().contains("ld.") ? OpInfo::Reads : OpInfo::Pure;
  return isInternal(op) ? OpInfo::Pinned : infoOf(op).kind;
}

SmallVector<Value> incomingToArgument(BlockArgument argument) {
  Block *block = argument.getOwner();
  Operation *parent = block->getParentOp();
  unsigned index = argument.getArgNumber();
  SmallVector<Value> values;
  for (auto edge = block->pred_begin(); edge != block->pred_end(); ++edge) {
    Operation *branch = &(*edge)->back();
    if (auto conditional = dyn_cast<CondBranchOp>(branch))
      values.push_back(conditional.arguments(edge.getSuccessorIndex())[index]);
    else if (isa<BranchOp>(branch))
      values.push_back(branch->getOperand(index));
    else
      return {};
  }
  if (auto loop = dyn_cast<ForOp>(parent); loop && index > 0)
    return {loop.inits()[index - 1], loop.yield()->getOperand(index - 1)};
  if (isa<WhileOp>(parent)) {
    if (block->getParent()->getRegionNumber() == 1)
      return {parent->getRegion(0).front().back().getOperand(index + 1)};
    return {parent->getOperand(index),
            parent->getRegion(1).front().back().getOperand(index)};
  }
  if (isa<PartitionsOp>(parent) && block->isEntryBlock())
    return {cast<WarpSpecializeOp>(parent->getParentOp()).captures()[index]};
  return values;
}

} // namespace

bool isElementwise(Operation *op) { return kindOf(op) == OpInfo::Elementwise; }

bool isTranscendental(Operation *op) {
  StringRef name = op->getName().getStringRef();
  return isa<DivFOp, ExternCallOp>(op) ||
         (name.consume_front("math.") && !name.starts_with("abs") &&
          name != "fma");
}

bool isHoistable(Operation *op) {
  return op->getNumResults() == 1 && op->getNumRegions() == 0 &&
         (effectOf(op) == Effect::None || isa<MakeDescriptorOp>(op));
}

bool isAtomic(Operation *op) {
  return op->getName().getStringRef().starts_with("tt.atomic_");
}

bool isMemDescView(Operation *op) { return kindOf(op) == OpInfo::View; }

bool isMma(Operation *op) {
  if (isa<DotOp>(op))
    return !hasMma(op, Mma::WarpGroup) && !hasMma(op, Mma::TensorMemory);
  return isa<WarpGroupDotOp, TensorMmaOp>(op);
}

bool containsMma(Operation *root) {
  return root
      ->walk([](Operation *op) { return WalkResult(failure(isMma(op))); })
      .wasInterrupted();
}

Effect effectOf(Operation *op) {
  switch (kindOf(op)) {
  case OpInfo::Pure:
  case OpInfo::Elementwise:
  case OpInfo::View:
    return Effect::None;
  case OpInfo::Private:
    return Effect::Private;
  case OpInfo::Reads:
    return isa<LoadOp>(op) && LoadOp(op).isVolatile() ? Effect::Ordered
                                                      : Effect::GlobalRead;
  case OpInfo::Writes:
    return Effect::GlobalWrite;
  default:
    return Effect::Ordered;
  }
}

bool isKnown(Operation *op) { return kindOf(op) != OpInfo::Foreign; }

GlobalUse globalUseOf(Operation *op) {
  switch (kindOf(op)) {
  case OpInfo::Reads:
    return GlobalUse::Reads;
  case OpInfo::Writes:
  case OpInfo::Ordered:
  case OpInfo::Foreign:
    return GlobalUse::Writes;
  default:
    return GlobalUse::None;
  }
}

Effect strongestEffect(Operation *root) {
  Effect strongest = Effect::None;
  root->walk(
      [&](Operation *op) { strongest = std::max(strongest, effectOf(op)); });
  return strongest;
}

SmallVector<Value> incomingValues(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    return incomingToArgument(argument);
  Operation *op = value.getDefiningOp();
  unsigned index = cast<OpResult>(value).getResultNumber();
  if (auto loop = dyn_cast<ForOp>(op))
    return incomingToArgument(loop.carried()[index]);
  if (isa<WhileOp>(op))
    return incomingToArgument(op->getRegion(1).getArgument(index));
  if (isa<SelectOp>(op))
    return {op->getOperand(1), op->getOperand(2)};
  if (isa<DotWaitOp>(op))
    return {op->getOperand(index)};
  SmallVector<Value> values;
  if (isa<IfOp, WarpSpecializeOp>(op))
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (isa<YieldOp, WarpYieldOp>(&block.back()))
          values.push_back(block.back().getOperand(index));
  return values;
}

} // namespace warpweave
