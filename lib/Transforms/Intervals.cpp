#include "warpweave/Transforms/Intervals.h"

#include "mlir/IR/TypeUtilities.h"
#include "warpweave/IR/Effects.h"

namespace warpweave {
namespace {

/// Wider values count as wrapping, so that the bounds' own sums cannot.
constexpr int64_t kWidestBits = 59;

int64_t bitsOf(Value value) {
  auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(value));
  return integer ? std::min<int64_t>(integer.getWidth(), kWidestBits)
                 : kWidestBits;
}

bool isPointer(Value value) { return bool(pointeeOf(value.getType())); }

} // namespace

bool keepsElements(Operation *op) {
  return isa<SplatOp, BroadcastOp, ExpandDimsOp, ConvertLayoutOp, TransOp,
             ReshapeOp>(op) ||
         (isa<BitcastOp>(op) && isPointer(op->getResult(0)));
}

Intervals::Intervals(IRBuilder &builder, Operation *first,
                     std::function<bool(Operation *)> isLater)
    : builder(builder), first(first), isLater(std::move(isLater)),
      sound(builder.constant(1, builder.getI1Type())) {}

void Intervals::keepToFirstIteration(ForOp loop) {
  once = loop;
  known.clear();
}

Interval Intervals::of(Value value) {
  // A value that depends on itself meets the empty entry.
  auto [entry, isNew] = known.try_emplace(value);
  if (!isNew)
    return entry->second;
  Interval interval = assumeFits(compute(value), bitsOf(value));
  return known[value] = interval;
}

Interval Intervals::bytesOf(Operation *access) {
  Value target = access->getOperand(0);
  Interval bytes;
  if (auto descriptor = target.getDefiningOp<MakeDescriptorOp>()) {
    // Its operands are the base, the extents and the strides.
    target = descriptor->getOperand(0);
    bytes = of(target);
    unsigned rank = descriptor->getNumOperands() / 2;
    for (unsigned dim = 1; dim <= rank; ++dim) {
      Interval indices =
          hull(point(0), sum(of(descriptor->getOperand(dim)), point(-1)));
      bytes =
          sum(bytes,
              inBytes(product(indices, of(descriptor->getOperand(rank + dim))),
                      target.getType()));
    }
  } else if (isPointer(target)) {
    bytes = of(target);
  }
  if (!bytes)
    return {};
  return sum(bytes,
             hull(point(0), point(byteSize(pointeeOf(target.getType())) - 1)));
}

Value Intervals::areApart(Interval a, Interval b) {
  Value below = builder.compare(Compare::slt, a.high, b.low);
  Value above = builder.compare(Compare::slt, b.high, a.low);
  return builder.binary<OrIOp>(below, above);
}

bool Intervals::isAvailable(Value value) const {
  Operation *op = value.getDefiningOp();
  return !isa<RankedTensorType>(value.getType()) && !(op && isLater(op)) &&
         value.getParentRegion()->isAncestor(first->getParentRegion());
}

Interval Intervals::compute(Value value) {
  // Truth values count as 0 and 1 in some ops, and as 0 and -1 in others.
  if (!isPointer(value) &&
      (!getElementTypeOrSelf(value).isInteger() || bitsOf(value) == 1))
    return {};
  if (std::optional<int64_t> constant = constantInteger(value))
    return point(*constant);
  if (isAvailable(value))
    return exactly(value);

  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto loop = dyn_cast<ForOp>(argument.getOwner()->getParentOp());
    if (!loop)
      return {};
    if (loop == once)
      return of(value == loop.counter() ? loop.lower()
                                        : loop.inits()[positionOf(value)]);
    return value == loop.counter() ? ofCounter(loop)
                                   : ofCarried(loop, positionOf(value), false);
  }
  Operation *op = value.getDefiningOp();
  if (auto loop = dyn_cast<ForOp>(op))
    return ofCarried(loop, positionOf(value), true);
  if (isa<IfOp, SelectOp>(op)) {
    SmallVector<Value> sides = incomingValues(value);
    Interval then = of(sides[0]);
    return hull(then, of(sides[1]));
  }
  return ofResult(op);
}

