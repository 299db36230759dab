// Our own ops for a pipelined loop. Pipe.td describes them.
#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpImplementation.h"
#include "warpweave/IR/Builder.h"

#include "Pipe/Dialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "Pipe/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "Pipe/Attributes.h.inc"
#define GET_OP_CLASSES
#include "Pipe/Ops.h.inc"

namespace warpweave::pipe {

/// The names under which Triton's ops carry a plan: a `ScheduleAttr`, a
/// `CopyAttr`, the two ends of the consumer's range, and an MMA to defer.
constexpr StringLiteral kSchedule = "pipe.schedule", kCopy = "pipe.copy",
                        kFirst = "pipe.first", kLast = "pipe.last",
                        kDeferred = "pipe.deferred";

/// Null if no planner has chosen a producer for the kernel.
ScheduleAttr scheduleOf(FuncOp kernel);

/// The ring that an op acquires a slot of, or uses one of; else null.
RingOp ringOf(Operation *op);

/// The `pipe.buffer` that a memdesc is a view of, or null.
BufferOp bufferBehind(Value view);

SmallVector<PartitionOp> partitionsIn(Operation *root);

/// Whether anything of this dialect is left, which Triton cannot read.
bool isUsedIn(Operation *root);

} // namespace warpweave::pipe
