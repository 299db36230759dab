// A loop with one load in flight needs a full SM to hide it, and one that
// reduces stands at a barrier most of the time.
#include "mlir/IR/IRMapping.h"
#include "warpweave/Analysis/ControlFlow.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Transforms/Folding.h"
#include "warpweave/Transforms/Fusion.h"
#include "warpweave/Transforms/Iterations.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"
#include "warpweave/Transforms/Sweeps.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_BATCHLOADS
#include "Transforms/Passes.h.inc"

namespace {

/// What a batch may load: 64 registers of a thread, and a quarter of an SM's.
constexpr int64_t kBytesOfThread = 256, kBytesOfCta = 64 << 10;

/// Writes several iterations, each op when it is first asked for.
class Unroller {
public:
  Unroller(ForOp loop, ForOp batch, int64_t count)
      : builder(batch), loop(loop), copies(count) {
    builder.setInsertionPointToEnd(&batch.body());
    copies.front().map(loop.carried(), batch.carried());
    for (auto [at, copy] : llvm::enumerate(copies))
      copy.map(loop.counter(),
               builder.binary<AddIOp>(
                   batch.counter(),
                   builder.constant(at * *constantInteger(loop.step()),
                                    loop.counter().getType())));
  }

  void write(size_t iteration, Operation *op) {
    if (!written.insert({op, iteration}).second)
      return;
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (operand.getParentBlock() == &loop.body())
          valueIn(iteration, operand);
    });
    builder.clone(*op, copies[iteration]);
  }

  /// Each iteration's operands are combined in their own order.
  void writeAsOne(ReduceOp reduction) {
    if (written.contains({reduction, 0}))
      return;
    unsigned width = reduction->getNumOperands();
    SmallVector<Value> operands, combined;
    SmallVector<Type> types;
    for (size_t at : llvm::seq(copies.size())) {
      for (Value operand : reduction->getOperands())
        operands.push_back(valueIn(at, operand));
      llvm::append_range(types, reduction->getResultTypes());
    }
    Operation *pattern = builder.clone(*reduction);
    pattern->setOperands(operands);
    Operation *all = builder.remake(pattern, types);
    pattern->erase();
    Block &old = reduction->getRegion(0).front();
    all->getRegion(0).getBlocks().clear();
    OpBuilder::InsertionGuard guard(builder);
    Block *body = builder.createBlock(&all->getRegion(0));
    for (size_t at : llvm::seq(2 * operands.size()))
      body->addArgument(old.getArgument(at % width).getType(), all->getLoc());
    for (size_t at : llvm::seq(copies.size())) {
      IRMapping own = copies[at];
      for (BlockArgument argument : old.getArguments()) {
        unsigned side = argument.getArgNumber() / width;
        own.map(argument,
                body->getArgument(side * operands.size() + at * width +
                                  argument.getArgNumber() % width));
      }
      for (Operation &op : llvm::drop_end(old))
        builder.clone(op, own);
      for (Value each : old.back().getOperands())
        combined.push_back(own.lookupOrDefault(each));
      copies[at].map(reduction->getResults(),
                     all->getResults().slice(at * width, width));
      written.insert({reduction, at});
    }
    builder.clone(old.back())->setOperands(combined);
  }

  void writeRest() {
    for (size_t at : llvm::seq(copies.size()))
      for (Operation &op : llvm::drop_end(loop.body()))
        write(at, &op);
    write(copies.size() - 1, loop.yield());
  }

private:
  Value valueIn(size_t iteration, Value value) {
    IRMapping &known = copies[iteration];
    if (isDefinedOutside(value, loop) || known.contains(value))
      return known.lookupOrDefault(value);
    if (Operation *op = value.getDefiningOp())
      write(iteration, op);
    else
      known.map(value, valueIn(iteration - 1,
                               loop.yield()->getOperand(positionOf(value))));
    return known.lookup(value);
  }

  IRBuilder builder;
  ForOp loop;
  SmallVector<IRMapping> copies;
  DenseSet<std::pair<Operation *, size_t>> written;
};

bool dependsWithin(ForOp loop, Operation *op,
                   function_ref<bool(Operation *)> test) {
  return any_of(dependenciesOf(op->getOperands()), [&](Value value) {
    Operation *source = value.getDefiningOp();
    return source && loop->isProperAncestor(source) && test(source);
  });
}

/// Those whose addresses wait for nothing.
SmallVector<LoadOp> earlyLoadsOf(ForOp loop) {
  return llvm::filter_to_vector(loop.body().getOps<LoadOp>(), [&](LoadOp load) {
    return !dependsWithin(loop, load, [](Operation *op) {
      return op->getNumRegions() || !isHoistable(op);
    });
  });
}

/// `dependenciesOf` does not see what a reduction's region captures.
bool canShareBarriers(ReduceOp reduction, ForOp loop) {
  bool captures = false;
  reduction->getRegion(0).walk([&](Operation *op) {
    captures |= any_of(op->getOperands(), [&](Value operand) {
      return operand.getParentBlock() == &loop.body();
    });
  });
  return !captures && reduction->getRegion(0).hasOneBlock() &&
         !dependsWithin(loop, reduction,
                        [&](Operation *op) { return op == reduction; });
}