Interval Intervals::ofResult(Operation *op) {
  if (auto indices = dyn_cast<MakeRangeOp>(op))
    return hull(point(indices.start()), point(indices.end() - 1));
  if (isa<ProgramIdOp, NumProgramsOp>(op))
    return exactly(builder.clone(*op)->getResult(0));
  if (keepsElements(op) || isa<ExtSIOp, TruncIOp>(op))
    return of(op->getOperand(0));
  if (isa<ExtUIOp>(op))
    return bitsOf(op->getOperand(0)) == 1
               ? hull(point(0), point(1))
               : assumeWithin(of(op->getOperand(0)), 0, INT64_MAX);
  if (isa<DivSIOp, DivUIOp>(op))
    return ofQuotient(op);
  if (isa<RemSIOp, RemUIOp>(op))
    return ofRemainder(op);
  if (!isa<AddIOp, AddPtrOp, SubIOp, MulIOp, MinSIOp, MaxSIOp>(op))
    return {};

  Interval a = of(op->getOperand(0)), b = of(op->getOperand(1));
  if (!a || !b)
    return {};
  if (isa<AddIOp>(op))
    return sum(a, b);
  if (isa<AddPtrOp>(op))
    return sum(a, inBytes(b, op->getResult(0).getType()));
  if (isa<SubIOp>(op))
    return {builder.binary<SubIOp>(a.low, b.high),
            builder.binary<SubIOp>(a.high, b.low)};
  if (isa<MinSIOp>(op))
    return {builder.binary<MinSIOp>(a.low, b.low),
            builder.binary<MinSIOp>(a.high, b.high)};
  if (isa<MaxSIOp>(op))
    return {builder.binary<MaxSIOp>(a.low, b.low),
            builder.binary<MaxSIOp>(a.high, b.high)};
  return product(a, b);
}

Interval Intervals::ofQuotient(Operation *op) {
  Interval a = of(op->getOperand(0)), b = of(op->getOperand(1));
  if (!a || !b)
    return {};
  return {divide(a.low, b.high), divide(a.high, b.low)};
}

/// A remainder bounds even a dividend that is loaded.
Interval Intervals::ofRemainder(Operation *op) {
  Interval a = of(op->getOperand(0));
  Interval b = assumeWithin(of(op->getOperand(1)), 1, INT64_MAX);
  if (!b)
    return {};
  Value zero = point(0).low, most = sum(b, point(-1)).high;
  if (!a)
    return {isa<RemUIOp>(op) ? zero : builder.binary<SubIOp>(zero, most), most};
  assumeWithin(a, 0, INT64_MAX);
  return {zero, builder.binary<MinSIOp>(a.high, most)};
}

/// The number of the loop's last iteration; 0 if it has none.
Value Intervals::lastIteration(ForOp loop) {
  Interval lower = of(loop.lower()), upper = of(loop.upper()),
           step = of(loop.step());
  if (!lower || !upper || !step)
    return {};
  if (loop.isUnsigned())
    assumeWithin(hull(lower, upper), 0, INT64_MAX);
  assumeFits(sum(upper, step), bitsOf(loop.counter()));
  Value length = builder.binary<SubIOp>(sum(upper, point(-1)).high, lower.low);
  return divide(builder.binary<MaxSIOp>(length, point(0).low), step.low);
}

Interval Intervals::ofCounter(ForOp loop) {
  Value last = lastIteration(loop);
  if (!last)
    return {};
  Interval lower = of(loop.lower());
  Value reached = sum(lower, product({last, last}, of(loop.step()))).high;
  Value below = sum(of(loop.upper()), point(-1)).high;
  return {lower.low, builder.binary<MaxSIOp>(
                         lower.low, builder.binary<MinSIOp>(reached, below))};
}

