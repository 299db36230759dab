#include "warpweave/Analysis/AxisInfo.h"

#include "warpweave/IR/Effects.h"

namespace warpweave {
namespace {

using Axes = AxisInfo::Axes;
using std::max;
using std::min; // The greatest common divisor of powers of two.

/// Stands for the divisibility of zero and the constancy of a scalar.
constexpr int64_t kUnbounded = int64_t(1) << 30;

int64_t powerOfTwoIn(int64_t value) {
  return int64_t(1) << llvm::countr_zero(uint64_t(value | kUnbounded));
}

/// What one step of a contiguous run adds to the value.
int64_t unitOf(Value value) {
  Type pointee = pointeeOf(value.getType());
  return pointee ? byteSize(pointee) : 1;
}

Shape shapeOf(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  return tensor && tensor.getRank() ? Shape(tensor.getShape())
                                    : Shape{kUnbounded};
}

/// The same facts for runs of at most `length`.
Axis cut(Axis axis, int64_t length, int64_t unit = 1) {
  if (length >= axis.contiguity)
    return axis;
  return {length, min(axis.divisibility, length * unit), axis.constancy};
}

/// What holds for both.
Axis meet(Axis a, Axis b, int64_t unit) {
  int64_t length = min(a.contiguity, b.contiguity);
  return {
      length,
      min(cut(a, length, unit).divisibility, cut(b, length, unit).divisibility),
      min(a.constancy, b.constancy)};
}

void meetInto(Axes &axes, const Axes &other, int64_t unit) {
  if (axes.empty())
    axes = other;
  for (auto [mine, theirs] : zip(axes, other))
    mine = meet(mine, theirs, unit);
}

Axis sum(Axis a, Axis b, int64_t unit, bool subtracts) {
  int64_t length = max(min(a.contiguity, b.constancy),
                       subtracts ? 1 : min(a.constancy, b.contiguity));
  // A subtrahend that counts up is of no use, whatever its runs start with.
  return {length,
          min(cut(a, length, unit).divisibility,
              cut(b, subtracts ? 1 : length).divisibility * unit),
          min(a.constancy, b.constancy)};
}

/// The length of the runs of `counting` in which no multiple of `level`, and
/// not `level` itself, lies after the first element.
int64_t runBelow(Axis counting, Axis level) {
  return min({counting.contiguity, counting.divisibility, level.constancy,
              cut(level, 1).divisibility});
}

/// `tl.multiple_of`, `tl.max_contiguous`, `tl.max_constancy`, and the alignment
/// on which a kernel was specialised.
constexpr std::pair<const char *, int64_t Axis::*> kHints[] = {
    {"tt.contiguity", &Axis::contiguity},
    {"tt.divisibility", &Axis::divisibility},
    {"tt.constancy", &Axis::constancy}};

void applyHints(Axes &axes, DictionaryAttr attributes) {
  for (auto [name, field] : kHints) {
    Attribute hint = attributes.get(name);
    if (auto scalar = dyn_cast_or_null<IntegerAttr>(hint))
      for (Axis &axis : axes)
        axis.*field = powerOfTwoIn(scalar.getInt());
    if (auto list = dyn_cast_or_null<DenseIntElementsAttr>(hint))
      for (auto [axis, value] : zip(axes, list))
        axis.*field = powerOfTwoIn(value.getSExtValue());
  }
}

Axes nothingKnown(Value value) {
  if (isa<RankedTensorType>(value.getType()))
    return Axes(shapeOf(value).size());
  return {{1, 1, kUnbounded}};
}

} // namespace

void setDivisibility(Operation *op, int32_t divisor) {
  auto type =
      RankedTensorType::get({1}, IntegerType::get(op->getContext(), 32));
  op->setAttr("tt.divisibility", DenseIntElementsAttr::get(type, divisor));
}

void dropAxisHints(Operation *op) {
  for (const auto &hint : kHints)
    op->removeAttr(hint.first);
}

AxisInfo::AxisInfo(FuncOp function) {
  // Loop-carried values start from what enters the loop, and only lose facts.
  bool changed = true;
  auto update = [&](Value value) {
    Axes axes = infer(value);
    if (axes.empty())
      return;
    Axes &stored = known[value];
    if (!stored.empty())
      meetInto(axes, stored, unitOf(value));
    changed |= axes != stored;
    stored = axes;
  };
  std::function<void(Operation *)> visit = [&](Operation *op) {
    for (Region &region : op->getRegions()) {
      for (Block &block : region) {
        llvm::for_each(block.getArguments(), update);
        llvm::for_each(llvm::make_pointer_range(block), visit);
      }
    }
    llvm::for_each(op->getResults(), update);
  };
  while (std::exchange(changed, false))
    visit(function);
}

Axis AxisInfo::axisOf(Value value, unsigned dim) const {
  auto found = known.find(value);
  if (found == known.end())
    return {};
  return found->second[min<size_t>(dim, found->second.size() - 1)];
}

Axes AxisInfo::infer(Value value) const {
  Operation *op = value.getDefiningOp();
  SmallVector<Value> sources = incomingValues(value);
  auto loop = dyn_cast<ForOp>(value.getParentBlock()->getParentOp());
  if (loop && value == loop.counter())
    sources = {loop.lower(), loop.step()};

  Axes axes;
  if (!sources.empty() && !isa_and_nonnull<SelectOp>(op)) {
    for (Value source : sources)
      meetInto(axes, known.lookup(source), unitOf(value));
  } else if (op && op->getNumResults() == 1) {
    axes = inferResult(op);
    applyHints(axes, op->getAttrDictionary());
  } else {
    axes = nothingKnown(value);
    auto function = dyn_cast<FuncOp>(value.getParentBlock()->getParentOp());
    if (!op && function && value.getParentBlock()->isEntryBlock())
      applyHints(axes, function.argumentAttributes(
                           cast<BlockArgument>(value).getArgNumber()));
  }
  return axes;
}

Axes AxisInfo::inferResult(Operation *op) const {
  Value result = op->getResult(0);
  Shape shape = shapeOf(result);
  Axes axes = nothingKnown(result);
  std::optional<int64_t> constant = constantInteger(result);
  Value source = op->getNumOperands() ? op->getOperand(0) : Value();

  for (auto [dim, axis] : llvm::enumerate(axes)) {
    if (isa<ConstantOp>(op) && constant) {
      axis = {1, powerOfTwoIn(*constant), shape[dim]};
    } else if (auto range = dyn_cast<MakeRangeOp>(op)) {
      axis = {shape[dim], powerOfTwoIn(range.start()), 1};
    } else if (isa<SplatOp, BroadcastOp, ConvertLayoutOp>(op)) {
      axis = axisOf(source, dim);
      if (isa<SplatOp>(op) || shapeOf(source)[dim] == 1)
        axis.constancy = shape[dim];
    } else if (auto trans = dyn_cast<TransOp>(op)) {
      axis = axisOf(source, trans.order()[dim]);
    } else if (auto expand = dyn_cast<ExpandDimsOp>(op)) {
      if (int64_t(dim) != expand.axis())
        axis = axisOf(source, dim - (int64_t(dim) > expand.axis()));
      else
        for (Axis old : known.lookup(source))
          axis.divisibility =
              max(axis.divisibility, cut(old, 1, unitOf(source)).divisibility);
    } else if (isElementwise(op) || isa<LoadOp>(op)) {
      axis = inferElementwise(op, dim);
    }
    axis.divisibility = min(axis.divisibility, kUnbounded);
  }
  return axes;
}

Axis AxisInfo::inferElementwise(Operation *op, unsigned dim) const {
  Value result = op->getResult(0);
  Axis plain{1, 1, shapeOf(result)[dim]};
  for (Value operand : op->getOperands())
    if (!isZeroBits(operand))
      plain.constancy = min(plain.constancy, axisOf(operand, dim).constancy);
  if (op->getNumOperands() == 0)
    return plain;

  Value left = op->getOperand(0), right = op->getOperands().back();
  Axis a = axisOf(left, dim), b = axisOf(right, dim);
  int64_t eachA = cut(a, 1, unitOf(left)).divisibility;
  int64_t eachB = cut(b, 1).divisibility;
  std::optional<int64_t> by = constantInteger(right);

  if (isa<AddIOp, AddPtrOp, SubIOp>(op))
    return sum(a, b, unitOf(result), isa<SubIOp>(op));
  if (isa<ExtSIOp, ExtUIOp, TruncIOp>(op) ||
      (isa<MulIOp, DivSIOp, DivUIOp>(op) && by == 1))
    return a;
  if (isa<MulIOp>(op))
    return constantInteger(left) == 1 ? b
                                      : Axis{1, eachA * eachB, plain.constancy};
  if (isa<ShLIOp>(op) && by && *by >= 0 && *by < 30)
    return {1, eachA << *by, plain.constancy};
  if (isa<DivSIOp, DivUIOp>(op))
    return {1,
            by && llvm::isPowerOf2_64(*by) ? max<int64_t>(1, eachA / *by) : 1,
            max(plain.constancy, runBelow(a, b))};
  if (isa<RemSIOp, RemUIOp>(op))
    return {runBelow(a, b), min(cut(a, runBelow(a, b)).divisibility, eachB),
            plain.constancy};
  if (isa<MinSIOp, MaxSIOp>(op))
    return meet(a, b, 1);
  if (isa<SelectOp>(op)) {
    Axis either = meet(axisOf(op->getOperand(1), dim), b, unitOf(result));
    either.constancy = plain.constancy;
    return cut(either, a.constancy, unitOf(result));
  }
  if (auto compare = dyn_cast<CmpIOp>(op)) {
    using C = Compare;
    if (llvm::is_contained({C::slt, C::ult, C::sge, C::uge},
                           compare.predicate()))
      plain.constancy = max(plain.constancy, runBelow(a, b));
    if (llvm::is_contained({C::sgt, C::ugt, C::sle, C::ule},
                           compare.predicate()))
      plain.constancy = max(plain.constancy, runBelow(b, a));
  }
  if (isa<IntToPtrOp, PtrToIntOp>(op) ||
      (isa<BitcastOp>(op) && pointeeOf(result.getType())))
    return unitOf(left) == unitOf(result) ? a : Axis{1, eachA, a.constancy};
  return plain;
}

int64_t AxisInfo::vectorWidth(LoadOp load, int64_t dim) const {
  Axis pointers = axisOf(load.pointer(), dim);
  int64_t width =
      min(pointers.contiguity,
          max<int64_t>(1, pointers.divisibility / unitOf(load.pointer())));
  return load.mask() ? min(width, axisOf(load.mask(), dim).constancy) : width;
}

} // namespace warpweave
