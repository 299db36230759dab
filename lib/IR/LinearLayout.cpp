#include "warpweave/IR/LinearLayout.h"

#include "mlir/AsmParser/AsmParser.h"

namespace warpweave {
namespace {

/// The row-major index of a step along `dim`; 0 if that leaves the tensor.
int64_t basis(ArrayRef<int64_t> shape, unsigned dim, int64_t step) {
  return step < shape[dim]
             ? step * ShapedType::getNumElements(shape.drop_front(dim + 1))
             : 0;
}

LinearLayout fromBlocked(const Layout &layout, ArrayRef<int64_t> shape) {
  LinearLayout linear;
  Shape order = layout.integers("order"), covered(shape.size(), 1);
  auto tile = [&](SmallVector<int64_t> &bases, ArrayRef<int64_t> counts) {
    for (int64_t dim : order)
      for (int64_t n = 1; n < counts[dim]; n *= 2, covered[dim] *= 2)
        bases.push_back(basis(shape, dim, covered[dim]));
  };
  tile(linear.registers, layout.integers("sizePerThread"));
  tile(linear.lanes, layout.integers("threadsPerWarp"));
  tile(linear.warps, layout.integers("warpsPerCTA"));
  Shape repeats;
  for (auto [extent, done] : zip(shape, covered))
    repeats.push_back(extent / done);
  tile(linear.registers, repeats);
  return linear;
}

/// Fails unless the bases are written for this very shape.
std::optional<LinearLayout> fromBases(const Layout &layout,
                                      ArrayRef<int64_t> shape) {
  LinearLayout linear;
  Shape reached(shape.size(), 0);
  for (auto [name, bases] :
       {std::pair("register", &linear.registers),
        std::pair("lane", &linear.lanes), std::pair("warp", &linear.warps)})
    for (auto steps :
         cast<ArrayAttr>(layout.get(name)).getAsRange<ArrayAttr>()) {
      int64_t &sum = bases->emplace_back(0);
      for (auto [dim, step] : llvm::enumerate(toShape(steps))) {
        sum += basis(shape, dim, step);
        reached[dim] |= step;
      }
    }
  for (auto [extent, bits] : zip(shape, reached))
    if (bits != extent - 1)
      return std::nullopt;
  return linear;
}

std::optional<LinearLayout> fromAttribute(Attribute attribute, Shape shape) {
  Layout layout(attribute);
  if (layout.kind() == Layout::Blocked)
    return fromBlocked(layout, shape);
  if (layout.kind() == Layout::Linear)
    return fromBases(layout, shape);
  if (layout.kind() != Layout::Slice)
    return std::nullopt;
  shape.insert(shape.begin() + layout.integer("dim"), 1);
  std::optional<LinearLayout> linear = fromAttribute(layout.parent(), shape);
  if (linear)
    llvm::erase(linear->registers, 0);
  return linear;
}

} // namespace

std::optional<LinearLayout> LinearLayout::of(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return std::nullopt;
  return fromAttribute(tensor.getEncoding(), Shape(tensor.getShape()));
}

RankedTensorType LinearLayout::appliedTo(Type type) const {
  auto tensor = cast<RankedTensorType>(type);
  ArrayRef<int64_t> shape = tensor.getShape();
  std::string text = "#ttg.linear<{";
  llvm::raw_string_ostream stream(text);
  for (auto [name, bases] :
       {std::pair("register", &registers), std::pair("lane", &lanes),
        std::pair("warp", &warps)}) {
    stream << name << " = [";
    llvm::interleaveComma(*bases, stream, [&](int64_t element) {
      stream << "[";
      llvm::interleaveComma(llvm::seq(shape.size()), stream, [&](size_t dim) {
        stream << element /
                      ShapedType::getNumElements(shape.drop_front(dim + 1)) %
                      shape[dim];
      });
      stream << "]";
    });
    stream << "], ";
  }
  stream << "block = []}>";
  return tensor.cloneWithEncoding(parseAttribute(text, type.getContext()));
}

int64_t LinearLayout::elementIn(unsigned index) const {
  int64_t element = 0;
  for (auto [bit, basis] : llvm::enumerate(registers))
    element ^= (index >> bit & 1) * basis;
  return element;
}

} // namespace warpweave
