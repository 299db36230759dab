#include "warpweave/IR/Arithmetic.h"

#include "llvm/ADT/StringMap.h"

namespace warpweave {
namespace {

#define WW_FUNCTION(expression)                                                \
  [](ArrayRef<APInt> x, [[maybe_unused]] unsigned width) -> APInt {            \
    return expression;                                                         \
  }
#define WW_DIVISION(expression) WW_FUNCTION(x[1].isZero() ? x[1] : expression)
#define WW_COMPARISON(test) WW_FUNCTION(APInt(1, x[0].test(x[1])))

} // namespace

IntegerFunction integerFunctionOf(Operation *op) {
  return all_of(op->getOperandTypes(), llvm::IsaPred<IntegerType>)
             ? elementFunctionOf(op)
             : nullptr;
}

IntegerFunction elementFunctionOf(Operation *op) {
  using namespace llvm::APIntOps;
  static const llvm::StringMap<IntegerFunction> functions = {
      {"arith.addi", WW_FUNCTION(x[0] + x[1])},
      {"arith.subi", WW_FUNCTION(x[0] - x[1])},
      {"arith.muli", WW_FUNCTION(x[0] * x[1])},
      {"arith.divsi", WW_DIVISION(x[0].sdiv(x[1]))},
      {"arith.divui", WW_DIVISION(x[0].udiv(x[1]))},
      {"arith.remsi", WW_DIVISION(x[0].srem(x[1]))},
      {"arith.remui", WW_DIVISION(x[0].urem(x[1]))},
      {"arith.ceildivsi",
       WW_DIVISION(RoundingSDiv(x[0], x[1], APInt::Rounding::UP))},
      {"arith.andi", WW_FUNCTION(x[0] & x[1])},
      {"arith.ori", WW_FUNCTION(x[0] | x[1])},
      {"arith.xori", WW_FUNCTION(x[0] ^ x[1])},
      {"arith.shli", WW_FUNCTION(x[0].shl(x[1]))},
      {"arith.shrsi", WW_FUNCTION(x[0].ashr(x[1]))},
      {"arith.shrui", WW_FUNCTION(x[0].lshr(x[1]))},
      {"arith.minsi", WW_FUNCTION(smin(x[0], x[1]))},
      {"arith.maxsi", WW_FUNCTION(smax(x[0], x[1]))},
      {"arith.minui", WW_FUNCTION(umin(x[0], x[1]))},
      {"arith.maxui", WW_FUNCTION(umax(x[0], x[1]))},
      {"arith.extsi", WW_FUNCTION(x[0].sext(width))},
      {"arith.extui", WW_FUNCTION(x[0].zext(width))},
      {"arith.trunci", WW_FUNCTION(x[0].trunc(width))}};
  // In the order of `Compare`.
  static const IntegerFunction comparisons[] = {
      WW_COMPARISON(eq),  WW_COMPARISON(ne),  WW_COMPARISON(slt),
      WW_COMPARISON(sle), WW_COMPARISON(sgt), WW_COMPARISON(sge),
      WW_COMPARISON(ult), WW_COMPARISON(ule), WW_COMPARISON(ugt),
      WW_COMPARISON(uge)};
  if (auto compare = dyn_cast<CmpIOp>(op))
    return comparisons[int(compare.predicate())];
  return functions.lookup(op->getName().getStringRef());
}

} // namespace warpweave
