#include "warpweave/Analysis/Tiling.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace warpweave {
namespace {

constexpr size_t kMostDimensions = 5;
/// A block starts at a multiple of the first, and is at least that wide and
/// tall to be swizzled.
constexpr int64_t kAlignment = 16, kNarrowestRow = 32, kFewestRows = 8;

class Tiler {
public:
  Tiler(Operation *access, AffineAnalysis &analysis, Decline decline)
      : access(access), analysis(analysis), decline(decline),
        lanes(analysis.lanesOf(access->getOperand(0))),
        bytes(byteSize(pointeeOf(access->getOperand(0).getType()))) {}

  FailureOr<Tiling> run() {
    if (failed(findStrides()) || failed(findBounds()) || failed(findWraps()) ||
        failed(findCoordinates()))
      return failure();
    tiling.ranges.merge(address.ranges);
    return tiling;
  }

private:
  LogicalResult findStrides();
  LogicalResult findBounds();
  LogicalResult findWraps();
  LogicalResult findCoordinates();
  LogicalResult addBound(const Polynomial &margin);
  LogicalResult requireNegative(const Polynomial &margin);
  void place(const Polynomial::Term &term, int64_t coefficient);

  bool isLoaded(const Polynomial &sum) {
    return analysis.variationOf(sum) == Variation::Unknown;
  }

