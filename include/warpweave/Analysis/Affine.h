// Integers and addresses as polynomials in a tile's lanes, its loops'
// iterations and other scalars.
#pragma once

#include "warpweave/Analysis/Polynomial.h"
#include "warpweave/IR/Builder.h"

#include <set>

namespace warpweave {

/// How much a launch knows of a scalar, from the most to the least.
enum class Variation {
  /// The arguments and the grid give it.
  None,
  /// They give all the values that it takes in the programs and iterations.
  Listed,
  /// It comes from memory, or from an op that a launch does not evaluate.
  Unknown
};

/// What a polynomial has to stay within.
struct Range {
  Polynomial value;
  int64_t low, high;
  /// A launch computes sums in doubles, and refuses any term beyond this.
  static constexpr int64_t kFar = int64_t(1) << 48;

  bool operator<(const Range &other) const {
    return std::tie(value, low, high) <
           std::tie(other.value, other.low, other.high);
  }
};

/// A value is `sum`, in elements from `base` if it is a pointer. That holds if
/// all ranges do, and in the lanes where all margins are negative.
struct Affine {
  BlockArgument base;
  Polynomial sum;
  std::set<Range> ranges;
  /// The `i - n` of each `i % n` or clamp, which the sum takes for `i`.
  std::set<Polynomial> margins;

  void assumeAllOf(const Affine &other) {
    ranges.insert(other.ranges.begin(), other.ranges.end());
    margins.insert(other.margins.begin(), other.margins.end());
  }
};

class AffineAnalysis {
public:
  struct Atom {
    /// A lane counts along a dimension of a tile, and an iteration along a
    /// loop; both from 0.
    enum Kind { Scalar, Lane, Iteration } kind;
    /// The scalar, or the loop's counter.
    Value value;
    int64_t dim = 0, extent = 0;
  };
  /// For each dimension of a tensor, the lane that counts along it; or `kNone`.
  using Lanes = std::vector<int>;
  static constexpr int kNone = -1;

  explicit AffineAnalysis(FuncOp function) : function(function) {}

  int lane(int64_t dim, int64_t extent);
  Lanes lanesOf(Value tensor);

  std::optional<Affine> of(Value value, const Lanes &lanes);
  /// The same where it has no part that wraps at the value's width.
  std::optional<Affine> exactly(Value value, const Lanes &lanes);
  /// For each comparison that a mask joins by `and`, a sum that is negative
  /// just where it holds; or none.
  SmallVector<std::optional<Affine>> marginsOf(Value mask, const Lanes &lanes);

  const Atom &atom(int number) const { return atoms[number]; }
  bool hasLane(const Polynomial &sum) const;
  /// The one lane of a sum that is that lane plus scalars; or `kNone`.
  int unitLaneOf(const Polynomial &sum) const;
  Variation variationOf(int atom);
  Variation variationOf(const Polynomial &sum);
  /// The terms that differ among programs, iterations or lanes.
  Polynomial varyingPart(const Polynomial &sum);
  bool changesIn(const Polynomial &sum, Operation *loop) const;
  bool isMultiple(const Polynomial &sum, int64_t divisor) const;

  /// Computes a sum without lanes, in 32 bits.
  Value materialize(IRBuilder &builder, const Polynomial &sum) const;

private:
  int number(Atom atom);
  Variation variationOf(Value scalar);
  std::optional<Affine> compute(Value value, const Lanes &lanes);
  std::optional<Affine> ofResult(Operation *op, const Lanes &lanes);
  std::optional<Affine> ofCarried(ForOp loop, unsigned at, const Lanes &lanes);
  std::optional<Affine> ofWrapped(Operation *op, const Lanes &lanes);

  FuncOp function;
  SmallVector<Atom> atoms;
  DenseMap<Value, int> scalars, iterations;
  DenseMap<Value, Variation> variations;
  std::map<std::pair<void *, Lanes>, std::optional<Affine>> known;
};

/// Whether no store, and nothing else with an effect, depends on the lanes of
/// `tile` in which `margin` is not negative. The margin has one of the lanes
/// that `lanesOf` gives the tile. Adds the ranges on which that rests.
bool areLanesDead(AffineAnalysis &analysis, Value tile,
                  const Polynomial &margin, std::set<Range> &ranges);

} // namespace warpweave
