// A comparison's margin is linear in the number of the iteration.
#include "warpweave/Transforms/Iterations.h"

#include "warpweave/IR/Effects.h"

namespace warpweave::transforms {
namespace {

/// The condition as `greater - less >= gap`.
struct Order {
  Value greater, less;
  int64_t gap;
};

std::optional<Order> orderOf(Condition condition) {
  Compare predicate = condition.comparison.predicate();
  if (predicate < Compare::slt || predicate > Compare::sge)
    return std::nullopt;
  bool isLess = predicate == Compare::slt || predicate == Compare::sle;
  bool isStrict = predicate == Compare::slt || predicate == Compare::sgt;
  unsigned greater = isLess == condition.truth;
  return Order{condition.comparison->getOperand(greater),
               condition.comparison->getOperand(1 - greater),
               isStrict == condition.truth};
}

/// Sums and products of two such numbers fit in 64 bits.
std::optional<int64_t> ifSmall(std::optional<int64_t> number) {
  return number && llvm::isInt<32>(*number) ? number : std::nullopt;
}

} // namespace

std::optional<int64_t> Slopes::of(Value value) {
  if (!known.contains(value)) {
    std::optional<int64_t> slope = ifSmall(compute(value));
    known[value] = slope;
  }
  return known[value];
}

std::optional<int64_t> Slopes::of(Condition condition) {
  std::optional<Order> order = orderOf(condition);
  if (!order || !of(order->greater) || !of(order->less))
    return std::nullopt;
  int64_t greater = *of(order->greater);
  return greater - *of(order->less);
}

std::optional<int64_t> Slopes::compute(Value value) {
  if (!loop->isAncestor(value.getParentBlock()->getParentOp()))
    return 0;
  if (value == loop.counter())
    return constantInteger(loop.step());
  if (auto carried = dyn_cast<BlockArgument>(value)) {
    if (carried.getOwner() != &loop.body())
      return std::nullopt;
    auto sum =
        loop.yield()->getOperand(positionOf(carried)).getDefiningOp<AddIOp>();
    return sum && sum->getOperand(0) == value
               ? constantInteger(sum->getOperand(1))
               : std::nullopt;
  }
  Operation *op = value.getDefiningOp();
  if (op->getNumRegions() || effectOf(op) != Effect::None)
    return std::nullopt;
  SmallVector<int64_t> slopes;
  for (Value operand : op->getOperands()) {
    if (!of(operand))
      return std::nullopt;
    slopes.push_back(*of(operand));
  }
  if (all_of(slopes, [](int64_t slope) { return slope == 0; }))
    return 0;
  if (keepsElements(op) || isa<ExtSIOp, TruncIOp>(op))
    return slopes[0];
  if (isa<AddIOp, SubIOp>(op))
    return isa<AddIOp>(op) ? slopes[0] + slopes[1] : slopes[0] - slopes[1];
  if (isa<MulIOp>(op))
    if (auto factor = ifSmall(constantInteger(op->getOperand(1))))
      return slopes[0] * *factor;
  return std::nullopt;
}

bool Iterations::canCount(ForOp loop) {
  return ifSmall(constantInteger(loop.step())) > 0 && !loop.isUnsigned();
}

Iterations::Iterations(IRBuilder &builder, ForOp loop, Slopes &slopes)
    : builder(builder), loop(loop), slopes(slopes),
      always(builder, loop,
             [=](Operation *op) mutable { return loop->isAncestor(op); }),
      atFirst(always) {
  atFirst.keepToFirstIteration(loop);
}

/// In the first iteration. The others are bounded only to see if they wrap.
Interval Iterations::marginOf(Condition condition) {
  auto [greater, less, gap] = *orderOf(condition);
  if (!always.of(greater) || !always.of(less))
    return {};
  Interval above = atFirst.of(greater), below = atFirst.of(less);
  auto margin = [&, gap = gap](Value a, Value b) {
    Value difference = builder.binary<SubIOp>(a, b);
    return builder.binary<SubIOp>(difference, number(gap));
  };
  return {margin(above.low, below.high), margin(above.high, below.low)};
}

/// The iterations n in which `margin + slope * n` is not negative.
Run Iterations::solve(Value margin, int64_t slope) {
  if (slope > 0)
    return {quotient(builder.binary<SubIOp>(number(slope - 1), margin), slope),
            {}};
  if (slope < 0)
    return {{},
            quotient(builder.binary<SubIOp>(margin, number(slope)), -slope)};
  Value zero = number(0), holds = builder.compare(Compare::sge, margin, zero);
  return {{}, builder.select(holds, number(INT64_MAX), zero)};
}

std::optional<Run> Iterations::whereAll(Condition condition) {
  if (Interval margin = marginOf(condition))
    return solve(margin.low, *slopes.of(condition));
  return std::nullopt;
}

std::optional<Run> Iterations::whereSome(Condition condition) {
  if (Interval margin = marginOf(condition))
    return solve(margin.high, *slopes.of(condition));
  return std::nullopt;
}

Run Iterations::intersect(Run a, Run b) {
  Value begin = a.begin ? a.begin : b.begin, end = a.end ? a.end : b.end;
  return {a.begin && b.begin ? builder.binary<MaxSIOp>(a.begin, b.begin)
                             : begin,
          a.end && b.end ? builder.binary<MinSIOp>(a.end, b.end) : end};
}

std::array<Value, 4> Iterations::limits(Run outer, Run inner) {
  int64_t step = *constantInteger(loop.step());
  always.of(loop.counter()); // Its last value and one more step must fit.
  Value lower = always.of(loop.lower()).low;
  Value length = builder.binary<SubIOp>(always.of(loop.upper()).low, lower);
  Value count =
      quotient(builder.binary<AddIOp>(length, number(step - 1)), step);
  Value sound = builder.binary<AndIOp>(always.areSound(), atFirst.areSound());
  count = builder.select(sound, count, number(0));

  auto within = [&](Value n, Value least, Value most) {
    return builder.binary<MinSIOp>(builder.binary<MaxSIOp>(n, least), most);
  };
  // In the counter's own type, where Triton sees that the step divides it.
  auto counterAt = [&](Value n) {
    if (Type type = loop.counter().getType(); type != n.getType())
      n = builder.convert<TruncIOp>(n, type);
    return builder.binary<AddIOp>(loop.lower(),
                                  builder.binary<MulIOp>(n, loop.step()));
  };
  Value zero = number(0);
  Value first = outer.begin ? within(outer.begin, zero, count) : zero;
  Value last = outer.end ? within(outer.end, first, count) : count;
  Value begin = inner.begin ? within(inner.begin, first, last) : first;
  Value end = inner.end ? within(inner.end, begin, last) : last;
  return {counterAt(first), counterAt(begin), counterAt(end),
          outer.end ? builder.select(sound, counterAt(last), loop.upper())
                    : loop.upper()};
}

Value Iterations::number(int64_t value) {
  return builder.constant(value, builder.getI64Type());
}

/// Rounded down, and 0 for a negative dividend.
Value Iterations::quotient(Value dividend, int64_t divisor) {
  dividend = builder.binary<MaxSIOp>(dividend, number(0));
  return builder.binary<DivUIOp>(dividend, number(divisor));
}

} // namespace warpweave::transforms
