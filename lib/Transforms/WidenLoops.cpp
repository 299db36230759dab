// With a running maximum m, a sum x of an online softmax keeps x * exp(m) equal
// to the sum of its terms so far, whatever m is. So several iterations may
// share one m, and their terms may be summed at once.
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/IR/Reals.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Indices.h"
#include "warpweave/Transforms/Iterations.h"
#include "warpweave/Transforms/Loops.h"
#include "warpweave/Transforms/Passes.h"
#include "warpweave/Transforms/Stacks.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_WIDENLOOPS
#include "Transforms/Passes.h.inc"

namespace {

constexpr int kKeys = 1;

/// The other operand of a binary op that has one for which `is` holds.
template <typename Op>
Value besides(Value result, function_ref<bool(Value)> is) {
  if (auto op = result.getDefiningOp<Op>())
    for (unsigned side : {0, 1})
      if (is(op->getOperand(side)))
        return op->getOperand(1 - side);
  return {};
}

/// Whether a carried value is an integer that the loop computes from scalars
/// alone, as the position in a block-sparse mask is.
bool isPosition(Value carried, ForOp loop) {
  return isa<IntegerType>(carried.getType()) &&
         all_of(dependenciesOf(carried), [&](Value value) {
           Operation *op = value.getDefiningOp();
           return isDefinedOutside(value, loop) ||
                  (!isa<ShapedType>(value.getType()) &&
                   !(op && op->getNumRegions()));
         });
}

/// The loop's body, as `top = max(top, scores)`, `weights = exp(scores - top)`
/// and `sum = sum * exp(old top - top) + a fold of the weights` for each sum.
class Softmax {
public:
  explicit Softmax(ForOp loop) : loop(loop) {}

  LogicalResult match() {
    const auto *found = llvm::find_if(loop.carried(), [&](Value carried) {
      scores = {};
      folds.clear();
      return isTop(next(carried), carried) && scores;
    });
    if (found == loop.carried().end())
      return failure();
    old = *found;
    top = next(old);
    return success(all_of(loop.carried(), [&](Value carried) {
      return carried == old || isPosition(carried, loop) || isSum(carried);
    }));
  }

  Value scores;
  /// The operands in which the keys are summed away, with the keys' dimension.
  llvm::MapVector<OpOperand *, int> folds;

private:
  Value next(Value carried) {
    return loop.yield()->getOperand(positionOf(carried));
  }

  /// A maximum, or a constant in place of one that is -inf.
  bool isTop(Value value, Value carried) {
    Operation *op = value.getDefiningOp();
    if (auto reduction = dyn_cast_or_null<ReduceOp>(op)) {
      Value tile = op->getOperand(0);
      if (!isa_and_nonnull<MaxNumFOp, MaximumFOp>(reduction.combiner()) ||
          reduction.axis() != kKeys || (scores && scores != tile) ||
          cast<ShapedType>(tile.getType()).getRank() != 2)
        return false;
      scores = tile;
      folds[&op->getOpOperand(0)] = kKeys;
      return true;
    }
    if (value == carried || constantReal(value))
      return true;
    return isa_and_nonnull<MaxNumFOp, MaximumFOp, SelectOp, CmpFOp>(op) &&
           all_of(op->getOperands(),
                  [&](Value operand) { return isTop(operand, carried); });
  }

  /// The value of each row, if `value` only repeats it along the rows.
  static Value ofRows(Value value) {
    if (auto broadcast = value.getDefiningOp<BroadcastOp>())
      value = broadcast->getOperand(0);
    auto expansion = value.getDefiningOp<ExpandDimsOp>();
    return expansion && expansion.axis() == kKeys ? expansion->getOperand(0)
                                                  : value;
  }

  /// While the maximum is -inf the sums are 0, and any other number will do.
  bool standsForTop(Value value) {
    auto guard = value.getDefiningOp<SelectOp>();
    if (value == top || !guard)
      return value == top;
    auto test = guard->getOperand(0).getDefiningOp<EqualRealsOp>();
    return test && test->getOperand(0) == top &&
           constantReal(test->getOperand(1)) == -INFINITY &&
           constantReal(guard->getOperand(1)) && guard->getOperand(2) == top;
  }

