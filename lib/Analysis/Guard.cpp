#include "warpweave/Analysis/Guard.h"

namespace warpweave {

std::optional<Guard::Opcode> Guard::opcodeOf(Operation *op) {
  return isa<AddIOp>(op)              ? Add
         : isa<SubIOp>(op)            ? Subtract
         : isa<MulIOp>(op)            ? Multiply
         : isa<DivSIOp>(op)           ? Divide
         : isa<RemSIOp>(op)           ? Remainder
         : isa<MinSIOp>(op)           ? Minimum
         : isa<MaxSIOp>(op)           ? Maximum
         : isa<ExtSIOp, TruncIOp>(op) ? Cast
                                      : std::optional<Opcode>();
}

int64_t Guard::emit(Opcode opcode, int64_t width, int64_t a, int64_t b) {
  std::array<int64_t, 4> expression{opcode, width, a, b};
  auto [found, isNew] = emitted.try_emplace(expression, emitted.size());
  if (isNew)
    llvm::append_range(code, expression);
  return found->second;
}

/// Where the programs start it differently, it takes every value in between.
int64_t Guard::ofCounter(ForOp loop) {
  int64_t lower = ofScalar(loop.lower()), upper = ofScalar(loop.upper());
  return emit(Count, axes++, lower, upper);
}

int64_t Guard::ofScalar(Value scalar) {
  if (auto found = scalars.find(scalar); found != scalars.end())
    return found->second;
  Operation *op = scalar.getDefiningOp();
  Operation *owner = scalar.getParentBlock()->getParentOp();
  int64_t width = elementBits(scalar.getType()), made;
  if (!op && isa<ForOp>(owner)) {
    made = ofCounter(ForOp(owner));
  } else if (!op) {
    made = emit(Parameter, width, cast<BlockArgument>(scalar).getArgNumber());
  } else if (isa<ConstantOp>(op)) {
    made = constant(*constantInteger(scalar));
  } else if (isa<ProgramIdOp, NumProgramsOp>(op)) {
    int64_t axis = ProgramIdOp(op).axis();
    made = emit(Programs, width, axis);
    if (isa<ProgramIdOp>(op))
      made = emit(Count, axis, constant(0), made);
  } else {
    int64_t left = ofScalar(op->getOperand(0));
    made = emit(*opcodeOf(op), width, left, ofScalar(op->getOperands().back()));
  }
  return scalars[scalar] = made;
}

int64_t Guard::count(int64_t end) {
  return emit(Count, axes++, constant(0), end);
}

int64_t Guard::ofAtom(int number) {
  if (!atoms.contains(number)) {
    int64_t made = compute(analysis.atom(number));
    atoms[number] = made;
  }
  return atoms[number];
}

int64_t Guard::compute(AffineAnalysis::Atom atom) {
  if (atom.kind == atom.Scalar)
    return ofScalar(atom.value);
  if (atom.kind == atom.Lane)
    return count(constant(atom.extent));
  ForOp loop(atom.value.getParentBlock()->getParentOp());
  int64_t lower = ofScalar(loop.lower());
  int64_t length = emit(Subtract, 64, ofScalar(loop.upper()), lower);
  length = emit(Subtract, 64, length, constant(1));
  int64_t last = emit(Divide, 64, length, ofScalar(loop.step()));
  return count(emit(Add, 64, last, constant(1)));
}

int64_t Guard::evaluate(const Polynomial &sum) {
  std::optional<int64_t> total;
  for (const auto &[term, coefficient] : sum.terms) {
    std::optional<int64_t> product;
    if (coefficient != 1 || term.empty())
      product = constant(coefficient);
    for (int atom : term)
      product = product ? emit(Times, 0, *product, ofAtom(atom)) : ofAtom(atom);
    total = total ? emit(Plus, 0, *total, *product) : *product;
  }
  return total ? *total : constant(0);
}

void Guard::require(const Range &range) {
  if (range.value.terms.size() == range.value.terms.count({}) &&
      range.low <= range.value.constant() &&
      range.value.constant() <= range.high)
    return;
  int64_t value = evaluate(range.value);
  emit(AtLeast, 0, value, constant(range.low));
  emit(AtLeast, 0, constant(range.high), value);
}

void Guard::requireMultiple(int64_t expression, int64_t divisor) {
  int64_t rest = emit(Remainder, 64, expression, constant(divisor));
  emit(AtLeast, 0, constant(0), rest);
  emit(AtLeast, 0, rest, constant(0));
}

} // namespace warpweave
