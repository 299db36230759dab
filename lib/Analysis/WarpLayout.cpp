#include "warpweave/Analysis/WarpLayout.h"

namespace warpweave {
namespace {

using Bit = WarpLayout::Bit;
using Bits = SmallVector<std::optional<Bit>>;

/// Warps tile the tensor in `order`, each holding `tile` elements.
Bits tiled(ArrayRef<int64_t> tile, ArrayRef<int64_t> warps,
           ArrayRef<int64_t> order) {
  Bits bits;
  for (int64_t dim : order)
    for (unsigned i = 0; i < llvm::Log2_64(warps[dim]); ++i)
      bits.push_back(Bit{dim, llvm::Log2_64(tile[dim]) + i});
  return bits;
}

std::optional<Bits> linearBits(const Layout &layout) {
  Bits bits;
  for (StringRef input : {"register", "lane", "warp"}) {
    for (auto basis :
         cast<ArrayAttr>(layout.get(input)).getAsRange<ArrayAttr>()) {
      std::optional<Bit> only;
      for (auto [dim, value] : llvm::enumerate(toShape(basis))) {
        if (value == 0)
          continue;
        if (only || !llvm::isPowerOf2_64(value))
          return std::nullopt;
        only = Bit{int64_t(dim), llvm::Log2_64(value)};
      }
      if (only && llvm::is_contained(bits, only))
        return std::nullopt;
      bits.push_back(only);
    }
  }
  return Bits(
      ArrayRef(bits).take_back(cast<ArrayAttr>(layout.get("warp")).size()));
}

/// AMD's matrix layouts. From 3.7 a WMMA layout lists its warps' tiles.
std::optional<Bits> matrixCoreBits(const Layout &layout) {
  Shape tile = layout.integers("instrShape");
  Shape warps = layout.integers("warpsPerCTA");
  if (tile.empty() || layout.get("tilesPerWarp"))
    return std::nullopt;
  if (warps.size() == 2)
    return tiled(tile, warps, {1, 0});
  auto tiles = dyn_cast_or_null<DictionaryAttr>(layout.get("ctaLayout"));
  if (!tiles || tiles.size() != 1 || !tiles.contains("warp"))
    return std::nullopt;
  Bits bits;
  for (auto basis : tiles.getAs<ArrayAttr>("warp").getAsRange<ArrayAttr>()) {
    Shape steps = toShape(basis);
    if (steps.size() != 2 || (steps[0] != 0) == (steps[1] != 0))
      return std::nullopt;
    int64_t dim = steps[1] != 0;
    if (!llvm::isPowerOf2_64(steps[dim]))
      return std::nullopt;
    bits.push_back(Bit{dim, llvm::Log2_64(tile[dim] * steps[dim])});
  }
  return bits;
}

void dropDimension(Bits &bits, int64_t dim, bool renumber) {
  for (std::optional<Bit> &bit : bits) {
    if (bit && bit->dim == dim)
      bit.reset();
    else if (bit && renumber && bit->dim > dim)
      --bit->dim;
  }
}

/// The warp bits for a tensor large enough to need them all.
std::optional<Bits> unboundedBits(Attribute attribute) {
  Layout layout(attribute);
  Shape warps = layout.integers("warpsPerCTA");
  switch (layout.kind()) {
  case Layout::Blocked: {
    Shape tile = layout.integers("sizePerThread");
    for (auto [size, lanes] : zip(tile, layout.integers("threadsPerWarp")))
      size *= lanes;
    return tiled(tile, warps, layout.integers("order"));
  }
  case Layout::NvidiaMma:
    if (warps.size() != 2)
      return std::nullopt;
    return tiled(layout.integers("instrShape"), warps,
                 layout.integer("versionMajor") == 3 ? Shape{0, 1}
                                                     : Shape{1, 0});
  case Layout::AmdMfma:
  case Layout::AmdWmma:
    return matrixCoreBits(layout);
  case Layout::Slice: {
    std::optional<Bits> bits = unboundedBits(layout.parent());
    if (bits)
      dropDimension(*bits, layout.integer("dim"), /*renumber=*/true);
    return bits;
  }
  case Layout::DotOperand: {
    if (!llvm::is_contained(
            {Layout::NvidiaMma, Layout::AmdMfma, Layout::AmdWmma},
            Layout(layout.parent()).kind()))
      return std::nullopt;
    std::optional<Bits> bits = unboundedBits(layout.parent());
    if (bits)
      dropDimension(*bits, 1 - layout.integer("opIdx"), /*renumber=*/false);
    return bits;
  }
  case Layout::Linear:
    return linearBits(layout);
  default:
    return std::nullopt;
  }
}

} // namespace

std::optional<WarpLayout> WarpLayout::of(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  std::optional<Bits> bits =
      tensor ? unboundedBits(tensor.getEncoding()) : std::nullopt;
  if (!bits)
    return std::nullopt;
  for (std::optional<Bit> &bit : *bits)
    if (bit && (int64_t(1) << bit->bit) >= tensor.getDimSize(bit->dim))
      bit.reset();
  WarpLayout layout;
  layout.bits = *bits;
  return layout;
}

WarpLayout WarpLayout::spanning(int64_t dim) const {
  WarpLayout layout = *this;
  dropDimension(layout.bits, dim, /*renumber=*/false);
  return layout;
}

bool WarpLayout::splits(int64_t dim) const {
  return any_of(bits, [&](auto bit) { return bit && bit->dim == dim; });
}

bool WarpLayout::movesBetweenWarps(const WarpLayout &target) const {
  return any_of(zip(bits, target.bits), [](auto pair) {
    auto [from, to] = pair;
    return from && !(from == to);
  });
}

Scope WarpLayout::scopeSharedWith(const WarpLayout &other) const {
  if (bits.size() != other.bits.size())
    return Scope::Region;
  Scope scope = Scope::Warp;
  for (auto [index, mine, theirs] : llvm::enumerate(bits, other.bits))
    if (!mine || !(mine == theirs))
      scope = (int64_t(1) << index) < kWarpsPerGroup ? Scope::WarpGroup
                                                     : Scope::Region;
  return scope;
}

} // namespace warpweave
