#include "mlir/AsmParser/AsmParser.h"
#include "warpweave/IR/Builder.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave::transforms {

#define GEN_PASS_DEF_SPLITBYTESHUFFLES
#include "Transforms/Passes.h.inc"

namespace {

using Bases = SmallVector<Attribute>;

/// The bases of a linear layout's input, but for those that tell copies apart.
Bases basesOf(const Layout &layout, StringRef input) {
  Bases bases;
  for (auto basis : cast<ArrayAttr>(layout.get(input)).getAsRange<ArrayAttr>())
    if (any_of(toShape(basis), [](int64_t step) { return step != 0; }))
      bases.push_back(basis);
  return bases;
}

bool isMisplaced(const Layout &from, const Layout &to) {
  Bases before = basesOf(from, "register"), after = basesOf(to, "register");
  if (before.size() < 2 || after.size() < 2 ||
      std::max(before.size(), after.size()) < 3)
    return false;
  auto leaves = [&](Attribute basis) { return !is_contained(after, basis); };
  auto enters = [&](Attribute basis) { return !is_contained(before, basis); };
  if (none_of(before, leaves) && none_of(after, enters))
    return false;
  if (before[0] == after[1] && before[1] == after[0])
    return true;
  auto rotates = [&](int bit) {
    return before[bit] == after[1 - bit] && leaves(before[1 - bit]) &&
           enters(after[bit]);
  };
  // A rotation is right where other lane bits move too, which takes other code.
  auto lanes =
      zip(cast<ArrayAttr>(from.get("lane")), cast<ArrayAttr>(to.get("lane")));
  return (rotates(0) || rotates(1)) &&
         llvm::count_if(lanes, [](auto pair) {
           return std::get<0>(pair) != std::get<1>(pair);
         }) == 1;
}

/// The layout with its first two register bits exchanged.
Attribute withBytesExchanged(const Layout &layout, MLIRContext *context) {
  Bases registers = basesOf(layout, "register");
  std::swap(registers[0], registers[1]);
  std::string text;
  llvm::raw_string_ostream(text)
      << "#ttg.linear<{register = " << ArrayAttr::get(context, registers)
      << ", lane = " << layout.get("lane") << ", warp = " << layout.get("warp")
      << ", block = " << layout.get("block") << "}>";
  return parseAttribute(text, context);
}

struct SplitByteShufflesPass
    : impl::SplitByteShufflesBase<SplitByteShufflesPass> {
  void runOnOperation() override {
    getOperation().walk([&](ConvertLayoutOp convert) {
      Attribute from = convert->removeAttr("ww.from");
      Attribute to = convert->removeAttr("ww.to");
      auto type = cast<RankedTensorType>(convert.result().getType());
      if (!from || !to || allocationOffset(convert) || elementBits(type) > 8 ||
          !isMisplaced(Layout(from), Layout(to)))
        return;
      Attribute between = withBytesExchanged(Layout(from), &getContext());
      convert->setOperand(
          0, IRBuilder(convert).convert<ConvertLayoutOp>(
                 convert->getOperand(0), type.cloneWithEncoding(between)));
      report("split-byte-shuffles", /*applied=*/true, convert.getLoc(),
             "the bytes of each register are reordered ahead of the exchange "
             "between lanes");
      ++conversionsSplit;
    });
  }
};

} // namespace
} // namespace warpweave::transforms
