// `exp` costs a multiplication by log2(e), and three more instructions that
// keep subnormal results. Beside a weight of 1 those results count for nothing,
// and the multiplication can join the scores' scale.
#include "FoldScales.h"
#include "mlir/IR/TypeUtilities.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Indices.h"
#include "warpweave/Transforms/Intervals.h"

#include <cfloat>

namespace warpweave::transforms {
namespace {

bool isMaximum(Operation *op) {
  if (auto reduction = dyn_cast_or_null<ReduceOp>(op))
    op = reduction.combiner();
  return isa_and_nonnull<MaxNumFOp, MaximumFOp>(op);
}

/// The values among whose elements each element of `value` is chosen, in a way
/// that a positive factor on them all does not change.
SmallVector<OpOperand *> choicesOf(Value value) {
  Operation *op = value.getDefiningOp();
  SmallVector<OpOperand *> choices;
  if (op && (isMaximum(op) || keepsElements(op) || isa<SelectOp>(op)))
    return llvm::to_vector(llvm::make_pointer_range(
        op->getOpOperands().drop_front(isa<SelectOp>(op))));
  unsigned index = positionOf(value);
  op = op ? op : value.getParentBlock()->getParentOp();
  if (isa<ForOp>(op))
    choices.push_back(&op->getOpOperand(ForOp::kBounds + index));
  if (isa<ForOp, IfOp>(op))
    for (Region &region : op->getRegions())
      choices.push_back(&region.front().back().getOpOperand(index));
  return choices;
}

/// Whether the op is the exponential of scores less their maximum.
bool isSoftmax(Operation *op) {
  if (!isa<ExpOp, Exp2Op>(op) || !loopAround(op) ||
      !getElementTypeOrSelf(op->getResult(0)).isF32())
    return false;
  auto difference = op->getOperand(0).getDefiningOp<SubFOp>();
  if (!difference)
    return false;
  SetVector<Value> tops;
  tops.insert(difference->getOperand(1));
  for (size_t i = 0; i < tops.size(); ++i) {
    auto reduction = tops[i].getDefiningOp<ReduceOp>();
    if (isMaximum(reduction) &&
        reduction->getOperand(0) == difference->getOperand(0))
      return containsMma(loopAround(op));
    for (OpOperand *choice : choicesOf(tops[i]))
      tops.insert(choice->get());
  }
  return false;
}

/// The operand of `x + 0`, or the value itself.
Value withoutZero(Value value) {
  if (auto sum = value.getDefiningOp<AddFOp>())
    for (unsigned side : {0, 1})
      if (isZeroBits(sum->getOperand(side)))
        return sum->getOperand(1 - side);
  return value;
}

/// Whether a factor can join the scale of these scores. Only a positive
/// constant passes a mask.
bool takesFactor(Value scores) {
  if (!scores.hasOneUse())
    return false;
  auto select = scores.getDefiningOp<SelectOp>();
  if (!select)
    return bool(scalingOf(withoutZero(scores)));
  return constantReal(select->getOperand(2)) == -INFINITY &&
         takesFactor(select->getOperand(1));
}

/// The positive constant by which the scores were scaled for a second time.
std::optional<double> secondScaleOf(Scaling scaling) {
  std::optional<double> factor = constantReal(scaling.factor);
  bool isModest = factor >= 0x1p-16 && factor <= 0x1p16;
  return isModest && takesFactor(scaling.tensor) ? factor : std::nullopt;
}

/// The scores times `factor`, by one multiplication that is not fused with the
/// subtraction of their maximum. Fused, it would leave the largest score its
/// rounding error, whose exponential overflows for large scores.
Value rescaled(Value scores, double factor) {
  IRBuilder builder(scores.getDefiningOp());
  if (auto select = scores.getDefiningOp<SelectOp>())
    return builder.select(select->getOperand(0),
                          rescaled(select->getOperand(1), factor),
                          select->getOperand(2));
  Scaling scaling = scalingOf(withoutZero(scores));
  if (std::optional<double> second = secondScaleOf(scaling))
    return rescaled(scaling.tensor, factor * *second);
  Value scale = scalarOf(builder, scaling.factor);
  scale = builder.binary<MulFOp>(scale, builder.real(factor, scale.getType()));
  return builder.roundedProduct(scaling.tensor,
                                splatLike(builder, scale, scores));
}

void replaceByExp2(Operation *exponential, double factor) {
  IRBuilder builder(exponential);
  Value power = exponential->getOperand(0);
  if (factor != 1)
    power =
        builder.binary<MulFOp>(power, builder.real(factor, power.getType()));
  exponential->getResult(0).replaceAllUsesWith(
      builder.convert<Exp2Op>(power, power.getType()));
}

/// All that is measured as one softmax's scores are: their maxima, and the
/// scores of other loops that continue those. Their unit can change if nothing
/// else sees them.
class Unit {
public:
  explicit Unit(Operation *softmax) : base(softmax->getName()) {
    follow(softmax->getOperand(0).getDefiningOp()->getOpOperand(0));
    for (size_t i = 0; i < values.size(); ++i) {
      SmallVector<OpOperand *> choices = choicesOf(values[i]);
      for (OpOperand *choice : choices)
        join(*choice);
      if (choices.empty())
        sources.push_back(values[i]);
      for (OpOperand &use : values[i].getUses())
        isObserved |= !follow(use);
    }
  }

