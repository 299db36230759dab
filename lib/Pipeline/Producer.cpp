// Writes the producer: the range's control flow, the addresses and the copies.
#include "Sides.h"
#include "warpweave/IR/Multicast.h"
#include "llvm/ADT/TypeSwitch.h"

namespace warpweave {
namespace {

using OpRange = llvm::iterator_range<Block::iterator>;

class ProducerEmitter {
public:
  ProducerEmitter(const Plan &plan, const Slice &slice, ValueRange rings,
                  Value opaqueZero, Block &block)
      : plan(plan), slice(slice), rings(rings), builder(plan.range.first),
        preamble(plan.range.first), opaqueZero(opaqueZero) {
    builder.setInsertionPointToEnd(&block);
    preamble.setInsertionPoint(builder.i32(0).getDefiningOp());
  }

  void emit(OpRange ops);

private:
  Value get(Value value, Attribute layout);
  Value repeat(IRBuilder &at, Operation *op, Attribute layout);
  void emitLoop(ForOp loop);
  void emitBranch(IfOp branch);
  void emitWhile(WhileOp loop);
  void emitFill(const Channel &channel);

  /// The required versions of `values`, as positions and layouts.
  SmallVector<std::pair<unsigned, Attribute>> versionsOf(ValueRange values) {
    SmallVector<std::pair<unsigned, Attribute>> versions;
    for (auto [index, value] : llvm::enumerate(values))
      for (Attribute layout : slice.layoutsOf(value))
        versions.emplace_back(index, layout);
    return versions;
  }
  SmallVector<Value> getAll(ValueRange values,
                            ArrayRef<std::pair<unsigned, Attribute>> versions) {
    return llvm::map_to_vector(versions, [&](auto version) {
      return get(values[version.first], version.second);
    });
  }
  void bind(ValueRange originals, ValueRange values,
            ArrayRef<std::pair<unsigned, Attribute>> versions) {
    for (auto [version, value] : zip(versions, values))
      repeated[{originals[version.first], version.second}] = value;
  }