Interval Intervals::ofCarried(ForOp loop, unsigned index, bool afterLoop) {
  Interval start = of(loop.inits()[index]);
  Interval increment =
      ofIncrement(loop.yield()->getOperand(index), loop.carried()[index]);
  Value last = lastIteration(loop);
  if (!last)
    return {};
  Interval iterations = hull(point(0), sum({last, last}, point(afterLoop)));
  return sum(start, product(iterations, increment));
}

/// What an iteration adds to `carried`, if that is all that it does to it.
Interval Intervals::ofIncrement(Value next, Value carried) {
  if (next == carried)
    return point(0);
  Operation *op = next.getDefiningOp();
  if (isa_and_nonnull<ConvertLayoutOp>(op))
    return ofIncrement(op->getOperand(0), carried);
  if (!isa_and_nonnull<AddIOp, AddPtrOp, SubIOp>(op))
    return {};
  Interval earlier = ofIncrement(op->getOperand(0), carried);
  Interval step = of(op->getOperand(1));
  if (isa<SubIOp>(op))
    step = product(step, point(-1));
  return sum(earlier, isa<AddPtrOp>(op) ? inBytes(step, next.getType()) : step);
}

Interval Intervals::point(int64_t value) {
  Value constant = builder.constant(value, builder.getI64Type());
  return {constant, constant};
}

Interval Intervals::exactly(Value scalar) {
  Type i64 = builder.getI64Type();
  if (isPointer(scalar))
    scalar = builder.convert<PtrToIntOp>(scalar, i64);
  else if (scalar.getType() != i64)
    scalar = builder.convert<ExtSIOp>(scalar, i64);
  return {scalar, scalar};
}

Interval Intervals::sum(Interval a, Interval b) {
  if (!a || !b)
    return {};
  return {builder.binary<AddIOp>(a.low, b.low),
          builder.binary<AddIOp>(a.high, b.high)};
}

Interval Intervals::product(Interval a, Interval b) {
  if (!assumeFits(a, 32) || !assumeFits(b, 32))
    return {};
  Interval all;
  for (Value left : {a.low, a.high}) {
    for (Value right : {b.low, b.high}) {
      Value corner = builder.binary<MulIOp>(left, right);
      all = all ? hull(all, {corner, corner}) : Interval{corner, corner};
    }
  }
  return assumeFits(all, kWidestBits);
}

Interval Intervals::hull(Interval a, Interval b) {
  if (!a || !b)
    return {};
  return {builder.binary<MinSIOp>(a.low, b.low),
          builder.binary<MaxSIOp>(a.high, b.high)};
}

Interval Intervals::inBytes(Interval offsets, Type pointers) {
  if (!offsets)
    return {};
  Value size = point(byteSize(pointeeOf(pointers))).low;
  return {builder.binary<MulIOp>(offsets.low, size),
          builder.binary<MulIOp>(offsets.high, size)};
}

/// In 32 bits, as a GPU has no instruction for 64.
Value Intervals::divide(Value dividend, Value divisor) {
  assumeWithin({dividend, dividend}, 0, INT32_MAX);
  assumeWithin({divisor, divisor}, 1, INT32_MAX);
  Type i32 = builder.getI32Type();
  dividend = builder.convert<TruncIOp>(dividend, i32);
  divisor = builder.convert<TruncIOp>(divisor, i32);
  divisor = builder.binary<MaxSIOp>(divisor, builder.i32(1));
  return exactly(builder.binary<DivUIOp>(dividend, divisor)).low;
}

Interval Intervals::assumeWithin(Interval interval, int64_t low, int64_t high) {
  if (!interval)
    return {};
  sound = builder.binary<AndIOp>(
      sound, builder.compare(Compare::sge, interval.low, point(low).low));
  sound = builder.binary<AndIOp>(
      sound, builder.compare(Compare::sle, interval.high, point(high).low));
  return interval;
}

Interval Intervals::assumeFits(Interval interval, int64_t bits) {
  return assumeWithin(interval, llvm::minIntN(bits), llvm::maxIntN(bits));
}

} // namespace warpweave
