#include "warpweave/IR/Loads.h"

#include "mlir/AsmParser/AsmParser.h"

namespace warpweave {

void setMaskAndOther(LoadOp load, Value mask, Value other) {
  load->setOperands({load.pointer(), mask, other});
  load->setAttr("operandSegmentSizes",
                DenseI32ArrayAttr::get(load.getContext(), {1, 1, 1}));
}

bool hasNormalEviction(LoadOp load) {
  if (Release::of(load).loadsHaveCachePolicy())
    return !load->hasAttr("cachePolicy");
  auto policy = load->getAttrOfType<IntegerAttr>("evict");
  return !policy || Eviction(policy.getInt()) == Eviction::Normal;
}

void setEviction(LoadOp load, Eviction policy) {
  MLIRContext *context = load.getContext();
  if (!Release::of(load).loadsHaveCachePolicy())
    return load->setAttr(
        "evict", IntegerAttr::get(IntegerType::get(context, 32), int(policy)));
  std::string text =
      "#tt.cache_policy<cache_modifier = none, eviction_policy = ";
  text += policy == Eviction::First ? "evict_first>" : "evict_last>";
  load->setAttr("cachePolicy", parseAttribute(text, context));
}

} // namespace warpweave
