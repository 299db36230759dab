// Follows some rows or columns of a tile to the stores that mask them.
#include "warpweave/Analysis/Affine.h"
#include "warpweave/IR/Effects.h"

namespace warpweave {
namespace {

class LaneFollower {
public:
  LaneFollower(AffineAnalysis &analysis, const Polynomial &margin,
               std::set<Range> &ranges)
      : analysis(analysis), margin(margin), lane(analysis.unitLaneOf(margin)),
        ranges(ranges) {}

  bool areDeadIn(Value tile) {
    if (lane == AffineAnalysis::kNone)
      return false;
    reached.insert({tile, analysis.atom(lane).dim});
    for (size_t i = 0; i < reached.size(); ++i)
      for (OpOperand &use : reached[i].first.getUses())
        if (!follow(use, reached[i].second))
          return false;
    return true;
  }

private:
  bool reach(ValueRange values, int dim) {
    for (Value value : values)
      reached.insert({value, dim});
    return true;
  }

  bool isMasked(Value mask, int dim) {
    AffineAnalysis::Lanes lanes = analysis.lanesOf(mask);
    // Another dimension must not pass for ours.
    for (int &other : lanes)
      other = other == lane ? analysis.lane(dim, analysis.atom(lane).extent)
                            : other;
    lanes[dim] = lane;
    for (std::optional<Affine> &each : analysis.marginsOf(mask, lanes)) {
      if (each && each->sum == margin && each->margins.empty()) {
        ranges.insert(each->ranges.begin(), each->ranges.end());
        return true;
      }
    }
    return false;
  }

  /// A lane that is dead in one iteration may be live in the next.
  bool carry(ForOp loop, unsigned at, int dim) {
    return !analysis.changesIn(margin, loop) &&
           reach({loop.carried()[at], loop->getResult(at)}, dim);
  }

  bool follow(OpOperand &use, int dim) {
    Operation *op = use.getOwner();
    unsigned at = use.getOperandNumber();
    int rank = cast<RankedTensorType>(use.get().getType()).getRank();
    if (isa<StoreOp>(op) || (isAtomic(op) && op->use_empty()))
      return at == 1 && op->getNumOperands() == 3 &&
             elementBits(op->getOperand(2).getType()) == 1 &&
             isMasked(op->getOperand(2), dim);
    if (auto loop = dyn_cast<ForOp>(op))
      return carry(loop, at - ForOp::kBounds, dim);
    if (isa<YieldOp>(op)) {
      Operation *parent = op->getParentOp();
      return isa<ForOp>(parent)
                 ? carry(ForOp(parent), at, dim)
                 : isa<IfOp>(parent) && reach(parent->getResult(at), dim);
    }
    if (isa<DotOp>(op))
      return (at == 2 || dim != rank - 1 - int(at)) &&
             reach(op->getResults(), dim);
    if (auto expansion = dyn_cast<ExpandDimsOp>(op))
      return reach(op->getResults(), dim + (expansion.axis() <= dim));
    if (auto reduction = dyn_cast<ReduceOp>(op))
      return reduction.axis() != dim &&
             reach(op->getResults(), dim - (reduction.axis() < dim));
    if (auto transposition = dyn_cast<TransOp>(op))
      return reach(op->getResults(), llvm::find(transposition.order(), dim) -
                                         transposition.order().begin());
    // A division of integers by what is now 0 would be undefined.
    return (isa<BroadcastOp>(op) || isElementwise(op) ||
            (isa<ExternCallOp>(op) && effectOf(op) == Effect::None)) &&
           !(isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp>(op) && at == 1) &&
           reach(op->getResults(), dim);
  }

  AffineAnalysis &analysis;
  const Polynomial &margin;
  int lane;
  std::set<Range> &ranges;
  SetVector<std::pair<Value, int>> reached;
};

} // namespace

bool areLanesDead(AffineAnalysis &analysis, Value tile,
                  const Polynomial &margin, std::set<Range> &ranges) {
  return LaneFollower(analysis, margin, ranges).areDeadIn(tile);
}

} // namespace warpweave
