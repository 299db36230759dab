// Each CTA of a cluster runs the whole program, but only its window of the
// loops. It sends each block's reductions to all CTAs, which then fold them
// into the carried values in stock's order.
#include "Rows.h"
#include "mlir/IR/IRMapping.h"
#include "warpweave/Analysis/Programs.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Transforms/Indices.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Sweeps.h"

namespace warpweave::transforms {
namespace {

bool isSingle(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return !tensor || tensor.getNumElements() == 1;
}

/// How an iteration changes what its loop carries.
struct Fold {
  explicit Fold(ForOp loop) {
    steps.insert(loop.yield());
    for (size_t i = 0; i < steps.size(); ++i) {
      for (Value operand : steps[i]->getOperands()) {
        Operation *op = operand.getDefiningOp();
        if (!op || !loop->isAncestor(op))
          continue;
        if (isa<ReduceOp>(op) && operand.getType().isIntOrFloat() &&
            elementBits(operand.getType()) == 32)
          partials.insert(operand);
        else if (isHoistable(op) && isSingle(operand.getType()))
          steps.insert(op);
        else
          obstacle = op;
      }
    }
    SetVector<Value> late(llvm::from_range, loop.carried());
    for (size_t i = 0; i < late.size(); ++i) {
      for (Operation *user : late[i].getUsers()) {
        late.insert_range(user->getResults());
        obstacle = steps.contains(user) ? obstacle : user;
      }
    }
  }

