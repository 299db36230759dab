// What masks are made of, and what is left of them where comparisons are known.
#include "SplitLoops.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "warpweave/IR/Arithmetic.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Transforms/Indices.h"

namespace warpweave::transforms {
namespace {

/// The operand that masks the op, or null.
Value maskOf(Operation *op) {
  if (auto load = dyn_cast<LoadOp>(op))
    return load.mask();
  if (auto store = dyn_cast<StoreOp>(op))
    return store.mask();
  return isa<SelectOp, IfOp>(op) ? op->getOperand(0) : Value();
}

/// The value of that operand under which the op does its usual work. A wrong
/// guess costs only the gain.
bool usualMaskOf(Operation *op) {
  if (auto branch = dyn_cast<IfOp>(op))
    return any_of(branch.thenBlock(),
                  [](Operation &inner) { return containsMma(&inner); });
  if (!isa<SelectOp>(op) || !isConstant(op->getOperand(1)))
    return true;
  // Of two constants, a bias is usually 0 and a flag is not.
  bool isFlag = isa<IntegerType>(getElementTypeOrSelf(op->getResult(0)));
  return isConstant(op->getOperand(2)) &&
         isZeroBits(op->getOperand(1)) != isFlag;
}

/// Finds the comparisons that would give a mask one value.
class Demands {
public:
  explicit Demands(Slopes &slopes) : slopes(slopes) {}

  /// Returns whether it has found one. An integer is true unless it is 0.
  bool add(Value mask, bool truth) {
    Operation *op = mask.getDefiningOp();
    if (!op || !seen.insert(mask).second)
      return false;
    if (auto comparison = dyn_cast<CmpIOp>(op)) {
      if (slopes.of(Condition{comparison, truth})) {
        found.push_back({comparison, truth});
        return true;
      }
      return isZeroBits(op->getOperand(1)) &&
             add(op->getOperand(0),
                 truth != (comparison.predicate() == Compare::eq));
    }
    if (isa<AndIOp, OrIOp>(op)) {
      bool first = add(op->getOperand(0), truth);
      bool needsBoth = isa<AndIOp>(op) == truth;
      return ((needsBoth || !first) && add(op->getOperand(1), truth)) || first;
    }
    if (isa<XOrIOp>(op) && isConstant(op->getOperand(1)))
      return add(op->getOperand(0), !truth);
    if (isa<SelectOp>(op))
      return add(op->getOperand(0), truth != isZeroBits(op->getOperand(1)));
    return (keepsElements(op) || isa<ExtUIOp, ReduceOp>(op)) &&
           add(op->getOperand(0), truth);
  }

  SmallVector<Condition> found;

private:
  Slopes &slopes;
  DenseSet<Value> seen;
};

/// The integers whose elements all have one known value.
class Uniforms {
public:
  explicit Uniforms(ArrayRef<Condition> conditions) {
    for (Condition condition : conditions)
      known[condition.comparison.result()] = APInt(1, condition.truth);
  }

  std::optional<APInt> of(Value value) {
    if (!known.contains(value)) {
      std::optional<APInt> result = compute(value);
      known[value] = result;
    }
    return known[value];
  }

private:
  /// Whether the reduction gives `element` if that is all that it gets.
  static bool keeps(ReduceOp reduction, const APInt &element) {
    Operation *combiner = reduction.combiner();
    IntegerFunction function = combiner ? integerFunctionOf(combiner) : nullptr;
    return function &&
           function({element, element}, element.getBitWidth()) == element;
  }

  std::optional<APInt> compute(Value value) {
    Operation *op = value.getDefiningOp();
    auto type = dyn_cast<IntegerType>(getElementTypeOrSelf(value));
    if (!op || !type)
      return std::nullopt;
    if (std::optional<int64_t> constant = constantInteger(value))
      return APInt(64, *constant).trunc(type.getWidth());
    if (keepsElements(op) || isa<ReduceOp>(op)) {
      std::optional<APInt> element = of(op->getOperand(0));
      bool changes =
          element && isa<ReduceOp>(op) && !keeps(ReduceOp(op), *element);
      return changes ? std::nullopt : element;
    }
    if (isa<SelectOp>(op)) {
      std::optional<APInt> condition = of(op->getOperand(0));
      return condition ? of(op->getOperand(condition->isOne() ? 1 : 2))
                       : std::nullopt;
    }
    IntegerFunction function = elementFunctionOf(op);
    if (!function)
      return std::nullopt;
    SmallVector<APInt> operands;
    for (Value operand : op->getOperands()) {
      std::optional<APInt> element = of(operand);
      if (element && ((isa<AndIOp>(op) && element->isZero()) ||
                      (isa<OrIOp>(op) && element->isAllOnes())))
        return element;
      if (element)
        operands.push_back(*element);
    }
    if (operands.size() < op->getNumOperands())
      return std::nullopt;
    return function(operands, type.getWidth());
  }

