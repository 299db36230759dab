#include "warpweave/IR/Release.h"

#include "warpweave/IR/Ops.h"

namespace warpweave {

static constexpr StringLiteral kMinor = "ww.triton_minor";

Release Release::of(Operation *op) {
  return Release(moduleOf(op)->getAttrOfType<IntegerAttr>(kMinor).getInt());
}

void Release::set(ModuleOp module, std::optional<int> minor) {
  if (minor)
    module->setAttr(kMinor, Builder(module).getI32IntegerAttr(*minor));
  else
    module->removeAttr(kMinor);
}

} // namespace warpweave