  /// Whether `value` is `exp(minuend - top)`, in the one base of the loop.
  bool isBelowTop(Value value, Value minuend) {
    Operation *op = value.getDefiningOp();
    if (!isa_and_nonnull<ExpOp, Exp2Op>(op) ||
        base.value_or(op->getName()) != op->getName())
      return false;
    base = op->getName();
    auto difference = op->getOperand(0).getDefiningOp<SubFOp>();
    return difference && difference->getOperand(0) == minuend &&
           standsForTop(ofRows(difference->getOperand(1)));
  }

  bool isWeights(Value value) {
    if (isa_and_nonnull<TruncFOp, FpToFpOp>(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    return isBelowTop(value, scores);
  }

  bool isSum(Value carried) {
    auto isShrunk = [&](Value value) {
      Value factor =
          besides<MulFOp>(value, [&](Value each) { return each == carried; });
      return factor && isBelowTop(ofRows(factor), old);
    };
    if (auto dot = next(carried).getDefiningOp<DotOp>()) {
      folds[&dot->getOpOperand(0)] = kKeys;
      folds[&dot->getOpOperand(1)] = 0;
      return isShrunk(dot->getOperand(2)) && isWeights(dot->getOperand(0));
    }
    Value term = besides<AddFOp>(next(carried), isShrunk);
    auto total = term ? term.getDefiningOp<ReduceOp>() : ReduceOp();
    if (!total || total.axis() != kKeys ||
        !isa_and_nonnull<AddFOp>(total.combiner()))
      return false;
    folds[&total->getOpOperand(0)] = kKeys;
    return isWeights(total->getOperand(0));
  }

  ForOp loop;
  Value old, top;
  std::optional<OperationName> base;
};

/// Writes the body of the wide loop, from its yield backwards.
class Widener {
public:
  Widener(ForOp loop, ForOp wide, Softmax &softmax, int64_t keys)
      : loop(loop), wide(wide), softmax(softmax), keys(keys), builder(wide),
        own(cast<ShapedType>(softmax.scores.getType()).getDimSize(kKeys)) {
    builder.setInsertionPointToEnd(&wide.body());
    columns = builder.range(keys, {});
    slots = builder.binary<DivSIOp>(columns, column(builder.i32(own)));
    Value each = slots;
    if (Type type = loop.counter().getType(); !type.isInteger(32))
      each = builder.convert<ExtSIOp>(slots, stacked(type, 0, keys));
    varying[loop.counter()] = true;
    made[{loop.counter(), 0}] = builder.binary<AddIOp>(
        column(wide.counter()),
        builder.binary<MulIOp>(each, column(loop.step())));
    for (auto [old, carried] : zip(loop.carried(), wide.carried())) {
      if (isPosition(old, loop))
        positions[old] = carried;
      else
        made[{old, kShared}] = carried;
    }
    for (int64_t slot = 0; slot < keys / own; ++slot)
      advancePositions(slot);
  }

  /// An op whose value cannot be had for several iterations, or null.
  Operation *write() {
    // The scores come first, and the values' loads behind their dot.
    for (auto [use, dim] : softmax.folds)
      get(use->get(), dim);
    SmallVector<Value> next;
    for (auto [old, value] : zip(loop.carried(), loop.yield()->getOperands()))
      next.push_back(positions.contains(old) ? positions[old]
                                             : get(value, kShared));
    builder.yield(wide.body(), next);
    return obstacle;
  }

private:
  Value column(Value scalar) { return splatLike(builder, scalar, columns); }

  /// Gives that slot's columns the positions, and runs its scalar code for
  /// them.
  void advancePositions(int64_t slot) {
    IRMapping scalars;
    Value steps = builder.binary<MulIOp>(
        loop.step(), builder.constant(slot, loop.step().getType()));
    scalars.map(Value(loop.counter()),
                builder.binary<AddIOp>(wide.counter(), steps));
    Value isLater =
        builder.compare(Compare::sge, slots, column(builder.i32(slot)));
    for (auto [old, now] : positions) {
      scalars.map(old, now);
      varying[old] = true;
      Value &all = made[{old, 0}];
      all = all ? builder.select(isLater, column(now), all) : column(now);
    }
    for (auto &[old, now] : positions)
      now = repeatInLoop(builder, loop.yield()->getOperand(positionOf(old)),
                         loop, scalars);
  }

  /// Whether the value differs among iterations, without regard to the sums.
  bool varies(Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || isDefinedOutside(value, loop))
      return varying.lookup(value);
    if (!varying.contains(value)) {
      bool is = any_of(op->getOpOperands(), [&](OpOperand &use) {
        return !softmax.folds.contains(&use) && varies(use.get());
      });
      varying[value] = is;
    }
    return varying[value];
  }

  Value get(Value value, int dim) {
    if (!isa<ShapedType>(value.getType()) && !varies(value))
      dim = kShared;
    if (dim == kShared && isDefinedOutside(value, loop))
      return value;
    if (!made.contains({value, dim})) {
      Value result = copy(value, dim);
      made[{value, dim}] = result;
    }
    return made[{value, dim}];
  }

  Value copy(Value value, int dim) {
    Operation *op = value.getDefiningOp();
    Type type = stacked(value.getType(), dim, keys);
    if (!op || op->getNumResults() != 1 ||
        (dim == kShared ? varies(value)
                        : !worksBySlices(op, dim) || isa<ReduceOp>(op)) ||
        (op->getNumRegions() && !isa<ReduceOp>(op)) ||
        (isa<LoadOp>(op) && isDefinedOutside(value, loop))) {
      obstacle = op ? op : loop;
      return builder.make<PoisonOp>(type, {}).result();
    }
    builder.location = op->getLoc();
    if (auto range = dyn_cast<MakeRangeOp>(op); range && dim != kShared)
      return builder.binary<AddIOp>(
          builder.binary<RemSIOp>(columns, column(builder.i32(own))),
          column(builder.i32(range.start())));
    SmallVector<Value> operands;
    for (OpOperand &use : op->getOpOperands()) {
      auto fold = softmax.folds.find(&use);
      operands.push_back(get(use.get(), fold == softmax.folds.end()
                                            ? operandDim(use, dim)
                                            : fold->second));
      if (dim != kShared && !isa<ShapedType>(use.get().getType()))
        operands.back() = spread(builder, operands.back(), type, dim);
    }
    if (isa<SplatOp>(op) && dim != kShared)
      return operands.front();
    Operation *result = builder.clone(*op);
    result->setOperands(operands);
    if (dim != kShared)
      stackResults(result, dim, keys);
    return result->getResult(0);
  }

  ForOp loop, wide;
  Softmax &softmax;
  int64_t keys;
  IRBuilder builder;
  int64_t own;
  Value columns, slots;
  DenseMap<Part, Value> made;
  /// What each carried position is at the start of the next slot.
  llvm::MapVector<Value, Value> positions;
  DenseMap<Value, bool> varying;
  Operation *obstacle = nullptr;
};

/// Whether the scores come from dots and indices alone. With a mask or a bias,
/// those of a whole tile can be -inf, for which kernels have their own rules.
bool arePlain(Value scores, ForOp loop) {
  SetVector<Value> values;
  values.insert(scores);
  for (size_t i = 0; i < values.size(); ++i) {
    Operation *op = values[i].getDefiningOp();
    if (!op || !isa<ShapedType>(values[i].getType()) ||
        isDefinedOutside(values[i], loop))
      continue;
    if (isa<SelectOp, LoadOp>(op))
      return false;
    values.insert_range(op->getOperands().drop_front(isa<DotOp>(op) ? 2 : 0));
  }
  return true;
}

/// Whether the scores or the values are computed from what the loop carries.
bool dependsOnSums(Softmax &softmax, ForOp loop) {
  SmallVector<Value> terms{softmax.scores};
  for (auto [use, dim] : softmax.folds)
    if (dim != kKeys)
      terms.push_back(use->get());
  return any_of(dependenciesOf(terms), [&](Value value) {
    return llvm::is_contained(loop.carried(), value) &&
           !isPosition(value, loop);
  });
}

/// A store that would show how the weights of a dot are rounded; or null. An
/// iteration's largest weight may be 1, and so exact. Fewer iterations have
/// fewer such weights, which a result as narrow as they are hides.
Operation *findFinerStore(Softmax &softmax, FuncOp function) {
  Operation *found = nullptr;
  function->walk([&](Operation *op) {
    if (effectOf(op) < Effect::GlobalWrite)
      return;
    for (Value stored : op->getOperands())
      for (OpOperand *use : llvm::make_first_range(softmax.folds))
        if (isa<FloatType>(getElementTypeOrSelf(stored)) &&
            isa<DotOp>(use->getOwner()) &&
            elementBits(stored.getType()) > elementBits(use->get().getType()) &&
            dependenciesOf(stored).contains(use->getOwner()->getResult(0)))
          found = op;
  });
  return found;
}

/// The masked copy that goes on where the loop ends, or null.
ForOp edgeBehind(ForOp loop) {
  for (Operation *user : loop->getUsers())
    if (auto edge = dyn_cast<ForOp>(user);
        edge && isEdge(edge) && edge.lower() == loop.upper() &&
        edge.getLoc() == loop.getLoc() &&
        llvm::equal(edge.inits(), loop->getResults()))
      return edge;
  return ForOp();
}

struct WidenLoopsPass : impl::WidenLoopsBase<WidenLoopsPass> {
  using WidenLoopsBase::WidenLoopsBase;

