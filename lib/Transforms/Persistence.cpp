// Several programs in one CTA: the producer loads the next program's tiles
// while the consumer finishes this one's.
//
// The grid stays as the user launched it, and no CTA counts on starting with
// the others: another stream may hold some SMs. So the first CTAs that fit on
// the GPU share half of the programs, the next ones half of the rest, and so on
// down to one program each. The GPU hands out these shares as SMs come free,
// and the CTAs that are left over exit at once.
#include "warpweave/Transforms/Persistence.h"

#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Analysis/Programs.h"
#include "warpweave/Dialect/Pipe/Pipe.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/IR/Multicast.h"
#include "warpweave/Transforms/DependentLaunch.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_MAKEPERSISTENT
#include "Transforms/Passes.h.inc"

namespace {

constexpr int kAxes = 3, kGroupWidth = 16;

/// In a larger grid, which 32 bits might not number, each CTA runs its own.
constexpr int64_t kLargestSharedGrid = int64_t(1) << 30;

/// A reduction counts as varying: it cannot stand ahead of the programs' loop.
bool variesByProgram(ValueRange values) {
  return dependsOn<ProgramIdOp, LoadOp, DescriptorLoadOp>(values) ||
         any_of(dependenciesOf(values), takesAllWarps);
}

bool differsInWork(Operation *op) {
  return isa<ForOp, IfOp, WhileOp>(op) && containsMma(op) &&
         (isa<WhileOp>(op) || variesByProgram(op->getOperands().take_front(
                                  isa<ForOp>(op) ? ForOp::kBounds : 1)));
}

/// Takes every second whole wave from its end, so that no CTA always gets the
/// longer programs.
Value backAndForth(IRBuilder &builder, Value number, Value end,
                   Value resident) {
  Value one = builder.i32(1), wave = builder.binary<DivUIOp>(number, resident);
  Value start = builder.binary<MulIOp>(wave, resident);
  Value last =
      builder.binary<SubIOp>(builder.binary<AddIOp>(start, resident), one);
  Value turns = builder.binary<AndIOp>(
      builder.compare(Compare::eq, builder.binary<AndIOp>(wave, one), one),
      builder.compare(Compare::ult, last, end));
  Value place = builder.binary<SubIOp>(number, start);
  return builder.select(turns, builder.binary<SubIOp>(last, place), number);
}

/// Renumbers a plane of programs in groups across axis 0. Those that run at
/// once then cover a square, whose operands fit in L2.
void goInGroups(IRBuilder &builder, Value *ids, const Value *sizes) {
  Value number =
      builder.binary<AddIOp>(builder.binary<MulIOp>(ids[1], sizes[0]), ids[0]);
  Value width = builder.binary<MinUIOp>(builder.i32(kGroupWidth), sizes[0]);
  Value perGroup = builder.binary<MulIOp>(width, sizes[1]);
  Value start =
      builder.binary<MulIOp>(builder.binary<DivUIOp>(number, perGroup), width);
  width =
      builder.binary<MinUIOp>(width, builder.binary<SubIOp>(sizes[0], start));
  number = builder.binary<RemUIOp>(number, perGroup);
  ids[0] =
      builder.binary<AddIOp>(start, builder.binary<RemUIOp>(number, width));
  ids[1] = builder.binary<DivUIOp>(number, width);
}

/// The waves of programs that are left when the CTAs of `round` start. Halving
/// rounds up, so that a share which starts a round late still ends in time.
Value wavesLeft(IRBuilder &builder, Value waves, Value round) {
  Value one = builder.i32(1), later = builder.binary<SubIOp>(waves, one);
  auto shifted = [&](Value value) {
    return builder.binary<ShRUIOp>(
        value, builder.binary<MinUIOp>(round, builder.i32(31)));
  };
  // The last wave is gone one round after halving has stopped.
  Value lastIsLeft = builder.compare(
      Compare::ne,
      shifted(builder.binary<OrIOp>(builder.binary<AddIOp>(later, later), one)),
      builder.i32(0));
  return builder.binary<AddIOp>(
      shifted(later), builder.convert<ExtUIOp>(lastIsLeft, waves.getType()));
}

/// The first program of the CTA `own`, and the end of those that it takes in
/// steps of `resident`.
std::pair<Value, Value> shareOf(IRBuilder &builder, Value own, Value total,
                                Value resident) {
  Value one = builder.i32(1);
  Value waves = builder.binary<AddIOp>(
      builder.binary<DivUIOp>(builder.binary<SubIOp>(total, one), resident),
      one);
  Value round = builder.binary<DivUIOp>(own, resident);
  auto startOf = [&](Value round) {
    return builder.binary<MulIOp>(
        builder.binary<SubIOp>(waves, wavesLeft(builder, waves, round)),
        resident);
  };
  return {builder.binary<AddIOp>(startOf(round),
                                 builder.binary<RemUIOp>(own, resident)),
          builder.binary<MinUIOp>(startOf(builder.binary<AddIOp>(round, one)),
                                  total)};
}

void loopOverPrograms(FuncOp kernel, int64_t ctasPerSm, bool grouped) {
  bool isUneven = false;
  kernel->walk([&](Operation *op) { isUneven |= differsInWork(op); });
  Block &entry = kernel.body().front();
  auto ops = llvm::to_vector(llvm::make_pointer_range(entry));
  if (leadingWait(kernel))
    ops.erase(ops.begin());
  IRBuilder builder(ops.pop_back_val());
  builder.location = kernel.getLoc();

  Value ids[kAxes], sizes[kAxes];
  Value own = builder.i32(0), total = builder.constant(1, builder.getI64Type());
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    ids[axis] = builder.programId(axis);
    sizes[axis] = builder.numPrograms(axis);
    own = builder.binary<AddIOp>(builder.binary<MulIOp>(own, sizes[axis]),
                                 ids[axis]);
    total = builder.binary<MulIOp>(
        total, builder.convert<ExtUIOp>(sizes[axis], total.getType()));
  }
  Value shared =
      builder.compare(Compare::ule, total,
                      builder.constant(kLargestSharedGrid, total.getType()));
  Value resident =
      builder.binary<MulIOp>(builder.smCount(), builder.i32(ctasPerSm));
  // The CTAs of a pair must get neighbouring programs, and as many.
  if (containsMulticast(kernel))
    resident = builder.binary<AndIOp>(
        builder.binary<AddIOp>(resident, builder.i32(1)), builder.i32(~1));
  auto [first, end] = shareOf(
      builder, builder.select(shared, own, builder.i32(0)),
      builder.select(shared, builder.convert<TruncIOp>(total, own.getType()),
                     builder.i32(1)),
      resident);