  /// Why the scales cannot become one, or null.
  const char *obstacle() const {
    if (isObserved)
      return "the scores or their maximum have another use, which would round "
             "less well";
    if (!all_of(sources,
                [](Value each) { return bool(scalingOf(withoutZero(each))); }))
      return "the scores are not just a scaled tile";
    // In fp32 the weights would show that the scores round differently.
    for (Operation *each : exponentials)
      if (isSoftmax(each) &&
          none_of(each->getUsers(), llvm::IsaPred<TruncFOp, FpToFpOp>))
        return "the weights keep 32 bits";
    return nullptr;
  }

  bool hasSecondScale() const {
    return any_of(sources, [](Value each) {
      Scaling scaling = scalingOf(withoutZero(each));
      return scaling && secondScaleOf(scaling);
    });
  }

  void multiply(double factor) {
    for (OpOperand *use : constants) {
      double number = *constantReal(use->get());
      if (std::isfinite(number))
        use->set(
            IRBuilder(use->getOwner())
                .real(std::clamp<double>(number * factor, -FLT_MAX, FLT_MAX),
                      use->get().getType()));
    }
    for (Value scores : sources)
      scores.replaceAllUsesWith(rescaled(scores, factor));
    for (Operation *each : exponentials)
      replaceByExp2(each, 1);
  }

private:
  void join(OpOperand &use) {
    if (constantReal(use.get()))
      constants.insert(&use);
    else
      values.insert(use.get());
  }

  /// The values that an operand of control flow turns into.
  static SmallVector<Value> successorsOf(OpOperand &use) {
    Operation *user = use.getOwner();
    unsigned index = use.getOperandNumber();
    if (isa<YieldOp>(user))
      user = user->getParentOp();
    else if (isa<ForOp>(user))
      index -= ForOp::kBounds;
    else
      return {};
    if (auto loop = dyn_cast<ForOp>(user))
      return {loop.carried()[index], loop->getResult(index)};
    if (isa<IfOp>(user))
      return {user->getResult(index)};
    return {};
  }

  /// Whether the user means the same in another unit.
  bool follow(OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<CmpFOp, SubFOp>(user)) {
      for (OpOperand &side : user->getOpOperands())
        join(side);
      if (isa<CmpFOp>(user))
        return true;
      exponentials.insert_range(user->getUsers());
      return all_of(user->getUsers(),
                    [&](Operation *next) { return next->getName() == base; });
    }
    bool chooses =
        isMaximum(user) || keepsElements(user) || isa<SelectOp>(user);
    SmallVector<Value> next =
        chooses ? SmallVector<Value>(user->getResults()) : successorsOf(use);
    values.insert_range(next);
    return !next.empty();
  }

  OperationName base;
  SetVector<Value> values;
  /// Those that are chosen from no others.
  SmallVector<Value> sources;
  /// By their uses, as other ops share them.
  SetVector<OpOperand *> constants;
  SetVector<Operation *> exponentials;
  bool isObserved = false;
};

} // namespace

bool foldSoftmaxes(FuncOp function, bool usePtx) {
  SmallVector<Operation *> softmaxes;
  function->walk([&](Operation *op) {
    if (isSoftmax(op))
      softmaxes.push_back(op);
  });
  bool changed = false;
  for (Operation *softmax : softmaxes) {
    if (softmax->use_empty()) // It has changed with an earlier one.
      continue;
    Unit unit(softmax);
    bool isNatural = isa<ExpOp>(softmax);
    if (!isNatural && !unit.hasSecondScale())
      continue;
    double factor = isNatural ? llvm::numbers::log2e : 1;
    const char *obstacle =
        usePtx ? unit.obstacle() : "only PTX keeps a product from fusing";
    if (obstacle)
      (void)Decline(kFoldScales)(softmax,
                                 Twine("the scales stay apart: ") + obstacle);
    if (obstacle && !isNatural)
      continue;
    if (obstacle)
      replaceByExp2(softmax, factor);
    else
      unit.multiply(factor);
    report(kFoldScales, /*applied=*/true, softmax->getLoc(),
           obstacle ? "this softmax uses `exp2`"
                    : "this softmax uses `exp2`, with one scale");
    changed = true;
  }
  return changed;
}

} // namespace warpweave::transforms
