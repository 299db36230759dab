// Triton compiles a stride of 1 into a kernel, unless the parameter has a type
// annotation. Without that knowledge it loads a tile element by element.
#include "mlir/IR/TypeUtilities.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Indices.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_GUESSSTRIDES
#include "Transforms/Passes.h.inc"

namespace {

/// The kernel's parameter that fills `tensor`, or null.
BlockArgument parameterIn(Value tensor, FuncOp kernel) {
  while (isReshaping(tensor.getDefiningOp()) ||
         isa_and_nonnull<SplatOp, ExtSIOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  auto parameter = dyn_cast<BlockArgument>(tensor);
  return parameter && parameter.getOwner() == &kernel.body().front()
             ? parameter
             : BlockArgument();
}

int64_t longestRun(Value tensor, const AxisInfo &axes) {
  int64_t longest = 1;
  for (int64_t dim = 0; dim < cast<ShapedType>(tensor.getType()).getRank();
       ++dim)
    longest = std::max(longest, axes.axisOf(tensor, dim).contiguity);
  return longest;
}

/// Of a tile with no known adjacent elements, the one stride that may be 1.
BlockArgument likelyUnitStride(Value pointers, FuncOp kernel,
                               const AxisInfo &axes) {
  auto tile = dyn_cast<RankedTensorType>(pointers.getType());
  if (!tile || tile.getRank() < 2 || longestRun(pointers, axes) > 1)
    return {};
  SetVector<Value> strides;
  for (Value value : dependenciesOf(pointers)) {
    auto product = value.getDefiningOp<MulIOp>();
    if (!product || !isa<RankedTensorType>(value.getType()))
      continue;
    for (unsigned side : {0, 1}) {
      BlockArgument stride = parameterIn(product->getOperand(side), kernel);
      if (stride && axes.axisOf(stride, 0).divisibility == 1 &&
          longestRun(product->getOperand(1 - side), axes) > 1)
        strides.insert(stride);
    }
  }
  return strides.size() == 1 ? cast<BlockArgument>(strides[0])
                             : BlockArgument();
}

bool isInDotLoop(Operation *op) {
  Operation *loop = loopAround(op);
  return loop && contains<DotOp>(loop);
}

/// The loads in dot loops that move at least a word at a time.
int64_t wideLoads(FuncOp kernel) {
  AxisInfo axes(kernel);
  int64_t count = 0;
  kernel->walk([&](LoadOp load) {
    auto tile = dyn_cast<RankedTensorType>(load.result().getType());
    count += tile && isInDotLoop(load) &&
             any_of(llvm::seq(tile.getRank()), [&](int64_t dim) {
               return axes.vectorWidth(load, dim) * elementBits(tile) >= 32;
             });
  });
  return count;
}

/// A load that depends on one of the `strides`, in a loop that stores; or null.
Operation *findLoadBesideStore(FuncOp kernel, ArrayRef<unsigned> strides) {
  Operation *found = nullptr;
  kernel->walk([&](LoadOp load) {
    SetVector<Value> inputs = dependenciesOf(load->getOperands());
    if (!found && pipelinerMayPassStore(load) &&
        any_of(strides, [&](unsigned index) {
          return inputs.contains(kernel.body().getArgument(index));
        }))
      found = load;
  });
  return found;
}

/// Puts the constant 1 in the place of `value`, and of what only repeats it.
void replaceByOne(Value value, Operation *before) {
  for (Operation *user : llvm::to_vector(value.getUsers()))
    if (isReshaping(user) || isa<SplatOp, ExtSIOp>(user))
      replaceByOne(user->getResult(0), user);
  IRBuilder builder(before);
  Value one = builder.constant(1, getElementTypeOrSelf(value));
  value.replaceAllUsesWith(isa<RankedTensorType>(value.getType())
                               ? splatLike(builder, one, value)
                               : one);
}

/// Makes `kernel` run the blocks of `fast` if all `strides` are 1.
void branchOn(FuncOp kernel, FuncOp fast, ArrayRef<unsigned> strides) {
  Block *entry = &kernel.body().front(), *quick = &fast.body().front();
  for (auto [copy, parameter] :
       zip(quick->getArguments(), entry->getArguments()))
    copy.replaceAllUsesWith(parameter);
  quick->eraseArguments(0, quick->getNumArguments());
  Block *general = entry->splitBlock(entry->begin());
  kernel.body().getBlocks().splice(general->getIterator(),
                                   fast.body().getBlocks());

  IRBuilder builder(kernel);
  builder.setInsertionPointToEnd(entry);
  Value all;
  for (unsigned index : strides) {
    Value stride = entry->getArgument(index);
    Value isOne = builder.compare(Compare::eq, stride,
                                  builder.constant(1, stride.getType()));
    all = all ? builder.binary<AndIOp>(all, isOne) : isOne;
  }
  builder.branch(all, quick, general);
}

struct GuessStridesPass : impl::GuessStridesBase<GuessStridesPass> {
  using GuessStridesBase::GuessStridesBase;

  void runOnOperation() override {
    if (FuncOp kernel = kernelOf(getOperation()))
      (void)run(kernel);
  }

  LogicalResult run(FuncOp kernel) {
    AxisInfo axes(kernel);
    SetVector<unsigned> strides;
    Operation *slow = nullptr;
    kernel->walk([&](Operation *op) {
      BlockArgument stride =
          isa<LoadOp, StoreOp>(op)
              ? likelyUnitStride(op->getOperand(0), kernel, axes)
              : BlockArgument();
      if (stride)
        strides.insert(stride.getArgNumber());
      if (stride && !slow && isa<LoadOp>(op) && isInDotLoop(op))
        slow = op;
    });
    if (!slow)
      return success();
    Decline decline{getArgument()};
    if (contains<ReduceOp, ScanOp>(kernel))
      return decline(
          slow, "another layout of this tile could change the order of a sum");
    if (Operation *load = findLoadBesideStore(kernel, strides.getArrayRef()))
      return decline(load, "once this load is wide, Triton's pipeliner would "
                           "move it across the loop's stores");

    FuncOp fast(OpBuilder(kernel).clone(*kernel));
    for (unsigned index : strides)
      replaceByOne(fast.body().getArgument(index),
                   &fast.body().front().front());
    bool pays = wideLoads(fast) > wideLoads(kernel);
    if (numStages)
      fast->walk([&](ForOp loop) {
        if (loop.numStages() > numStages ||
            (!loop.numStages() && contains<DotOp>(loop)))
          loop.setNumStages(numStages);
      });
    if (pays) {
      branchOn(kernel, fast, strides.getArrayRef());
      requireGlobalOrder(kernel);
    }
    fast->erase();
    if (!pays)
      return decline(slow, "with a stride of 1, its alignment or its mask "
                           "would still keep this load narrow");
    report(getArgument(), /*applied=*/true, slow->getLoc(),
           "a copy of the kernel with wide loads runs when " +
               Twine(strides.size()) + " of its strides are 1");
    return success();
  }
};

} // namespace
} // namespace warpweave::transforms
