// The part of a kernel that the producer repeats to compute its addresses.
#pragma once

#include "warpweave/Pipeline/Plan.h"

namespace warpweave {

/// Whether `cloneInLayout` can repeat the op.
bool worksInAnyLayout(Operation *op);
Value cloneInLayout(IRBuilder &builder, Operation *op, ValueRange operands,
                    Attribute layout);
Type withLayout(Type type, Attribute layout);
/// The layout that `operand` must have for its op to yield `layout`.
Attribute operandLayout(OpOperand &operand, Attribute layout);

/// The producer has fewer warps, so it needs each tensor in a layout of its
/// own, and some in several. Scalars have a null layout.
class Slice {
public:
  explicit Slice(const Plan &plan) : plan(plan) {}

  /// Asks for a value and all that it takes. Declines if the producer cannot
  /// compute it.
  LogicalResult require(Value value, Attribute layout);

  /// Asks for the loops and branches of the range that lie around `op`.
  LogicalResult requireControl(Operation *op);

  ArrayRef<Attribute> layoutsOf(Value value) const;
  bool hasControl(Operation *op) const { return control.contains(op); }

  /// Whether the producer takes the value from the kernel's own warps.
  bool isCaptured(Value value) const;

  /// The loads that both sides make.
  ArrayRef<Operation *> repeatedLoads() const { return loads.getArrayRef(); }

  /// As `operandLayout`, and for reductions too.
  Attribute layoutFor(OpOperand &operand, Attribute layout) const;

private:
  LogicalResult requireOperands(Operation *op, Attribute layout);
  LogicalResult requireStructure(Operation *op);

  const Plan &plan;
  DenseMap<Value, SmallVector<Attribute, 1>> layouts;
  DenseSet<Operation *> control;
  SetVector<Operation *> loads;
};

/// Finds all that the producer must compute, and adds the rendezvous and their
/// rings to the plan. Declines if the producer cannot compute its addresses.
LogicalResult sliceProducer(Plan &plan, Slice &slice);

/// The operands that a copy needs, with the layouts that it needs them in.
SmallVector<std::pair<Value, Attribute>> operandsOf(const Copy &copy);

} // namespace warpweave