  const Plan &plan;
  const Slice &slice;
  ValueRange rings;
  IRBuilder builder;
  /// Inserts the values from before the range.
  IRBuilder preamble;
  Value opaqueZero;
  DenseMap<std::pair<Value, Attribute>, Value> repeated;
};

Value ProducerEmitter::get(Value value, Attribute layout) {
  if (slice.isCaptured(value))
    return value;
  if (Value found = repeated.lookup({value, layout}))
    return found;
  return repeat(preamble, value.getDefiningOp(), layout);
}

Value ProducerEmitter::repeat(IRBuilder &at, Operation *op, Attribute layout) {
  auto operands =
      llvm::map_to_vector(op->getOpOperands(), [&](OpOperand &operand) {
        return get(operand.get(), slice.layoutFor(operand, layout));
      });
  Value original = op->getResult(0);
  if (isa<ConvertLayoutOp>(op))
    return repeated[{original, layout}] = operands[0];
  Value value = cloneInLayout(at, op, operands, layout);
  if (isa<MakeRangeOp>(op))
    value = at.binary<AddIOp>(value,
                              at.convert<SplatOp>(opaqueZero, value.getType()));
  return repeated[{original, layout}] = value;
}

void ProducerEmitter::emit(OpRange ops) {
  for (Operation &op : ops) {
    builder.location = op.getLoc();
    for (const Rendezvous &meeting : plan.rendezvous) {
      if (meeting.first != &op)
        continue;
      Value ring = rings[meeting.ring];
      Value state = builder.build<pipe::AcquireOp>(ring);
      builder.build<pipe::CommitOp>(ring, state);
      if (plan.rings[meeting.ring].handsOver)
        builder.build<pipe::DrainOp>(ring, state);
    }
    if (slice.hasControl(&op))
      llvm::TypeSwitch<Operation *>(&op)
          .Case([&](ForOp loop) { emitLoop(loop); })
          .Case([&](WhileOp loop) { emitWhile(loop); })
          .Case([&](IfOp branch) { emitBranch(branch); });
    else if (op.getNumResults() == 1)
      for (Attribute layout : slice.layoutsOf(op.getResult(0)))
        repeat(builder, &op, layout);
    for (const Channel &channel : plan.channels)
      if (channel.lastLoad() == &op)
        emitFill(channel);
  }
}

void ProducerEmitter::emitLoop(ForOp original) {
  auto versions = versionsOf(original.carried());
  ForOp loop = builder.forLoop(
      get(original.lower(), {}), get(original.upper(), {}),
      get(original.step(), {}), getAll(original.inits(), versions));
  loop.takeComparisonFrom(original);
  if (isEdge(original) || isRemainder(original))
    setEdge(loop);
  repeated[{original.counter(), {}}] = loop.counter();
  bind(original.carried(), loop.carried(), versions);
  builder.setInsertionPointToEnd(&loop.body());
  emit(original.body());
  builder.yield(loop.body(), getAll(original.yield()->getOperands(), versions));
  builder.setInsertionPointToEnd(loop->getBlock());
  bind(original->getResults(), loop->getResults(), versions);
}

void ProducerEmitter::emitWhile(WhileOp original) {
  Block &test = original->getRegion(0).front();
  Block &body = original->getRegion(1).front();
  auto carried = versionsOf(test.getArguments());
  auto passed = versionsOf(body.getArguments());
  Operation *loop = builder.make(
      WhileOp::name,
      llvm::map_to_vector(passed,
                          [&](auto version) {
                            return withLayout(
                                body.getArgument(version.first).getType(),
                                version.second);
                          }),
      getAll(original->getOperands(), carried), {}, 2);
  auto emitInto = [&](Block &to, Block &from, TypeRange types, auto versions) {
    for (Type type : types)
      to.addArgument(type, loop->getLoc());
    bind(from.getArguments(), to.getArguments(), versions);
    builder.setInsertionPointToEnd(&to);
    emit(from);
  };

  emitInto(loop->getRegion(0).front(), test, loop->getOperandTypes(), carried);
  SmallVector<Value> verdict{get(test.back().getOperand(0), {})};
  verdict.append(getAll(test.back().getOperands().drop_front(), passed));
  builder.make<ConditionOp>({}, verdict);
  emitInto(loop->getRegion(1).front(), body, loop->getResultTypes(), passed);
  builder.make<YieldOp>({}, getAll(body.back().getOperands(), carried));
  builder.setInsertionPointAfter(loop);
  bind(original->getResults(), loop->getResults(), passed);
}

void ProducerEmitter::emitBranch(IfOp original) {
  auto versions = versionsOf(original->getResults());
  IfOp branch = builder.ifElse(
      get(original.condition(), {}),
      llvm::map_to_vector(versions, [&](auto version) {
        return withLayout(original->getResult(version.first).getType(),
                          version.second);
      }));
  for (auto [from, to] : zip(original->getRegions(), branch->getRegions())) {
    builder.setInsertionPointToEnd(&to.front());
    SmallVector<Value> results;
    if (!from.empty()) {
      emit(from.front());
      results = getAll(from.front().back().getOperands(), versions);
    }
    builder.yield(to.front(), results);
  }
  builder.setInsertionPointAfter(branch);
  bind(original->getResults(), branch->getResults(), versions);
}

void ProducerEmitter::emitFill(const Channel &channel) {
  Value ring = rings[channel.ring];
  Value state = builder.build<pipe::AcquireOp>(ring, channel.isDeferred);
  for (auto [index, copy] : llvm::enumerate(channel.copies)) {
    builder.location = copy.load->getLoc();
    auto operands = llvm::map_to_vector(operandsOf(copy), [&](auto operand) {
      return get(operand.first, operand.second);
    });
    if (!copy.isBulk()) {
      builder.asyncCopy(
          operands[0],
          builder.build<pipe::BufferOp>(copy.slot.type(), ring, state, index),
          operands.size() > 1 ? operands[1] : Value(), copy.width);
      continue;
    }
    auto bulk = builder.build<pipe::BulkCopyOp>(
        ring, state, index, operands[0], ValueRange(operands).drop_front());
    if (isMulticast(copy.load))
      setMulticast(bulk);
  }
  builder.build<pipe::CommitOp>(ring, state);
}

} // namespace

void buildProducer(const Plan &plan, const Slice &slice, ValueRange rings,
                   Value opaqueZero, Block &block) {
  ProducerEmitter(plan, slice, rings, opaqueZero, block).emit(plan.range.ops());
}

} // namespace warpweave