  IfOp works = builder.ifElse(builder.compare(Compare::slt, first, end), {});
  builder.yield(works.elseBlock(), {});
  builder.setInsertionPointToEnd(&works.thenBlock());
  ForOp loop = builder.forLoop(first, end, resident, {});
  builder.yield(works.thenBlock(), {});

  builder.setInsertionPointToEnd(&loop.body());
  Value rest = isUneven ? backAndForth(builder, loop.counter(), end, resident)
                        : loop.counter();
  Value dealt[kAxes];
  for (int axis = 0; axis < kAxes; ++axis) {
    dealt[axis] =
        axis + 1 < kAxes ? builder.binary<RemUIOp>(rest, sizes[axis]) : rest;
    rest = builder.binary<DivUIOp>(rest, sizes[axis]);
  }
  if (grouped)
    goInGroups(builder, dealt, sizes);
  for (int axis = 0; axis < kAxes; ++axis)
    ids[axis] = builder.select(shared, dealt[axis], ids[axis]);
  for (Operation *op : ops)
    op->moveBefore(&loop.body(), loop.body().end());
  builder.yield(loop.body(), {});
  loop.body().walk([&](ProgramIdOp id) {
    id.result().replaceAllUsesWith(ids[id.axis()]);
    id->erase();
  });

  // What all programs share is computed once, descriptors above all.
  for (Operation &op : llvm::make_early_inc_range(loop.body()))
    if (isHoistable(&op) && !isa<RankedTensorType>(op.getResult(0).getType()) &&
        all_of(op.getOperands(),
               [&](Value value) { return isDefinedOutside(value, loop); }))
      op.moveBefore(loop);
  setPersistent(loop, true);
}

struct MakePersistentPass : impl::MakePersistentBase<MakePersistentPass> {
  using MakePersistentBase::MakePersistentBase;

  void runOnOperation() override {
    FuncOp kernel = kernelOf(getOperation());
    if (pipe::ScheduleAttr schedule = pipe::scheduleOf(kernel)) {
      if (schedule.getPersistent())
        loopOverPrograms(kernel, schedule.getCtasPerSm(),
                         schedule.getGrouped());
    } else if (kernel && succeeded(checkPersistence(kernel, uneven,
                                                    Decline(getArgument())))) {
      loopOverPrograms(kernel, std::max<int>(1, ctasPerSm), grouped);
      requireGlobalOrder(kernel);
      report(getArgument(), /*applied=*/true, kernel.getLoc(),
             "a CTA runs several programs");
    }
  }
};

/// Why no CTA may run two programs that have this op; or nothing.
StringRef obstacleIn(Operation *op, bool uneven) {
  if (effectOf(op) == Effect::Ordered)
    return "this may signal or wait for another program";
  if (mayReadSpecialRegister(op))
    return "this PTX may ask which CTA it runs in";
  if (!uneven && differsInWork(op))
    return "programs may differ in work here, and are dealt out evenly";
  if (isa<MakeDescriptorOp>(op) &&
      (!isa<FuncOp>(op->getParentOp()) || variesByProgram(op->getOperands()) ||
       dependsOn<ForOp, IfOp, WhileOp>(op->getOperands())))
    return "this descriptor cannot be made once for all programs";
  return {};
}

} // namespace

LogicalResult checkPersistence(FuncOp kernel, bool uneven, Decline decline) {
  const Target *target = targetOf(kernel);
  if (!target || target->backend != "cuda" || numCtasOf(moduleOf(kernel)) > 1)
    return decline(kernel, "it takes single CTAs on one of NVIDIA's targets");
  return checkPrograms(kernel, uneven, decline);
}

LogicalResult checkPrograms(FuncOp kernel, bool uneven, Decline decline) {
  if (!kernel.body().hasOneBlock())
    return decline(kernel, "a program may return early");
  if (kernel.body().front().back().getNumOperands())
    return decline(kernel, "the function returns a value, so it is no kernel");
  if (Operation *wait = findWaitForPrograms(kernel))
    return decline(wait, "a program may wait for another here");
  WalkResult walk = kernel.body().walk([&](Operation *op) -> WalkResult {
    if (uneven && op == leadingWait(kernel))
      return success();
    StringRef obstacle = obstacleIn(op, uneven);
    return obstacle.empty() ? success() : decline(op, obstacle);
  });
  return failure(walk.wasInterrupted());
}

} // namespace warpweave::transforms
