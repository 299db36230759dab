#include "warpweave/Analysis/TensorMemory.h"

#include "warpweave/IR/Blackwell.h"
#include "warpweave/IR/Effects.h"

namespace warpweave {
namespace {

constexpr int64_t kLanes = 128, kColumns = 512, kCellBits = 32;

MemDesc descOf(Value view) { return MemDesc::from(view.getType()); }

/// The columns that `width` elements of a row take.
int64_t columnsFor(const MemDesc &desc, int64_t width) {
  Layout layout(desc.layout);
  int64_t stride = layout.integer("colStride") << layout.integer("fp4Padded");
  return llvm::divideCeil(width * stride * elementBits(desc.element),
                          kCellBits);
}

/// Whether each row has a lane to itself, so that a slice has adjacent columns.
bool hasRowPerLane(const MemDesc &desc) {
  return desc.shape.size() == 2 && desc.shape[0] == kLanes &&
         Layout(desc.layout).integer("blockM") == kLanes;
}

/// The columns of a whole buffer, with all its slots.
int64_t columnsOfBuffer(const MemDesc &desc) {
  ArrayRef<int64_t> slots = ArrayRef(desc.shape).drop_back(2);
  int64_t rows = desc.shape.end()[-2], width = desc.shape.back();
  Layout layout(desc.layout);
  // Four scales share a cell, and 32 rows a column.
  int64_t columns =
      llvm::divideCeil(width, 4) * std::max<int64_t>(rows, 64) / 32;
  if (layout.kind() == Layout::TensorMemory) {
    // Two blocks of 64 rows share their columns.
    int64_t block = std::min(layout.integer("blockN"), width);
    int64_t stacks = llvm::divideCeil(rows * llvm::divideCeil(width, block), //
                                      kLanes);
    columns = columnsFor(desc, stacks * block);
  }
  return columns * ShapedType::getNumElements(slots);
}

/// The columns of a view that is the same every time, and has no gaps.
std::optional<ByteRange> exactColumnsOf(Value view) {
  MemDesc desc = descOf(view);
  std::optional<int64_t> begin;
  if (auto alloc = view.getDefiningOp<TmemAllocOp>()) {
    begin = alloc.column();
  } else if (auto slot = view.getDefiningOp<MemDescIndexOp>()) {
    std::optional<ByteRange> all = exactColumnsOf(slot.source());
    if (auto index = constantInteger(slot.index()); index && all)
      begin = all->begin + *index * columnsOfBuffer(desc);
  } else if (auto slice = view.getDefiningOp<TmemSubsliceOp>()) {
    std::optional<ByteRange> all = exactColumnsOf(slice.source());
    if (all && hasRowPerLane(descOf(slice.source())) && slice.dim() == 1)
      begin = all->begin + columnsFor(desc, slice.offset());
  } else if (auto argument = dyn_cast<BlockArgument>(view)) {
    Block *block = argument.getOwner();
    if (isa<PartitionsOp>(block->getParentOp()) && block->isEntryBlock())
      return exactColumnsOf(incomingValues(view).front());
  }
  if (!begin)
    return std::nullopt;
  return ByteRange{*begin, *begin + columnsOfBuffer(desc)};
}

} // namespace

ByteRanges tensorColumnsOf(Value view) {
  if (std::optional<ByteRange> exact = exactColumnsOf(view))
    return {*exact};
  ByteRanges ranges;
  for (Value origin : originsOf(view))
    ranges.push_back(exactColumnsOf(origin).value_or(ByteRange{0, kColumns}));
  return ranges;
}

} // namespace warpweave
