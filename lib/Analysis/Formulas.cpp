#include "warpweave/Analysis/Formulas.h"

#include "warpweave/Analysis/Dependence.h"

namespace warpweave {
namespace {

constexpr int kDeepest = 10;

Formula half(Formula whole) {
  return {whole, Formula::Divide, Formula(Formula::Constant, 2)};
}

Formula::Term operationOf(Operation *op) {
  return isa<AddIOp>(op)             ? Formula::Add
         : isa<SubIOp>(op)           ? Formula::Subtract
         : isa<MulIOp>(op)           ? Formula::Multiply
         : isa<DivSIOp, DivUIOp>(op) ? Formula::Divide
         : isa<MinSIOp, MinUIOp>(op) ? Formula::Minimum
         : isa<MaxSIOp>(op)          ? Formula::Maximum
                                     : Formula::Unknown;
}

Formula formulaOf(Value value, int depth) {
  if (std::optional<int64_t> constant = constantInteger(value))
    return Formula(Formula::Constant, *constant);
  if (depth == 0)
    return Formula();
  auto of = [&](Value inner) { return formulaOf(inner, depth - 1); };
  Operation *op = value.getDefiningOp();
  if (!op) {
    Block *block = value.getParentBlock();
    if (block->isEntryBlock() && isa<FuncOp>(block->getParentOp()))
      return Formula(Formula::Parameter,
                     cast<BlockArgument>(value).getArgNumber());
    auto loop = dyn_cast<ForOp>(block->getParentOp());
    if (!loop || value != loop.counter())
      return Formula();
    return half({of(loop.lower()), Formula::Add, of(loop.upper())});
  }
  if (isa<ProgramIdOp, NumProgramsOp>(op)) {
    Formula all(Formula::Programs, ProgramIdOp(op).axis());
    if (isa<NumProgramsOp>(op))
      return all;
    return half({all, Formula::Subtract, Formula(Formula::Constant, 1)});
  }
  if (isa<ExtSIOp, ExtUIOp, TruncIOp>(op))
    return of(op->getOperand(0));
  if (isa<RemSIOp, RemUIOp>(op))
    return half(of(op->getOperand(1)));
  Formula::Term operation = operationOf(op);
  if (operation == Formula::Unknown)
    return Formula();
  return {of(op->getOperand(0)), operation, of(op->getOperand(1))};
}

} // namespace

Formula::Formula(Formula left, Term operation, const Formula &right)
    : code(std::move(left.code)) {
  code.append(right.code);
  code.append({operation, 0});
}

Formula Formula::of(Value scalar) { return formulaOf(scalar, kDeepest); }

Formula Formula::ofTrips(Operation *op) {
  auto loop = dyn_cast<ForOp>(op);
  if (!loop)
    return Formula();
  if (std::optional<int64_t> count = tripCount(loop))
    return Formula(Constant, *count);
  Formula length(of(loop.upper()), Subtract, of(loop.lower()));
  Formula step = of(loop.step());
  Formula slack(step, Subtract, Formula(Constant, 1));
  return {Formula(length, Add, slack), Divide, step};
}

} // namespace warpweave
