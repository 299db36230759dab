#include "warpweave/Analysis/Launch.h"

#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Arithmetic.h"

namespace warpweave {
namespace {

/// Leaves room for the sums with which kernels round up.
constexpr int64_t kLargestArgument = 1 << 30;

/// Computes scalar integers in the first program, for one argument.
class Evaluator {
public:
  Evaluator(BlockArgument parameter, int64_t argument) {
    known[parameter] = integer(parameter, argument);
  }

  int64_t tripCount(ForOp loop) {
    int64_t step = (*this)(loop.step()).getSExtValue();
    APInt length = (*this)(loop.upper()) - (*this)(loop.lower());
    return step > 0 ? llvm::divideCeilSigned(length.getSExtValue(), step) : 0;
  }

private:
  static APInt integer(Value like, int64_t number) {
    return APInt(64, number).trunc(like.getType().getIntOrFloatBitWidth());
  }

  APInt operator()(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    Operation *op = value.getDefiningOp();
    APInt result = integer(value, constantInteger(value).value_or(0));
    if (IntegerFunction function = integerFunctionOf(op))
      result = function(
          llvm::map_to_vector(op->getOperands(),
                              [&](Value operand) { return (*this)(operand); }),
          result.getBitWidth());
    return known[value] = result;
  }

  DenseMap<Value, APInt> known;
};

/// Null unless the bounds are arithmetic on it and on the program's number.
BlockArgument soleParameterOf(ForOp loop) {
  BlockArgument found;
  for (Value value :
       dependenciesOf(loop->getOperands().take_front(ForOp::kBounds))) {
    Operation *op = value.getDefiningOp();
    if (!isa<IntegerType>(value.getType()))
      return {};
    if (op && (isa<ConstantOp, ProgramIdOp>(op) || integerFunctionOf(op)))
      continue;
    Block *block = value.getParentBlock();
    if (op || found || !isa<FuncOp>(block->getParentOp()) ||
        !block->isEntryBlock())
      return {};
    found = cast<BlockArgument>(value);
  }
  return found;
}

} // namespace

std::optional<Threshold> thresholdFor(ForOp loop, int64_t iterations) {
  BlockArgument parameter = soleParameterOf(loop);
  auto isShort = [&](int64_t argument) {
    return Evaluator(parameter, argument).tripCount(loop) < iterations;
  };
  if (!parameter || !isShort(0) || isShort(kLargestArgument))
    return std::nullopt;
  return Threshold{
      parameter, *llvm::partition_point(llvm::seq(kLargestArgument), isShort)};
}

std::string nameOf(BlockArgument parameter) {
  if (auto named = dyn_cast<NameLoc>(parameter.getLoc()))
    return "`" + named.getName().str() + "`";
  return "argument " + std::to_string(parameter.getArgNumber());
}

} // namespace warpweave
