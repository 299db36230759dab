#include "warpweave/Transforms/Loops.h"

#include "mlir/IR/IRMapping.h"

namespace warpweave {
namespace {

/// The same op with more operands and results.
Operation *widen(Operation *op, ValueRange operands, TypeRange results) {
  SmallVector<Type> types(op->getResultTypes());
  llvm::append_range(types, results);
  Operation *wider = IRBuilder(op).remake(op, types);
  wider->insertOperands(wider->getNumOperands(), operands);
  op->replaceAllUsesWith(wider->getResults().drop_back(results.size()));
  op->erase();
  return wider;
}

void appendOperands(Operation *op, ValueRange values) {
  op->insertOperands(op->getNumOperands(), values);
}

class Rotation {
public:
  Rotation(ForOp loop, const DenseSet<Operation *> &late,
           ArrayRef<Operation *> order)
      : loop(loop), late(late), order(order), builder(loop) {
    for (BlockArgument carried : loop.carried()) {
      Operation *source = yielded(carried).getDefiningOp();
      if (late.contains(source))
        lateCarried.insert(carried);
    }
    auto noteUses = [&](Operation *user) {
      for (Value value : user->getOperands())
        if (value.getParentBlock() == &loop.body() &&
            !late.contains(value.getDefiningOp()) &&
            !lateCarried.contains(value))
          crossing.insert(value);
    };
    for (Operation *op : order)
      if (late.contains(op))
        op->walk(noteUses);
  }

  void run() {
    SmallVector<Value> state(loop.inits());
    state =
        emitIteration(loop.lower(), state, /*early=*/true, /*previous=*/false);

    ForOp steady =
        builder.forLoop(builder.binary<AddIOp>(loop.lower(), loop.step()),
                        loop.upper(), loop.step(), state);
    steady.takeComparisonFrom(loop);
    builder.setInsertionPointToEnd(&steady.body());
    builder.yield(steady.body(), emitIteration(steady.counter(),
                                               steady.carried(), true, true));

    builder.setInsertionPointAfter(steady);
    state = emitIteration({}, steady->getResults(), false, true);
    loop->replaceAllUsesWith(ArrayRef(state).take_front(loop->getNumResults()));
    loop->erase();
  }

private:
  Value yielded(BlockArgument carried) {
    return loop.yield()->getOperand(positionOf(carried));
  }

  /// Emits the early ops of iteration `counter` and the late ops of the
  /// iteration before. A state is the loop's carried values, then the crossing
  /// ones.
  SmallVector<Value> emitIteration(Value counter, ValueRange state, bool early,
                                   bool previous) {
    IRMapping now, before;
    now.map(Value(loop.counter()), counter);
    now.map(loop.carried(), state);
    before.map(loop.carried(), state);
    before.map(crossing, state.drop_front(loop.carried().size()));
    for (Operation *op : order)
      if (late.contains(op) ? previous : early)
        builder.clone(*op, late.contains(op) ? before : now);

    SmallVector<Value> next;
    for (auto [carried, value] : zip(loop.carried(), state)) {
      bool isLate = lateCarried.contains(carried);
      next.push_back(
          (isLate ? previous : early)
              ? (isLate ? before : now).lookupOrDefault(yielded(carried))
              : value);
    }
    if (early)
      for (Value value : crossing)
        next.push_back(now.lookup(value));
    return next;
  }

  ForOp loop;
  const DenseSet<Operation *> &late;
  ArrayRef<Operation *> order;
  IRBuilder builder;
  DenseSet<Value> lateCarried;
  /// What the late ops take from the early ones of their iteration.
  SetVector<Value> crossing;
};

} // namespace

ForOp appendCarried(ForOp loop, ValueRange inits) {
  ForOp wider(widen(loop, inits, inits.getTypes()));
  for (Value init : inits)
    appendOperands(wider.yield(),
                   wider.body().addArgument(init.getType(), wider.getLoc()));
  return wider;
}

WhileOp appendCarried(WhileOp loop, ValueRange inits) {
  WhileOp wider(widen(loop, inits, inits.getTypes()));
  for (Region &region : wider->getRegions())
    for (Value init : inits)
      appendOperands(&region.front().back(),
                     region.addArgument(init.getType(), wider.getLoc()));
  return wider;
}

IfOp appendResults(IfOp branch, ValueRange values) {
  IfOp wider(widen(branch, {}, values.getTypes()));
  for (Region &region : wider->getRegions()) {
    if (region.empty())
      IRBuilder(wider).yield(region.emplaceBlock(), {});
    appendOperands(&region.front().back(), values);
  }
  return wider;
}

IfOp guardLoop(ForOp loop) {
  IRBuilder builder(loop);
  IfOp guard = builder.ifElse(
      builder.compare(loop.isUnsigned() ? Compare::ult : Compare::slt,
                      loop.lower(), loop.upper()),
      loop->getResultTypes());
  loop->replaceAllUsesWith(guard->getResults());
  loop->moveBefore(&guard.thenBlock(), guard.thenBlock().end());
  builder.yield(guard.thenBlock(), loop->getResults());
  builder.yield(guard.elseBlock(), loop.inits());
  return guard;
}

Value repeatInLoop(OpBuilder &builder, Value value, ForOp loop,
                   IRMapping &copies) {
  Operation *op = value.getDefiningOp();
  if (op && loop->isAncestor(op) && !copies.contains(value)) {
    for (Value operand : op->getOperands())
      repeatInLoop(builder, operand, loop, copies);
    builder.clone(*op, copies);
  }
  return copies.lookupOrDefault(value);
}

bool canRotate(ForOp loop, const DenseSet<Operation *> &late) {
  auto isLate = [&](Operation *user) {
    return late.contains(loop.body().findAncestorOpInBlock(*user));
  };
  for (Operation *op : late)
    for (OpOperand &use : op->getUses())
      if (use.getOwner() == loop.yield()
              ? !all_of(loop.carried()[use.getOperandNumber()].getUsers(),
                        isLate)
              : !isLate(use.getOwner()))
        return false;
  return true;
}

void rotateLoop(ForOp loop, const DenseSet<Operation *> &late,
                ArrayRef<Operation *> order) {
  guardLoop(loop);
  Rotation(loop, late, order).run();
}

} // namespace warpweave
