// Creates Triton's ops. What differs between releases in their spelling is
// settled here.
#pragma once

#include "mlir/IR/Builders.h"
#include "warpweave/IR/Ops.h"

namespace warpweave {

class IRBuilder : public OpBuilder {
public:
  /// Inserts before `anchor`, with its location.
  explicit IRBuilder(Operation *anchor);
  static IRBuilder after(Operation *anchor);

  Location location;

  Operation *make(StringRef name, TypeRange results, ValueRange operands,
                  ArrayRef<NamedAttribute> attributes = {},
                  unsigned regions = 0);
  template <typename Op>
  Op make(TypeRange results, ValueRange operands,
          ArrayRef<NamedAttribute> attributes = {}) {
    return Op(make(Op::name, results, operands, attributes));
  }
  /// For an op of our own dialect.
  template <typename Op, typename... Arguments>
  Op build(Arguments &&...arguments) {
    OperationState state(location, Op::getOperationName());
    Op::build(*this, state, std::forward<Arguments>(arguments)...);
    return cast<Op>(create(state));
  }
  /// A copy of `op` with other result types, which takes over its regions.
  Operation *remake(Operation *op, TypeRange results);
  NamedAttribute i32Attribute(StringRef name, int64_t value);

  //===-- arithmetic ------------------------------------------------------===//

  Value constant(int64_t value, Type type);
  /// A float, or a tensor that is full of it.
  Value real(double value, Type type);
  Value i32(int64_t value) { return constant(value, getI32Type()); }
  template <typename Op> Value binary(Value left, Value right) {
    return make<Op>(left.getType(), {left, right}).result();
  }
  template <typename Op> Value convert(Value value, Type type) {
    return make<Op>(type, value).result();
  }
  Value compare(Compare predicate, Value left, Value right);
  Value select(Value condition, Value then, Value otherwise);
  /// 0 to `extent` - 1.
  Value range(int64_t extent, Attribute layout);
  Value expandDims(Value tensor, int axis, Type result);
  /// Of a matrix without a layout.
  Value transpose(Value matrix);
  Value programId(int axis);
  Value numPrograms(int axis);
  Value smCount();
  Value rankInCluster();
  /// A zero that LLVM neither sees through nor moves.
  Value opaqueZero();
  /// The same floats, behind a select that neither LLVM nor `ptxas` can decide.
  Value opaque(Value reals);
  /// A product in fp32 that neither LLVM nor `ptxas` fuses with an addition.
  Value roundedProduct(Value left, Value right);
  /// The 32-bit result of PTX with no operands.
  Value scalarAsm(StringRef text, bool pure);
  /// `tt.addptr` of 32-bit offsets, which the compilers neither widen ahead of
  /// a loop nor make a multiplication. Triton no longer knows the result's
  /// alignment.
  Value wideAddPtr(Value pointers, Value offsets);

  //===-- control flow ----------------------------------------------------===//

  /// The blocks of these ops are left empty, without a terminator.
  ForOp forLoop(Value lower, Value upper, Value step, ValueRange inits);
  WhileOp whileLoop(ValueRange inits);
  IfOp ifElse(Value condition, TypeRange results);
  void yield(Block &block, ValueRange values);
  /// Ends a block. Neither successor has arguments.
  void branch(Value condition, Block *then, Block *otherwise);

  /// One partition, whose block takes over the ops of `partition`.
  WarpSpecializeOp warpSpecialize(TypeRange results, ValueRange captures,
                                  Block &partition, int warps, int registers);

  //===-- shared memory ---------------------------------------------------===//

  Value allocate(const MemDesc &desc);
  Value index(Value buffer, Value position);
  Operation *barrier();
  /// `tl.debug_barrier()`, which orders global memory too.
  void debugBarrier();
  void proxyFence();
  void asyncCopy(Value pointers, Value buffer, Value mask, int64_t contiguity);
  void tmaLoad(Value descriptor, ValueRange indices, Value barrier,
               Value buffer);
  DotWaitOp dotWait(ValueRange values, int64_t pendings);

  void initBarrier(Value barrier, int64_t count);
  void waitBarrier(Value barrier, Value parity, Value predicate = {});
  Operation *arrive(Value barrier, int64_t count, Value predicate = {});
  Operation *expect(Value barrier, int64_t bytes);
  /// Each thread arrives once its earlier `cp.async` copies have landed.
  Operation *arriveAfterCopies(Value barrier);

  //===-- below Triton's analyses -----------------------------------------===//

  /// The shared-memory address of a buffer.
  Value addressOf(Value buffer);
  /// PTX with side effects and no result, run by every thread.
  void ptx(StringRef text, StringRef constraints, ValueRange operands);
  /// Stores a scalar of 32 bits to that buffer in each of the cluster's CTAs.
  void storeToCluster(Value scalar, Value buffer, int64_t ctas);
  /// The halves of a cluster's barrier.
  void arriveInCluster(bool releases);
  void waitForCluster();
  /// The same buffer, with no alias that Triton's Membar can trace.
  Value hide(Value buffer);

private:
  Value elementwiseAsm(StringRef text, StringRef constraints, Type result,
                       ValueRange operands, bool pure);
  NamedAttribute segments(ArrayRef<int32_t> sizes);

  Release release;
};

bool isOpaqueZero(Value value);

} // namespace warpweave