  Operation *access;
  AffineAnalysis &analysis;
  Decline decline;
  AffineAnalysis::Lanes lanes;
  int64_t bytes;
  Affine address;
  Tiling tiling;
  Dimension outer, inner;
  std::set<Polynomial> masked;
  /// By the atoms of a stride: what it multiplies, for dimensions with no lane.
  std::map<Polynomial::Term, Polynomial> others;
};

LogicalResult Tiler::findStrides() {
  std::optional<Affine> form = analysis.of(access->getOperand(0), lanes);
  if (!form)
    return decline(access,
                   "this address is no argument plus strides: it gathers, "
                   "divides, or multiplies a loaded index in 32 bits");
  address = *form;
  tiling.base = address.base;
  tiling.isTransposed = !(address.sum.factorOf(lanes[1]) == 1);
  inner.lane = lanes[!tiling.isTransposed];
  outer.lane = lanes[tiling.isTransposed];
  for (Dimension *each : {&inner, &outer}) {
    each->stride = address.sum.factorOf(each->lane);
    each->block = analysis.atom(each->lane).extent;
  }
  if (!(inner.stride == 1))
    return decline(access, "neither stride of this tile is the constant 1");
  if (outer.stride == 0 ||
      analysis.variationOf(outer.stride) != Variation::None)
    return decline(access, "the arguments do not give this tile's stride");
  if (inner.block * bytes < kNarrowestRow || outer.block < kFewestRows)
    return decline(access, "this tile is under " + Twine(kFewestRows) +
                               " rows of " + Twine(kNarrowestRow) + " bytes");
  if (outer.stride == outer.stride.constant() &&
      outer.stride.constant() * bytes % kAlignment)
    return decline(access, "this tile's stride is no multiple of 16 bytes");
  return success();
}

LogicalResult Tiler::addBound(const Polynomial &margin) {
  Dimension &dimension =
      analysis.unitLaneOf(margin) == inner.lane ? inner : outer;
  Polynomial index = analysis.varyingPart(margin);
  Polynomial coordinate = index - Polynomial::atom(dimension.lane);
  if (!dimension.bounds.empty() && !(coordinate == dimension.coordinate))
    return decline(access, "two bounds on one dimension move apart");
  dimension.coordinate = coordinate;
  dimension.bounds.push_back(index - margin);
  return success();
}

LogicalResult Tiler::requireNegative(const Polynomial &margin) {
  if (isLoaded(margin))
    return decline(access, "a limit of this tile is loaded from memory");
  tiling.ranges.insert({margin, -Range::kFar, -1});
  return success();
}

LogicalResult Tiler::findBounds() {
  Value mask =
      isa<LoadOp>(access) ? LoadOp(access).mask() : StoreOp(access).mask();
  if (!mask)
    return success();
  for (std::optional<Affine> &margin : analysis.marginsOf(mask, lanes)) {
    auto rises = [&](int sign) {
      return margin &&
             analysis.unitLaneOf(margin->sum * sign) != AffineAnalysis::kNone;
    };
    if (!rises(1) && !rises(-1))
      return decline(access, "this mask is more than a bound on each index");
    address.assumeAllOf(*margin);
    // A lower bound, as of a block pointer, is expected to hide nothing.
    if (failed(rises(1) ? addBound(margin->sum) : requireNegative(margin->sum)))
      return failure();
    if (margin->margins.empty())
      masked.insert(margin->sum);
  }
  return success();
}

/// Beyond such a bound TMA gives zeros, where the kernel loads other elements.
LogicalResult Tiler::findWraps() {
  for (const Polynomial &margin : address.margins) {
    if (masked.count(margin))
      continue;
    bool isBound =
        isa<LoadOp>(access) &&
        areLanesDead(analysis, access->getResult(0), margin, tiling.ranges);
    if (failed(isBound ? addBound(margin) : requireNegative(margin)))
      return failure();
  }
  return success();
}

/// A dimension with a bound has its coordinate already.
void Tiler::place(const Polynomial::Term &term, int64_t coefficient) {
  Polynomial whole(coefficient, term);
  if (outer.bounds.empty() && outer.stride.terms.size() == 1) {
    const auto &[atoms, scale] = *outer.stride.terms.begin();
    Polynomial quotient(scale > 0 ? coefficient / scale : 0, term);
    for (int atom : atoms)
      quotient = quotient.factorOf(atom);
    if (quotient * outer.stride == whole) {
      outer.coordinate += quotient;
      return;
    }
  }
  Polynomial::Term stride, index;
  for (int atom : term)
    (analysis.variationOf(atom) == Variation::None ? stride : index)
        .push_back(atom);
  if (inner.bounds.empty() && stride.empty() && !isLoaded(whole))
    inner.coordinate += whole;
  else
    others[stride] += {coefficient, index};
}

LogicalResult Tiler::findCoordinates() {
  Polynomial rest = address.sum;
  for (Dimension *each : {&inner, &outer})
    rest =
        rest - each->stride * (each->coordinate + Polynomial::atom(each->lane));
  Polynomial varying = analysis.varyingPart(rest);
  tiling.offset = rest - varying;
  for (const auto &[term, coefficient] : varying.terms)
    place(term, coefficient);

  for (auto &[atoms, index] : others) {
    uint64_t scale = 0;
    for (int64_t coefficient : llvm::make_second_range(index.terms))
      scale = std::gcd(scale, llvm::AbsoluteValue(coefficient));
    for (int64_t &coefficient : llvm::make_second_range(index.terms))
      coefficient /= int64_t(scale);
    Dimension &added = tiling.dimensions.emplace_back();
    added.stride = {int64_t(scale), atoms};
    added.coordinate = index;
    if (atoms.empty() && scale * bytes % kAlignment)
      return decline(access,
                     isLoaded(index)
                         ? "this offset is loaded, or is a loaded index "
                           "times a stride in 32 bits; use `tl.int64`"
                         : "this tile may start off a multiple of 16 bytes");
  }
  tiling.dimensions.append({outer, inner});
  if (tiling.dimensions.size() > kMostDimensions)
    return decline(access, "this address has more than " +
                               Twine(kMostDimensions) + " strides");
  if (!analysis.isMultiple(inner.coordinate, kAlignment / bytes))
    return decline(access, "this tile may start off a multiple of 16 bytes");
  // The launch can bound only the outermost by the tensor's storage.
  if (isLoaded(inner.coordinate) ||
      llvm::count_if(tiling.dimensions, [&](const Dimension &each) {
        return isLoaded(each.coordinate);
      }) > 1)
    return decline(access, "a limit of this tile, or more than its outermost "
                           "index, is loaded from memory");
  return success();
}

} // namespace

bool isMatrixAccess(Operation *access) {
  auto type = dyn_cast<RankedTensorType>(access->getOperand(0).getType());
  Type element = type ? pointeeOf(type) : Type();
  return element && type.getRank() == 2 &&
         !llvm::is_contained(type.getShape(), 1) && element.isIntOrFloat() &&
         elementBits(element) >= 8 && elementBits(element) <= 32;
}

FailureOr<Tiling> Tiling::of(Operation *access, AffineAnalysis &analysis,
                             Decline decline) {
  return Tiler(access, analysis, decline).run();
}

} // namespace warpweave