  DenseMap<Value, std::optional<APInt>> known;
};

/// The side that runs, which may have no block; or null if that is not known.
Region *takenSide(Operation *op, Uniforms &uniforms) {
  std::optional<APInt> condition =
      isa<IfOp>(op) ? uniforms.of(op->getOperand(0)) : std::nullopt;
  return condition ? &op->getRegion(condition->isZero()) : nullptr;
}

bool hasEffect(Region &region, Uniforms &uniforms) {
  return any_of(region.getOps(), [&](Operation &op) {
    Region *side = takenSide(&op, uniforms);
    return side ? hasEffect(*side, uniforms) : blocksLoads(&op);
  });
}

/// The mask with constants for its known parts, which Triton then folds.
Value simplified(Value mask, Uniforms &uniforms, IRBuilder &builder,
                 IRMapping &done) {
  if (done.contains(mask))
    return done.lookup(mask);
  Operation *op = mask.getDefiningOp();
  Value result = mask;
  if (std::optional<APInt> known = uniforms.of(mask)) {
    result = builder.constant(known->isOne(), builder.getI1Type());
    if (isa<ShapedType>(mask.getType()))
      result = splatLike(builder, result, mask);
  } else if (op && (keepsElements(op) || isa<AndIOp, OrIOp, XOrIOp>(op))) {
    bool changed = false;
    for (Value operand : op->getOperands())
      changed |= simplified(operand, uniforms, builder, done) != operand;
    if (changed)
      result = builder.clone(*op, done)->getResult(0);
  }
  done.map(mask, result);
  return result;
}

} // namespace

SmallVector<Condition> conditionsOf(ForOp loop, Slopes &slopes) {
  auto changes = [&](Condition each) { return *slopes.of(each) != 0; };
  SmallVector<Condition> conditions;
  DenseSet<Operation *> taken;
  loop->walk([&](Operation *op) {
    if (!maskOf(op) || (isa<IfOp>(op) && !containsMma(op)))
      return;
    Demands demands(slopes);
    demands.add(maskOf(op), usualMaskOf(op));
    if (none_of(demands.found, changes))
      return;
    // A mask that is the same in each iteration costs an access nothing.
    for (Condition each : demands.found)
      if ((changes(each) || isa<SelectOp, IfOp>(op)) &&
          taken.insert(each.comparison).second)
        conditions.push_back(each);
  });
  return conditions;
}

bool isIdleWithout(ForOp loop, Condition condition) {
  Uniforms uniforms(Condition{condition.comparison, !condition.truth});
  auto resolve = [&](Value value) {
    while (Operation *op = value.getDefiningOp()) {
      Region *side = takenSide(op, uniforms);
      if (!side)
        break;
      value = side->front().back().getOperand(
          cast<OpResult>(value).getResultNumber());
    }
    return value;
  };
  return !hasEffect(loop->getRegion(0), uniforms) &&
         llvm::equal(llvm::map_range(loop.yield()->getOperands(), resolve),
                     loop.carried());
}

void removeMasks(ForOp loop, ArrayRef<Condition> conditions, bool usePtx) {
  Uniforms uniforms(conditions);
  SmallVector<Operation *> masked;
  loop->walk([&](Operation *op) {
    if (maskOf(op))
      masked.push_back(op);
  });
  for (Operation *op : masked) {
    Value mask = maskOf(op);
    std::optional<APInt> known = uniforms.of(mask);
    if (known && failed(keepRounding(op, known->isOne(), usePtx)))
      continue;
    IRBuilder builder(op);
    IRMapping done;
    unsigned position = isa<StoreOp>(op) ? 2 : isa<LoadOp>(op);
    op->setOperand(position, simplified(mask, uniforms, builder, done));
  }
}

} // namespace warpweave::transforms
