#include "warpweave/Dialect/Pipe/Pipe.h"

#include "mlir/IR/DialectImplementation.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Effects.h"
#include "llvm/ADT/TypeSwitch.h"

#include "Pipe/Dialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "Pipe/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "Pipe/Attributes.cpp.inc"
#define GET_OP_CLASSES
#include "Pipe/Ops.cpp.inc"

namespace warpweave::pipe {
namespace {

enum class Side { Producer, Consumer, Either };

LogicalResult verifyUse(Operation *op, Side side) {
  auto partition = op->getParentOfType<PartitionOp>();
  if (!partition)
    return op->emitOpError("must be in a pipe.partition");
  RingOp ring = ringOf(op);
  Operation *next = ring;
  while (next && !isa<PartitionOp>(next))
    next = next->getNextNode();
  if (next != partition)
    return op->emitOpError("needs a pipe.ring that serves its partition");
  bool produces = partition.getProducer().isAncestor(op->getParentRegion());
  if (side != Side::Either && produces != (side == Side::Producer))
    return op->emitOpError("belongs in the ")
           << (produces ? "consumer" : "producer");
  return success();
}

LogicalResult verifyIndex(Operation *op, unsigned index) {
  if (index >= ringOf(op).getBuffers().size())
    return op->emitOpError("names buffer ")
           << index << " of a slot with " << ringOf(op).getBuffers().size();
  return success();
}

} // namespace

void PipeDialect::initialize() {
  addTypes<RingType>();
  addAttributes<ScheduleAttr, CopyAttr>();
  addOperations<
#define GET_OP_LIST
#include "Pipe/Ops.cpp.inc"
      >();
}

LogicalResult RingOp::verify() {
  if (!all_of(getBuffers().getAsValueRange<TypeAttr>(), MemDesc::classof))
    return emitOpError("takes memdescs for its buffers");
  if (getHandsOver() && (!getBuffers().empty() || getDepth() != 1))
    return emitOpError("hands over only with one slot and no buffers");
  if (getOnlyIf() && !getHandsOver())
    return emitOpError("can be skipped only if it hands over");
  return success();
}

LogicalResult PartitionOp::verify() {
  WalkResult walk = getProducer().walk([&](Operation *op) -> WalkResult {
    for (Value operand : op->getOperands())
      if (isa<RankedTensorType>(operand.getType()) &&
          isDefinedOutside(operand, *this))
        return op->emitOpError("takes a tensor from other warps than its own");
    return success();
  });
  if (walk.wasInterrupted())
    return failure();
  for (Region &side : getOperation()->getRegions())
    if (side.front().empty() || !isa<YieldOp>(side.front().back()))
      return emitOpError("must end each side with a pipe.yield");
  return success();
}

LogicalResult YieldOp::verify() {
  auto partition = cast<PartitionOp>((*this)->getParentOp());
  bool produces = (*this)->getParentRegion() == &partition.getProducer();
  if (produces ? !getValues().empty()
               : getOperandTypes() != partition.getResultTypes())
    return emitOpError("must yield the results in the consumer, and nothing in "
                       "the producer");
  return success();
}

LogicalResult AcquireOp::verify() {
  return verifyUse(*this, getDeferred() ? Side::Producer : Side::Either);
}

LogicalResult BufferOp::verify() {
  if (failed(verifyUse(*this, Side::Either)) ||
      failed(verifyIndex(*this, getIndex())))
    return failure();
  if (ringOf(*this).getBuffers()[getIndex()] != TypeAttr::get(getType()))
    return emitOpError("must have the type that its ring gives the buffer");
  return success();
}

LogicalResult BulkCopyOp::verify() {
  return success(succeeded(verifyUse(*this, Side::Producer)) &&
                 succeeded(verifyIndex(*this, getIndex())));
}

LogicalResult CommitOp::verify() { return verifyUse(*this, Side::Producer); }

LogicalResult ReleaseOp::verify() { return verifyUse(*this, Side::Consumer); }

LogicalResult RecheckOp::verify() { return verifyUse(*this, Side::Consumer); }

LogicalResult DrainOp::verify() {
  if (failed(verifyUse(*this, Side::Producer)))
    return failure();
  if (!ringOf(*this).getHandsOver())
    return emitOpError("needs a ring that hands over");
  return success();
}

ScheduleAttr scheduleOf(FuncOp kernel) {
  return kernel ? kernel->getAttrOfType<ScheduleAttr>(kSchedule)
                : ScheduleAttr();
}

RingOp ringOf(Operation *op) {
  return op->getNumOperands() ? op->getOperand(0).getDefiningOp<RingOp>()
                              : RingOp();
}

BufferOp bufferBehind(Value view) {
  Operation *op = view.getDefiningOp();
  if (op && isMemDescView(op))
    return bufferBehind(op->getOperand(0));
  return dyn_cast_or_null<BufferOp>(op);
}

SmallVector<PartitionOp> partitionsIn(Operation *root) {
  SmallVector<PartitionOp> partitions;
  root->walk([&](PartitionOp op) { partitions.push_back(op); });
  return partitions;
}

bool isUsedIn(Operation *root) {
  WalkResult walk = root->walk([](Operation *op) {
    return WalkResult(failure(isa<RingOp, PartitionOp>(op) ||
                              op->hasAttr(kSchedule) || op->hasAttr(kCopy)));
  });
  return walk.wasInterrupted();
}

} // namespace warpweave::pipe
