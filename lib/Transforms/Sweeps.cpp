#include "warpweave/Transforms/Sweeps.h"

#include "warpweave/Analysis/Affine.h"
#include "warpweave/Transforms/Intervals.h"

namespace warpweave::transforms {
namespace {

std::optional<Affine> blocksOf(Operation *access, AffineAnalysis &analysis) {
  Value pointers = access->getOperand(0);
  if (!isa<RankedTensorType>(pointers.getType()))
    return std::nullopt;
  std::optional<Affine> form =
      analysis.of(pointers, analysis.lanesOf(pointers));
  if (!form || !form->margins.empty())
    return std::nullopt;
  int lane = analysis.unitLaneOf(form->sum);
  Polynomial moving = form->sum.termsWith([&](int atom) {
    return analysis.changesIn(Polynomial::atom(atom), access->getParentOp());
  });
  if (lane == AffineAnalysis::kNone || moving.terms.size() != 1)
    return std::nullopt;
  const auto &[atoms, stride] = *moving.terms.begin();
  bool tiles = atoms.size() == 1 && stride == analysis.atom(lane).extent &&
               analysis.atom(atoms[0]).kind == AffineAnalysis::Atom::Iteration;
  return tiles ? form : std::nullopt;
}

} // namespace

bool movesByBlocks(Operation *access) {
  AffineAnalysis analysis(access->getParentOfType<FuncOp>());
  return isa<ForOp>(access->getParentOp()) && blocksOf(access, analysis);
}

bool isInPlace(Operation *store, LoadOp load) {
  if (!isa<StoreOp>(store) || store->getBlock() != load->getBlock() ||
      store->isBeforeInBlock(load) ||
      store->getOperand(0).getType() != load.pointer().getType())
    return false;
  AffineAnalysis analysis(load->getParentOfType<FuncOp>());
  std::optional<Affine> read = blocksOf(load, analysis);
  std::optional<Affine> written = blocksOf(store, analysis);
  return read && written && read->base == written->base &&
         read->sum == written->sum;
}

Value testApart(Operation *first,
                ArrayRef<std::pair<Operation *, LoadOp>> pairs,
                Decline decline) {
  IRBuilder builder(first);
  Value apart = builder.constant(1, builder.getI1Type());
  if (isApart(first))
    return apart;
  Intervals intervals(builder, first, [&](Operation *op) {
    Operation *outer = first->getBlock()->findAncestorOpInBlock(*op);
    return outer && !outer->isBeforeInBlock(first);
  });
  for (auto [store, load] : pairs) {
    Interval written = intervals.bytesOf(store), read = intervals.bytesOf(load);
    if (!read || !written) {
      (void)decline(store, "this store may change what is loaded later: an "
                           "address has no bounds before the loops run");
      return {};
    }
    apart = builder.binary<AndIOp>(apart, intervals.areApart(read, written));
  }
  return builder.binary<AndIOp>(apart, intervals.areSound());
}

void takeCarriedOutOfReductions(ForOp loop) {
  for (ReduceOp reduction : llvm::to_vector(loop.body().getOps<ReduceOp>())) {
    Operation *combiner = reduction.combiner();
    if (!isa_and_nonnull<MaxNumFOp, MinNumFOp, MaximumFOp, MinimumFOp, MaxSIOp,
                         MinSIOp>(combiner) ||
        isa<RankedTensorType>(reduction.result().getType()))
      continue;
    Operation *joined = reduction->getOperand(0).getDefiningOp();
    while (isa_and_nonnull<ReshapeOp, ConvertLayoutOp>(joined) &&
           joined->hasOneUse())
      joined = joined->getOperand(0).getDefiningOp();
    if (!joined || joined->getName() != combiner->getName() ||
        !joined->hasOneUse())
      continue;
    for (unsigned side : {0, 1}) {
      auto splat = joined->getOperand(side).getDefiningOp<SplatOp>();
      if (!splat || !llvm::is_contained(loop.carried(), splat->getOperand(0)))
        continue;
      Operation *scalar = IRBuilder::after(reduction).clone(*combiner);
      reduction.result().replaceAllUsesWith(scalar->getResult(0));
      scalar->setOperands({splat->getOperand(0), reduction.result()});
      joined->getResult(0).replaceAllUsesWith(joined->getOperand(!side));
      joined->erase();
      if (splat->use_empty())
        splat->erase();
      break;
    }
  }
}

} // namespace warpweave::transforms