struct BatchLoadsPass : impl::BatchLoadsBase<BatchLoadsPass> {
  using BatchLoadsBase::BatchLoadsBase;

  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    if (!kernel)
      return;
    SmallVector<ForOp> loops;
    kernel->walk([&](ForOp loop) {
      if (!isRemainder(loop) && !containsMma(loop) &&
          contains<LoadOp, LocalLoadOp>(loop) &&
          (loops.empty() || !loop->isAncestor(loops.back())))
        loops.push_back(loop);
    });
    for (ForOp loop : loops)
      (void)batch(loop, Decline(getArgument()));
    eraseDeadCode(kernel);
  }

  int64_t countFor(ForOp loop) {
    int64_t bytes = 0;
    loop->walk([&](Operation *op) {
      if (isa<LoadOp, LocalLoadOp>(op))
        bytes += byteSize(op->getResult(0).getType());
    });
    int64_t room =
        std::min(kBytesOfCta, kBytesOfThread * kWarpSize * numWarpsAt(loop));
    return llvm::bit_floor<uint64_t>(std::min<int64_t>(
        {count, room / bytes, tripCount(loop).value_or(count)}));
  }

  LogicalResult check(ForOp loop, Decline decline) {
    if (!Iterations::canCount(loop) ||
        elementBits(loop.counter().getType()) < 32 ||
        *constantInteger(loop.step()) > INT32_MAX / count)
      return decline(loop, "this loop does not count up by a constant");
    if (countFor(loop) < 2)
      return decline(
          loop,
          "two iterations do not fit in the registers, or the loop has one");
    if (Operation *sum = exact ? findFickleSum(loop) : nullptr)
      return decline(
          sum, "a copy of the loop could fuse this sum with another product");
    return failure(
        loop.body()
            .walk([&](Operation *op) -> WalkResult {
              if (effectOf(op) == Effect::None || isInternal(op) ||
                  isa<StoreOp, LocalLoadOp>(op) ||
                  (isa<LocalStoreOp>(op) && !contains<LocalLoadOp>(loop)) ||
                  effectOf(op) == Effect::GlobalRead)
                return success();
              return decline(op, "this is no plain load, store or arithmetic");
            })
            .wasInterrupted());
  }

  LogicalResult batch(ForOp loop, Decline decline) {
    if (failed(check(loop, decline)))
      return failure();
    SmallVector<LoadOp> loads = earlyLoadsOf(loop);
    if (loads.empty() && !contains<LocalLoadOp>(loop))
      return decline(loop, "each load of this loop waits for another");
    SmallVector<std::pair<Operation *, LoadOp>> pairs;
    loop->walk([&](StoreOp store) {
      for (LoadOp load : loads)
        if (!isInPlace(store, load))
          pairs.emplace_back(store, load);
    });
    Value isApart = testApart(loop, pairs, decline);
    if (!isApart)
      return failure();
    hideVanishingInits(loop);
    IRBuilder builder(loop);
    // A barrier of the first iteration may be what orders the second's load.
    if (!loads.empty() && mayStoreBefore(loop))
      builder.debugBarrier();
    int64_t iterations = countFor(loop);
    ForOp batch = loopAhead(builder, loop, iterations, isApart);
    takeCarriedOutOfReductions(loop);
    Unroller unroller(loop, batch, iterations);
    for (int64_t at : llvm::seq(iterations))
      for (LoadOp load : loads)
        unroller.write(at, load);
    // Their barriers may be what orders the stores.
    for (ReduceOp reduction : loop.body().getOps<ReduceOp>())
      if (!contains<StoreOp>(loop) && canShareBarriers(reduction, loop))
        unroller.writeAsOne(reduction);
    unroller.writeRest();
    loop->setOperand(0, batch.upper());
    loop->setOperands(ForOp::kBounds, batch->getNumResults(),
                      batch->getResults());
    setRemainder(loop);
    report(getArgument(), /*applied=*/true, loop.getLoc(),
           Twine(iterations) + " iterations start their loads together");
    return success();
  }

  static bool mayStoreBefore(ForOp loop) {
    return loop->getParentOfType<FuncOp>()
        ->walk([&](Operation *op) {
          return WalkResult(failure(!op->getNumRegions() && !isInternal(op) &&
                                    effectOf(op) >= Effect::GlobalWrite &&
                                    opsFrom(op).contains(loop)));
        })
        .wasInterrupted();
  }

  /// Over the whole batches, and with no body yet.
  static ForOp loopAhead(IRBuilder &builder, ForOp loop, int64_t iterations,
                         Value isApart) {
    Type type = loop.counter().getType();
    int64_t step = *constantInteger(loop.step());
    Value stride = builder.constant(step * iterations, type);
    Value length = builder.binary<AddIOp>(
        builder.binary<SubIOp>(loop.upper(), loop.lower()),
        builder.constant(step - 1, type));
    Value whole =
        builder.binary<MulIOp>(builder.binary<DivUIOp>(length, stride), stride);
    Value runs = builder.binary<AndIOp>(
        isApart, builder.compare(Compare::slt, loop.lower(), loop.upper()));
    Value end = builder.select(
        runs, builder.binary<AddIOp>(loop.lower(), whole), loop.lower());
    return builder.forLoop(loop.lower(), end, stride, loop.inits());
  }
};

} // namespace
} // namespace warpweave::transforms
