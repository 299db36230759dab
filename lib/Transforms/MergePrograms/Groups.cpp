// Which of a CTA's programs run together. Their scalars are computed anew for
// each run, so that none holds a register across another's loops.
#include "MergePrograms.h"
#include "mlir/IR/IRMapping.h"

namespace warpweave::transforms {
namespace {

/// One program's way to the body, with a predicate for each block.
class Prologue {
public:
  Prologue(IRBuilder &builder, Merger &merger, ValueRange arguments, Value id,
           Value isDue)
      : builder(builder), kernel(*merger.kernel), needed(merger.scalars) {
    scalars.map(kernel.function.body().getArguments(), arguments);
    kernel.function->walk([&](ProgramIdOp op) {
      if (op.axis() == kernel.axis)
        scalars.map(op.result(), id);
    });
    for (Block *block : llvm::drop_end(kernel.blocks))
      needed.insert_range(block->back().getOperands());
    for (Block *exit : kernel.exits)
      for (Operation &op : *exit)
        needed.insert_range(op.getOperands());
    for (size_t i = 0; i < needed.size(); ++i)
      if (Operation *op = needed[i].getDefiningOp())
        needed.insert_range(inputsOf(op));
    reached[kernel.blocks.front()] = isDue;
    for (Block *block : kernel.blocks)
      run(block);
    for (Block *exit : kernel.exits)
      storeOnExit(exit);
  }

  Value reachesBody() { return reached[kernel.blocks.back()]; }

  /// They are 0 where the program has returned.
  IRMapping scalars;

private:
  Value compute(Value value, IRMapping &known) {
    if (!known.contains(value)) {
      for (Value input : inputsOf(value.getDefiningOp()))
        compute(input, known);
      builder.clone(*value.getDefiningOp(), known);
    }
    return known.lookup(value);
  }

  Value zero(Type type) {
    return isa<FloatType>(type) ? builder.real(0, type)
                                : builder.constant(0, type);
  }

  /// Tensors, pointers and what the arguments alone give are computed again
  /// where they are used, so that Triton still sees what they are.
  void run(Block *block) {
    SmallVector<Value> exported;
    for (Value value : needed)
      if (value.getParentBlock() == block && !scalars.contains(value) &&
          kernel.isScalarOfProgram(value))
        exported.push_back(value);
    size_t count = exported.size();
    if (block != kernel.blocks.back())
      llvm::append_range(exported, block->back().getOperands());

    IfOp branch =
        builder.ifElse(reached[block], ValueRange(exported).getTypes());
    IRMapping known = scalars;
    for (Region &side : branch->getRegions()) {
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPointToEnd(&side.front());
      builder.make<YieldOp>({}, llvm::map_to_vector(exported, [&](Value value) {
                              return side.getRegionNumber()
                                         ? zero(value.getType())
                                         : compute(value, known);
                            }));
    }
    scalars.map(ArrayRef(exported).take_front(count), branch->getResults());
    if (block != kernel.blocks.back())
      leave(block, branch->getResults().drop_front(count));
  }

  /// A program that has left is not due again, so this happens once.
  void storeOnExit(Block *exit) {
    IfOp branch = builder.ifElse(reached[exit], {});
    builder.yield(branch.elseBlock(), {});
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(&branch.thenBlock());
    IRMapping known = scalars;
    for (Operation &op : *exit) {
      if (!isa<StoreOp>(&op))
        continue;
      for (Value operand : op.getOperands())
        compute(operand, known);
      builder.clone(op, known);
    }
    builder.yield(branch.thenBlock(), {});
  }

  void leave(Block *block, ValueRange operands) {
    Value taken = reached[block];
    auto branch = dyn_cast<CondBranchOp>(&block->back());
    if (!branch)
      return enter(block->getSuccessor(0), taken, operands);
    Value first = builder.binary<AndIOp>(taken, operands[0]);
    Value second = builder.binary<XOrIOp>(taken, first);
    enter(block->getSuccessor(0), first,
          operands.slice(1, branch.arguments(0).size()));
    enter(block->getSuccessor(1), second,
          operands.take_back(branch.arguments(1).size()));
  }

  void enter(Block *block, Value taken, ValueRange arguments) {
    Value before = reached[block];
    reached[block] = before ? builder.binary<OrIOp>(before, taken) : taken;
    for (auto [argument, value] : zip(block->getArguments(), arguments))
      scalars.map(Value(argument),
                  before
                      ? builder.select(taken, value, scalars.lookup(argument))
                      : value);
  }