  void runOnOperation() override {
    for (FuncOp function : functionsOf(getOperation())) {
      eraseDeadCode(function);
      SmallVector<ForOp> loops;
      function->walk([&](ForOp loop) {
        if (!isEdge(loop) && !isRemainder(loop) &&
            !loop.body().getOps<DotOp>().empty())
          loops.push_back(loop);
      });
      for (ForOp loop : loops)
        (void)widen(loop);
      eraseDeadCode(function);
    }
  }

  LogicalResult widen(ForOp loop) {
    Decline decline{getArgument()};
    Softmax softmax(loop);
    if (blocksLoads(loop) || !Iterations::canCount(loop) ||
        elementBits(loop.counter().getType()) < 32)
      return decline(loop, "the loop stores, or does not count up in steps");
    if (failed(softmax.match()) || dependsOnSums(softmax, loop))
      return decline(loop, "the loop carries other things than a softmax's "
                           "maximum and sums");
    if (!arePlain(softmax.scores, loop))
      return decline(loop, "the scores have a mask or a bias");
    if (Operation *store =
            findFinerStore(softmax, loop->getParentOfType<FuncOp>()))
      return decline(store, "the result is wider than the weights, so its "
                            "error would grow");
    int64_t own = cast<ShapedType>(softmax.scores.getType()).getDimSize(kKeys);
    int64_t step = *constantInteger(loop.step()) * (keys / own);
    if (keys <= own || !llvm::isPowerOf2_64(keys) || !llvm::isInt<32>(step))
      return decline(loop, "iterations of " + Twine(own) +
                               " keys do not add up to " +
                               Twine(keys.getValue()));

    IRBuilder builder(loop);
    Value stride = builder.constant(step, loop.counter().getType());
    Value length = builder.binary<SubIOp>(
        builder.binary<MaxSIOp>(loop.upper(), loop.lower()), loop.lower());
    Value end = builder.binary<AddIOp>(
        loop.lower(), builder.binary<MulIOp>(
                          builder.binary<DivUIOp>(length, stride), stride));
    ForOp wide = builder.forLoop(loop.lower(), end, stride, loop.inits());
    if (loop.numStages())
      wide.setNumStages(loop.numStages());
    if (Operation *obstacle = Widener(loop, wide, softmax, keys).write()) {
      wide->erase();
      return decline(obstacle, "this does not work key by key");
    }
    ForOp edge = edgeBehind(loop);
    ForOp rest = edge ? edge : loop;
    rest->setOperand(0, end);
    rest->setOperands(ForOp::kBounds, wide->getNumResults(),
                      wide->getResults());
    setEdge(rest);
    requireGlobalOrder(loop->getParentOfType<FuncOp>());
    report(getArgument(), /*applied=*/true, loop.getLoc(),
           "an iteration takes " + Twine(keys.getValue()) + " keys, not " +
               Twine(own));
    return success();
  }
};

} // namespace
} // namespace warpweave::transforms