  SetVector<Operation *> steps;
  SetVector<Value> partials;
  /// An op that makes a block wait for those before it.
  Operation *obstacle = nullptr;
};

LogicalResult checkLoop(ForOp loop, Decline decline) {
  OwningOpRef<Operation *> copy = IRBuilder(loop).clone(*loop);
  takeCarriedOutOfReductions(ForOp(*copy));
  if (Operation *obstacle = Fold(ForOp(*copy)).obstacle)
    return decline(obstacle, "not over a cluster: the loop carries more than "
                             "what a block's reductions give");
  int stores = 0;
  return failure(
      loop->walk([&](StoreOp store) -> WalkResult {
            if (++stores == 1 && store->getParentOp() == loop &&
                movesByBlocks(store))
              return success();
            return decline(
                store,
                "not over a cluster: two iterations may store to one element");
          })
          .wasInterrupted());
}

void meet(IRBuilder builder) {
  builder.arriveInCluster(/*releases=*/true);
  builder.waitForCluster();
}

} // namespace

LogicalResult checkCluster(FuncOp kernel, const Sweep &sweep, Decline decline) {
  if (!kernel.body().hasOneBlock() ||
      sweep.loops.front()->getParentOp() != kernel)
    return decline(kernel, "not over a cluster: a program may skip its loops");
  auto check = [&](Operation *op) -> LogicalResult {
    if (op == kernel || (!mayReadSpecialRegister(op) &&
                         (effectOf(op) == Effect::None ||
                          isa<LoadOp, StoreOp, BarrierOp, ReturnOp>(op))))
      return success();
    return decline(
        op, "not over a cluster: this is no plain load, store or arithmetic");
  };
  if (kernel->walk([&](Operation *op) { return WalkResult(check(op)); })
          .wasInterrupted())
    return failure();
  for (Operation &op : kernel.body().front())
    if (op.getNumRegions() && contains<StoreOp>(&op) &&
        !llvm::is_contained(sweep.loops, ForOp(&op)) &&
        contains<ForOp, WhileOp>(&op))
      return decline(&op,
                     "not over a cluster: one CTA would run this loop alone");
  if (!all_of(sweep.loops,
              [&](ForOp loop) { return succeeded(checkLoop(loop, decline)); }))
    return failure();
  return isApart(kernel) ? success()
                         : decline(kernel, "not over a cluster: another CTA "
                                           "could store ahead of a load");
}

Cluster::Cluster(FuncOp kernel, int64_t ctas, int64_t blocks)
    : kernel(kernel), ctas(ctas), blocks(blocks) {
  IRBuilder builder(&kernel.body().front().front());
  rank = builder.rankInCluster();
  builder.arriveInCluster(/*releases=*/false);
}

ValueRange Cluster::combine(ForOp own, ForOp loop, const Window &window) {
  own->walk([&](StoreOp store) { divided.insert(store); });
  // No CTA may store to another before that has started.
  if (!std::exchange(hasMet, true))
    IRBuilder(own).waitForCluster();
  takeCarriedOutOfReductions(own);
  Fold fold(own);
  IRBuilder builder(loop), start(rank.getDefiningOp());
  if (!fold.partials.empty())
    meet(builder);
  ForOp all =
      builder.forLoop(loop.lower(), window.upper, loop.step(), loop.inits());
  auto slotAt = [&](IRBuilder &at, Value buffer, Value counter) {
    Value slot = at.binary<DivUIOp>(at.binary<SubIOp>(counter, window.lower),
                                    loop.step());
    return at.index(buffer, slot.getType().isInteger(32)
                                ? slot
                                : at.convert<TruncIOp>(slot, at.getI32Type()));
  };
  builder.setInsertionPointToEnd(&all.body());
  IRMapping copies;
  copies.map(own.body().getArguments(), all.body().getArguments());
  for (Value partial : fold.partials) {
    MLIRContext *context = kernel.getContext();
    // From the start, or it could share memory that a slower CTA still uses.
    Value buffer =
        start.allocate(MemDesc::shared({1}, partial.getType(),
                                       Layout::unswizzled(context, {0}))
                           .times(ctas * blocks));
    IRBuilder sender(own.yield());
    sender.storeToCluster(partial, slotAt(sender, buffer, own.counter()), ctas);
    Type single = RankedTensorType::get(
        {1}, partial.getType(),
        Layout::blocked(context, {1}, {kWarpSize}, {numWarpsAt(kernel)}, {0}));
    Value sent = builder.convert<LocalLoadOp>(
        slotAt(builder, buffer, all.counter()), single);
    copies.map(partial, builder.convert<UnsplatOp>(sent, partial.getType()));
    IRBuilder(loop).make<LocalDeallocOp>({}, buffer);
  }
  builder.make<YieldOp>(
      {}, llvm::map_to_vector(own.yield()->getOperands(), [&](Value next) {
        return repeatInLoop(builder, next, own, copies);
      }));
  return all->getResults();
}

void Cluster::finish() {
  // A loop and its copy store to different blocks.
  Operation *previous = nullptr;
  for (Operation &op : kernel.body().front()) {
    if (!contains<StoreOp>(&op))
      continue;
    bool isRest = previous && isa<ForOp>(previous) && isRemainder(&op);
    if (previous && !isRest)
      meet(IRBuilder(&op));
    previous = &op;
  }
  kernel->walk([&](Operation *op) {
    IRBuilder builder = IRBuilder::after(op);
    if (auto store = dyn_cast<StoreOp>(op); store && !divided.contains(op)) {
      builder.setInsertionPoint(op);
      Value mask = builder.compare(Compare::eq, rank, builder.i32(0));
      if (isa<RankedTensorType>(store.stored().getType()))
        mask = splatLike(builder, mask, store.stored());
      store.setMask(store.mask() ? builder.binary<AndIOp>(store.mask(), mask)
                                 : mask);
    } else if (isa<ProgramIdOp, NumProgramsOp>(op) &&
               ProgramIdOp(op).axis() == 0) {
      Value programs =
          builder.binary<DivUIOp>(op->getResult(0), builder.i32(ctas));
      op->getResult(0).replaceAllUsesExcept(programs, programs.getDefiningOp());
    }
  });
  setClusterSize(kernel, ctas);
}

} // namespace warpweave::transforms
