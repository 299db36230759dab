// The nests that cannot be flattened at all.
#include "GuardFlatten.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Blackwell.h"
#include "warpweave/IR/Effects.h"

namespace warpweave::transforms {
namespace {

WW_PLAIN_VIEW(DescriptorGatherOp, "tt.descriptor_gather");
WW_PLAIN_VIEW(DescriptorScatterOp, "tt.descriptor_scatter");
WW_PLAIN_VIEW(DescriptorReduceOp, "tt.descriptor_reduce");

bool isLoad(Operation *op) {
  return isa<LoadOp>(op) || effectOf(op) == Effect::GlobalRead ||
         isa<DescriptorGatherOp>(op);
}

bool isWrite(Operation *op) {
  return effectOf(op) == Effect::GlobalWrite || isAtomic(op) ||
         isa<DescriptorScatterOp, DescriptorReduceOp>(op);
}

bool isAccess(Operation *op) { return isLoad(op) || isWrite(op); }

SmallVector<Operation *> opsIn(Operation *root, bool (*matches)(Operation *)) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (matches(op))
      ops.push_back(op);
  });
  return ops;
}

/// The kernel's arguments, and the loaded or cast pointers, that an access's
/// addresses are offsets from.
SetVector<Value> basesOf(Operation *access) {
  SetVector<Value> seen, bases;
  seen.insert(access->getOperand(0));
  for (unsigned at = 0; at < seen.size(); ++at) {
    Value value = seen[at];
    Operation *op = value.getDefiningOp();
    if (SmallVector<Value> sources = incomingValues(value); !sources.empty())
      seen.insert_range(sources);
    else if (op && !isLoad(op) && op->getNumOperands() &&
             pointeeOf(op->getOperand(0).getType()))
      seen.insert(op->getOperand(0));
    else
      bases.insert(value);
  }
  return bases;
}

bool shareBase(Operation *first, Operation *second) {
  SetVector<Value> bases = basesOf(first);
  return any_of(basesOf(second),
                [&](Value base) { return bases.contains(base); });
}

/// Whether Triton's hoisting of invariant code can take the whole inner loop.
bool isInnerLoopInvariant(Nest nest) {
  SetVector<Operation *> slice;
  slice.insert(nest.inner);
  bool varies = false;
  for (unsigned at = 0; at < slice.size() && !varies; ++at) {
    Operation *root = slice[at];
    varies = accessesGlobalMemory(root);
    root->walk([&](Operation *op) {
      for (Value operand : op->getOperands()) {
        if (operand.getParentBlock() != &nest.outer.body())
          continue;
        if (Operation *source = operand.getDefiningOp())
          slice.insert(source);
        else
          varies = true;
      }
    });
  }
  return !varies;
}

bool mayBePipelined(Nest nest) {
  return contains<DotOp, ScaledDotOp, WarpGroupDotOp, TensorMmaOp>(
             nest.outer) ||
         nest.outer.numStages() > 1 || nest.inner.numStages() > 1;
}

/// In the fused loop the prologue and the epilogue are one op each, and the
/// pipeliner gives ops their stages without regard to memory.
bool mayChangePlaces(Nest nest, Operation *access, Operation *write) {
  if (nest.inner->isAncestor(access) || nest.inner->isAncestor(write))
    return isLoad(access) ||
           nest.inner->isAncestor(access) != nest.inner->isAncestor(write);
  return nest.isInEpilogue(access) != nest.isInEpilogue(write);
}

} // namespace

bool accessesGlobalMemory(Operation *op) {
  return !opsIn(op, isAccess).empty();
}

SmallVector<Operation *> loadsOfBounds(Nest nest) {
  SmallVector<Operation *> loads;
  for (Value value :
       dependenciesOf(nest.inner->getOperands().take_front(ForOp::kBounds)))
    if (auto load = value.getDefiningOp<LoadOp>();
        load && nest.outer->isAncestor(load))
      loads.push_back(load);
  return loads;
}

StringRef obstacleToFusion(Nest nest) {
  if (std::max(elementBits(nest.outer.step().getType()),
               elementBits(nest.inner.step().getType())) < 32)
    return "the count of all iterations could overflow the loops' type";
  if (isInnerLoopInvariant(nest))
    return "the inner loop does not depend on the outer one";

  SmallVector<Operation *> writes = opsIn(nest.outer, isWrite);
  // The fusion reads such bounds once, ahead of the nest.
  for (Operation *load : loadsOfBounds(nest))
    for (Operation *write : writes)
      if (shareBase(load, write) ||
          pointeeOf(load->getOperand(0).getType()) ==
              pointeeOf(write->getOperand(0).getType()))
        return "the nest may overwrite a bound of its inner loop";

  if (mayBePipelined(nest))
    for (Operation *access : opsIn(nest.outer, isAccess))
      for (Operation *write : writes)
        if (mayChangePlaces(nest, access, write) && shareBase(access, write))
          return "the pipeliner could reorder a store and another access to "
                 "its tensor";
  return "";
}

} // namespace warpweave::transforms