  IRBuilder &builder;
  Kernel &kernel;
  SetVector<Value> needed;
  DenseMap<Block *, Value> reached;
};

Value haveSameBits(IRBuilder &builder, Value a, Value b) {
  if (auto real = dyn_cast<FloatType>(a.getType())) {
    Type bits = builder.getIntegerType(real.getWidth());
    a = builder.convert<BitcastOp>(a, bits);
    b = builder.convert<BitcastOp>(b, bits);
  }
  return builder.compare(Compare::eq, a, b);
}

/// A bit for each of this CTA's programs. The last group may be short.
Value programsOf(IRBuilder &builder, int64_t axis, int64_t slots, Value all,
                 Value &first) {
  Value size = builder.i32(slots), one = builder.i32(1);
  Value id = builder.programId(axis);
  Value last = builder.binary<DivUIOp>(builder.binary<SubIOp>(all, one), size);
  first = builder.binary<MulIOp>(builder.binary<MinSIOp>(id, last), size);
  Value count =
      builder.binary<MinSIOp>(builder.binary<SubIOp>(all, first), size);
  Value bits = builder.binary<SubIOp>(builder.binary<ShLIOp>(one, count), one);
  Value leads = builder.compare(Compare::sle, id, last);
  return builder.select(leads, bits, builder.i32(0));
}

} // namespace

void forEachGroup(IRBuilder &builder, Merger &merger, ValueRange arguments,
                  Value programs, function_ref<void(Group &)> body) {
  OpBuilder::InsertionGuard guard(builder);
  int64_t slots = merger.kernel->slots;
  Value first, zero = builder.i32(0);
  Value due = programsOf(builder, merger.kernel->axis, slots, programs, first);
  // With no keys, all programs agree.
  WhileOp loop = merger.keys.empty() && merger.firstRows.empty()
                     ? WhileOp()
                     : builder.whileLoop(due);
  if (loop) {
    builder.setInsertionPointToEnd(&loop->getRegion(0).front());
    due = loop->getRegion(0).getArgument(0);
    builder.make<ConditionOp>({},
                              {builder.compare(Compare::ne, due, zero), due});
    builder.setInsertionPointToEnd(&loop->getRegion(1).front());
    due = loop->getRegion(1).getArgument(0);
  }

  Group group;
  SmallVector<Value> alive;
  for (int64_t slot = 0; slot < slots; ++slot) {
    Value id = builder.binary<AddIOp>(first, builder.i32(slot));
    Value bit = builder.binary<AndIOp>(due, builder.i32(1 << slot));
    Prologue prologue(builder, merger, arguments, id,
                      builder.compare(Compare::ne, bit, zero));
    alive.push_back(prologue.reachesBody());
    group.owners.push_back(builder.i32(slot));
    for (Value scalar : merger.scalars)
      group.scalars[scalar].push_back(prologue.scalars.lookup(scalar));
  }

  auto ofFirst = [&](ArrayRef<Value> values) {
    Value chosen = values.back();
    for (int64_t slot = slots - 2; slot >= 0; --slot)
      chosen = builder.select(alive[slot], values[slot], chosen);
    return chosen;
  };
  SmallVector<Value> joins = alive;
  auto agreeOn = [&](MutableArrayRef<Value> values) {
    Value leader = ofFirst(values);
    for (auto [join, value] : zip(joins, values)) {
      join = builder.binary<AndIOp>(join, haveSameBits(builder, value, leader));
      value = leader;
    }
    return leader;
  };
  for (Value row : merger.firstRows) {
    SmallVector<Value> tops = group.scalars[row];
    for (auto [slot, top] : llvm::enumerate(tops))
      top = builder.binary<SubIOp>(top, builder.i32(slot * merger.rows));
    group.tops[row] = agreeOn(tops);
  }
  for (Value key : merger.keys)
    agreeOn(group.scalars[key]);
  auto fillIn = [&](SmallVector<Value> &values) {
    Value leader = ofFirst(values);
    for (auto [join, value] : zip(joins, values))
      value = builder.select(join, value, leader);
  };
  fillIn(group.owners);
  for (Value scalar : merger.scalars)
    if (!merger.keys.contains(scalar))
      fillIn(group.scalars[scalar]);

  Value left = zero;
  for (int64_t slot = 0; slot < slots; ++slot) {
    Value waits = builder.binary<XOrIOp>(alive[slot], joins[slot]);
    left = builder.binary<OrIOp>(
        left, builder.select(waits, builder.i32(1 << slot), zero));
  }
  IfOp run = builder.ifElse(ofFirst(alive), {});
  if (loop)
    builder.make<YieldOp>({}, left);
  builder.yield(run.elseBlock(), {});
  builder.setInsertionPointToEnd(&run.thenBlock());
  body(group);
  builder.yield(run.thenBlock(), {});
}

} // namespace warpweave::transforms
