// Typed views of the ops that Blackwell adds.
#pragma once

#include "warpweave/IR/Builder.h"
#include "warpweave/IR/Ops.h"

namespace warpweave {

struct TmemAllocOp : View {
  WW_VIEW("ttng.tmem_alloc")
  /// The tensor that the buffer starts with, or null.
  Value source() { return operand(0); }
  /// Where Triton's allocation put the buffer.
  std::optional<int64_t> column() {
    return (*this)->hasAttr(kColumn) ? std::optional(integer(kColumn))
                                     : std::nullopt;
  }
  int64_t lane() { return integer(kLane); }
  static TmemAllocOp at(IRBuilder &builder, Type type, int64_t column) {
    return builder.make<TmemAllocOp>(type, {},
                                     {builder.i32Attribute(kColumn, column),
                                      builder.i32Attribute(kLane, 0)});
  }

private:
  static constexpr StringLiteral kColumn = "tensor_memory_col_offset",
                                 kLane = "tensor_memory_row_offset";
};

struct TmemSubsliceOp : View {
  WW_VIEW("ttng.tmem_subslice")
  Value source() { return operand(0); }
  /// Releases before 3.9 slice only the last dimension, and call the offset N.
  int64_t offset() { return integer("N") + integer("offset"); }
  int64_t dim() { return (*this)->hasAttr("dim") ? integer("dim") : 1; }
};

struct TmemStoreOp : View {
  WW_VIEW("ttng.tmem_store")
  Value source() { return operand((*this)->getNumOperands() - 2); }
};

/// New in 3.9. Until then, each load and store ends in its own wait.
struct TmemWaitOp : View {
  WW_VIEW("ttng.tmem_wait")
  enum Kind { Loads, Stores };
};

/// A tcgen05 MMA, scaled or not.
struct TensorMmaOp : View {
  using View::View;
  static bool classof(Operation *op) {
    StringRef name = op->getName().getStringRef();
    return name == "ttng.tc_gen5_mma" || name == "ttng.tc_gen5_mma_scaled";
  }
  static constexpr unsigned kAccumulator = 2;
  /// The mbarriers that it commits to.
  OperandRange barriers() {
    auto sizes =
        (*this)->getAttrOfType<DenseI32ArrayAttr>("operandSegmentSizes");
    return segment(sizes.size() - 2);
  }
  OperandRange barrierPredicates() {
    return (*this)->getOperands().take_back(barriers().size());
  }
  Value predicate() {
    return (*this)->getOperands().drop_back(2 * barriers().size()).back();
  }
};

/// A wait for all but the latest groups of `cp.async` copies or of TMA stores.
struct GroupWaitOp : View {
  using View::View;
  static bool classof(Operation *op) {
    return isa<AsyncWaitOp, TmaStoreWaitOp>(op);
  }
  int64_t pending() {
    return integer(isa<AsyncWaitOp>(getOperation()) ? "num" : "pendings");
  }
};

WW_PLAIN_VIEW(ScaledDotOp, "tt.dot_scaled");

WW_PLAIN_VIEW(TmemLoadOp, "ttng.tmem_load");
/// From its first operand to its second. Before 3.8 it can commit to a third.
WW_PLAIN_VIEW(TmemCopyOp, "ttng.tmem_copy");

struct CommitOp : View {
  WW_VIEW("ttng.tc_gen5_commit")
  static CommitOp to(IRBuilder &builder, Value barrier) {
    // The releases in which the op has one optional operand ignore the sizes.
    return builder.make<CommitOp>(
        {}, barrier,
        builder.getNamedAttr("operandSegmentSizes",
                             builder.getDenseI32ArrayAttr({1, 0, 0})));
  }
};

/// Has its response written to its first operand, and its second signalled.
WW_PLAIN_VIEW(TryCancelOp, "ttng.clc_try_cancel");
WW_PLAIN_VIEW(TmaGatherOp, "ttng.async_tma_gather");
WW_PLAIN_VIEW(TmaScatterOp, "ttng.async_tma_scatter");

} // namespace warpweave
