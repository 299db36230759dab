// A value and its sum agree modulo the value's width. Where that is not enough,
// as ahead of an extension or a comparison, the sum gets a range.
#include "warpweave/Analysis/Affine.h"

#include "mlir/IR/TypeUtilities.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Analysis/Guard.h"
#include "warpweave/IR/Hints.h"

namespace warpweave {
namespace {

using Lanes = AffineAnalysis::Lanes;

constexpr size_t kMostTerms = 32, kMostFactors = 6;

bool isSmall(const Polynomial &sum) {
  return sum.terms.size() <= kMostTerms && all_of(sum.terms, [](auto &term) {
           return term.first.size() <= kMostFactors;
         });
}

bool movesLanes(Operation *op) {
  return isa_and_nonnull<SplatOp, BroadcastOp, ExpandDimsOp, TransOp>(op);
}

Lanes operandLanes(Operation *op, Lanes lanes) {
  auto source = dyn_cast<RankedTensorType>(op->getOperand(0).getType());
  if (!source)
    return {};
  if (auto expansion = dyn_cast<ExpandDimsOp>(op))
    lanes.erase(lanes.begin() + expansion.axis());
  if (auto transposition = dyn_cast<TransOp>(op))
    for (auto [dim, lane] : zip(transposition.order(), Lanes(lanes)))
      lanes[dim] = lane;
  for (auto [extent, lane] : zip(source.getShape(), lanes))
    lane = extent == 1 ? AffineAnalysis::kNone : lane;
  return lanes;
}

bool countsUp(ForOp loop) {
  return !loop.isUnsigned() && (constantInteger(loop.step()).value_or(0) > 0 ||
                                loop.step().getDefiningOp<NumProgramsOp>());
}

ForOp loopOf(Value counter) {
  return ForOp(counter.getParentBlock()->getParentOp());
}

} // namespace

int AffineAnalysis::number(Atom atom) {
  auto &numbers = atom.kind == Atom::Scalar ? scalars : iterations;
  auto [found, isNew] = numbers.try_emplace(atom.value, atoms.size());
  if (isNew)
    atoms.push_back(atom);
  return found->second;
}

int AffineAnalysis::lane(int64_t dim, int64_t extent) {
  if (extent == 1)
    return kNone;
  for (auto [at, atom] : llvm::enumerate(atoms))
    if (atom.kind == Atom::Lane && atom.dim == dim && atom.extent == extent)
      return at;
  atoms.push_back({Atom::Lane, {}, dim, extent});
  return atoms.size() - 1;
}

Lanes AffineAnalysis::lanesOf(Value tensor) {
  Lanes lanes;
  if (auto type = dyn_cast<RankedTensorType>(tensor.getType()))
    for (auto [dim, extent] : llvm::enumerate(type.getShape()))
      lanes.push_back(lane(dim, extent));
  return lanes;
}

std::optional<Affine> AffineAnalysis::of(Value value, const Lanes &lanes) {
  std::pair key(value.getAsOpaquePointer(), lanes);
  if (auto found = known.find(key); found != known.end())
    return found->second;
  known[key] = std::nullopt; // for an increment that depends on its own sum
  std::optional<Affine> form = compute(value, lanes);
  if (form && !isSmall(form->sum))
    form.reset();
  if (!form && isa<IntegerType>(value.getType()))
    form = Affine{{}, Polynomial::atom(number({Atom::Scalar, value})), {}, {}};
  return known[key] = form;
}

std::optional<Affine> AffineAnalysis::exactly(Value value, const Lanes &lanes) {
  std::optional<Affine> form = of(value, lanes);
  int64_t bits = elementBits(value.getType());
  if (!form || bits == 1)
    return std::nullopt;
  if (variationOf(form->sum) != Variation::Unknown) {
    int64_t limit = bits < 64 ? int64_t(1) << (bits - 1) : Range::kFar;
    form->ranges.insert({form->sum, -limit, limit - 1});
    return form;
  }
  // Addresses wrap at 64 bits too.
  if (bits == 64)
    return form;
  while (movesLanes(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  if (!isa<IntegerType>(value.getType()))
    return std::nullopt;
  return Affine{{}, Polynomial::atom(number({Atom::Scalar, value})), {}, {}};
}

std::optional<Affine> AffineAnalysis::compute(Value value, const Lanes &lanes) {
  if (std::optional<int64_t> constant = constantInteger(value))
    return Affine{{}, *constant, {}, {}};
  if (Operation *op = value.getDefiningOp())
    return ofResult(op, lanes);
  auto argument = cast<BlockArgument>(value);
  if (argument.getOwner() == &function.body().front() &&
      pointeeOf(value.getType()))
    return Affine{argument, 0, {}, {}};
  auto loop = dyn_cast<ForOp>(argument.getOwner()->getParentOp());
  if (!loop || !countsUp(loop))
    return std::nullopt;
  if (value != loop.counter())
    return ofCarried(loop, positionOf(value), lanes);
  std::optional<Affine> form = of(loop.lower(), {});
  form->sum += of(loop.step(), {})->sum *
               Polynomial::atom(number({Atom::Iteration, loop.counter()}));
  return form;
}

std::optional<Affine> AffineAnalysis::ofResult(Operation *op,
                                               const Lanes &lanes) {
  if (auto range = dyn_cast<MakeRangeOp>(op)) {
    Polynomial steps = lanes[0] == kNone ? 0 : Polynomial::atom(lanes[0]);
    return Affine{{}, steps + range.start(), {}, {}};
  }
  if (movesLanes(op))
    return of(op->getOperand(0), operandLanes(op, lanes));
  if (isa<TruncIOp>(op))
    return of(op->getOperand(0), lanes);
  if (isa<ExtSIOp>(op))
    return exactly(op->getOperand(0), lanes);
  if (isa<RemSIOp, MinSIOp, SelectOp>(op) && !lanes.empty())
    return ofWrapped(op, lanes);
  if (!isa<AddIOp, SubIOp, MulIOp, AddPtrOp>(op))
    return std::nullopt;
  std::optional<Affine> left = of(op->getOperand(0), lanes);
  std::optional<Affine> right = isa<AddPtrOp>(op)
                                    ? exactly(op->getOperand(1), lanes)
                                    : of(op->getOperand(1), lanes);
  if (!left || !right)
    return std::nullopt;
  left->assumeAllOf(*right);
  left->sum = isa<MulIOp>(op)   ? left->sum * right->sum
              : isa<SubIOp>(op) ? left->sum - right->sum
                                : left->sum + right->sum;
  return left;
}

std::optional<Affine> AffineAnalysis::ofCarried(ForOp loop, unsigned at,
                                                const Lanes &lanes) {
  std::optional<Affine> form = of(loop.inits()[at], lanes);
  Polynomial iteration =
      Polynomial::atom(number({Atom::Iteration, loop.counter()}));
  Value next = loop.yield()->getOperand(at);
  while (form && next != loop.carried()[at]) {
    Operation *op = next.getDefiningOp();
    if (!isa_and_nonnull<AddIOp, AddPtrOp>(op))
      return std::nullopt;
    std::optional<Affine> step = isa<AddPtrOp>(op)
                                     ? exactly(op->getOperand(1), lanes)
                                     : of(op->getOperand(1), lanes);
    if (!step || !step->margins.empty() || changesIn(step->sum, loop))
      return std::nullopt;
    form->assumeAllOf(*step);
    form->sum += iteration * step->sum;
    next = op->getOperand(0);
  }
  return form;
}

/// `i % n`, `minimum(i, n - 1)` and `where(i < n, i, other)`.
std::optional<Affine> AffineAnalysis::ofWrapped(Operation *op,
                                                const Lanes &lanes) {
  if (isa<SelectOp>(op)) {
    std::optional<Affine> form = of(op->getOperand(1), lanes);
    for (std::optional<Affine> &margin : marginsOf(op->getOperand(0), lanes)) {
      if (!form || !margin)
        return std::nullopt;
      form->assumeAllOf(*margin);
      form->margins.insert(margin->sum);
    }
    return form;
  }
  std::optional<Affine> index = exactly(op->getOperand(0), lanes);
  std::optional<Affine> bound = exactly(op->getOperand(1), lanes);
  if (!index || !bound || variationOf(index->sum) == Variation::Unknown)
    return std::nullopt;
  if (isa<MinSIOp>(op) && hasLane(bound->sum))
    std::swap(index, bound);
  index->assumeAllOf(*bound);
  index->margins.insert(index->sum - bound->sum - isa<MinSIOp>(op));
  if (isa<RemSIOp>(op))
    index->ranges.insert({index->sum, 0, INT32_MAX});
  return index;
}

SmallVector<std::optional<Affine>>
AffineAnalysis::marginsOf(Value mask, const Lanes &lanes) {
  std::vector<std::pair<Value, Lanes>> parts{{mask, lanes}};
  auto add = [&](Value value, Lanes its) {
    if (!llvm::is_contained(parts, std::pair(value, its)))
      parts.emplace_back(value, its);
  };
  SmallVector<std::optional<Affine>> margins;
  for (size_t i = 0; i < parts.size(); ++i) {
    auto [value, its] = parts[i];
    Operation *op = value.getDefiningOp();
    if (movesLanes(op)) {
      add(op->getOperand(0), operandLanes(op, its));
    } else if (isa_and_nonnull<AndIOp>(op)) {
      for (Value operand : op->getOperands())
        add(operand, its);
    } else if (constantInteger(value).value_or(0) == 0) {
      margins.emplace_back();
      auto comparison = dyn_cast_or_null<CmpIOp>(op);
      Compare order = comparison ? comparison.predicate() : Compare::eq;
      if (order < Compare::slt || order > Compare::sge)
        continue;
      bool falls = order >= Compare::sgt;
      // A scalar comparison may be a tensor's condition.
      if (!isa<RankedTensorType>(value.getType()))
        its.clear();
      std::optional<Affine> low = exactly(op->getOperand(falls), its);
      std::optional<Affine> high = exactly(op->getOperand(!falls), its);
      if (!low || !high)
        continue;
      low->assumeAllOf(*high);
      low->sum = low->sum - high->sum -
                 (order == Compare::sle || order == Compare::sge);
      margins.back() = low;
    }
  }
  return margins;
}

bool AffineAnalysis::hasLane(const Polynomial &sum) const {
  return sum.has([&](int at) { return atoms[at].kind == Atom::Lane; });
}

int AffineAnalysis::unitLaneOf(const Polynomial &sum) const {
  Polynomial steps =
      sum.termsWith([&](int at) { return atoms[at].kind == Atom::Lane; });
  int first = steps == 0 ? kNone : steps.terms.begin()->first.front();
  return steps == Polynomial::atom(first) ? first : kNone;
}

Variation AffineAnalysis::variationOf(Value scalar) {
  if (auto found = variations.find(scalar); found != variations.end())
    return found->second;
  auto most = [&](Variation least, ValueRange operands) {
    for (Value operand : operands)
      least = std::max(least, variationOf(operand));
    return least;
  };
  Operation *op = scalar.getDefiningOp();
  auto loop = dyn_cast<ForOp>(scalar.getParentBlock()->getParentOp());
  Variation found = Variation::Unknown;
  if (!isa<IntegerType>(scalar.getType()) || scalar.getType().isInteger(1))
    found = Variation::Unknown;
  else if (op ? isa<ConstantOp, NumProgramsOp>(op)
              : scalar.getParentBlock() == &function.body().front())
    found = Variation::None;
  else if (isa_and_nonnull<ProgramIdOp>(op))
    found = Variation::Listed;
  else if (op && Guard::opcodeOf(op))
    found = most(Variation::None, op->getOperands());
  else if (loop && scalar == loop.counter() && countsUp(loop))
    found = most(Variation::Listed, {loop.lower(), loop.upper()});
  return variations[scalar] = found;
}

Variation AffineAnalysis::variationOf(int at) {
  return atoms[at].kind == Atom::Lane ? Variation::Listed
                                      : variationOf(atoms[at].value);
}

Variation AffineAnalysis::variationOf(const Polynomial &sum) {
  Variation most = Variation::None;
  for (const auto &[term, coefficient] : sum.terms)
    for (int at : term)
      most = std::max(most, variationOf(at));
  return most;
}

Polynomial AffineAnalysis::varyingPart(const Polynomial &sum) {
  return sum.termsWith(
      [&](int at) { return variationOf(at) != Variation::None; });
}

bool AffineAnalysis::changesIn(const Polynomial &sum, Operation *loop) const {
  return sum.has([&](int at) {
    return atoms[at].value && !isDefinedOutside(atoms[at].value, loop);
  });
}

bool AffineAnalysis::isMultiple(const Polynomial &sum, int64_t divisor) const {
  return all_of(sum.terms, [&](auto &term) {
    uint64_t factor = term.second;
    for (int at : term.first)
      if (auto parameter = dyn_cast_or_null<BlockArgument>(atoms[at].value);
          parameter && isa<FuncOp>(parameter.getOwner()->getParentOp()) &&
          parameter.getOwner()->isEntryBlock())
        factor *= divisibilityOf(function, parameter.getArgNumber());
    return factor % divisor == 0;
  });
}

Value AffineAnalysis::materialize(IRBuilder &builder,
                                  const Polynomial &sum) const {
  auto valueOf = [&](const Atom &atom) {
    Value value = atom.value;
    if (atom.kind == Atom::Iteration) {
      ForOp loop = loopOf(value);
      value = builder.binary<DivUIOp>(
          builder.binary<SubIOp>(value, loop.lower()), loop.step());
    }
    int64_t bits = elementBits(value.getType());
    return bits == 32  ? value
           : bits < 32 ? builder.convert<ExtSIOp>(value, builder.getI32Type())
                       : builder.convert<TruncIOp>(value, builder.getI32Type());
  };
  Value total = builder.i32(0);
  for (const auto &[term, coefficient] : sum.terms) {
    Value product = builder.i32(int32_t(coefficient));
    for (int at : term)
      product = builder.binary<MulIOp>(valueOf(atoms[at]), product);
    total = builder.binary<AddIOp>(total, product);
  }
  return total;
}

} // namespace warpweave
