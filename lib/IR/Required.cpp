#include "warpweave/IR/Required.h"

#include "OpTable.h"

namespace warpweave {
namespace {

using Names = SmallVector<StringRef, 4>;

Names requiredOf(Layout::Kind kind) {
  switch (kind) {
  case Layout::Blocked:
    return {"sizePerThread", "threadsPerWarp", "warpsPerCTA", "order"};
  case Layout::Slice:
    return {"dim", "parent"};
  case Layout::NvidiaMma:
    return {"versionMajor", "warpsPerCTA", "instrShape"};
  case Layout::AmdMfma:
    return {"warpsPerCTA", "instrShape"};
  case Layout::DotOperand:
    return {"opIdx", "parent"};
  case Layout::Linear:
    return {"register", "lane", "warp"};
  case Layout::NvmmaShared:
    return {"swizzlingByteWidth", "transposed"};
  case Layout::SwizzledShared:
  case Layout::AmdRotatingShared:
    return {"vec", "perPhase", "maxPhase", "order"};
  case Layout::TensorMemory:
    return {"blockM", "blockN", "colStride"};
  default:
    return {};
  }
}

Attribute layoutOf(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor.getEncoding();
  return MemDesc::classof(type) ? MemDesc::from(type).layout : Attribute();
}

LogicalResult missing(Operation *op, const Twine &owner, StringRef name) {
  return op->emitError() << owner << " has no attribute '" << name
                         << "', which warpweave needs";
}

LogicalResult checkLayout(Operation *op, Attribute attribute) {
  if (attribute && !op->getParentOfType<ModuleOp>()->hasAttr("ttg.num-warps"))
    return missing(op, "the module", "ttg.num-warps");
  for (; attribute; attribute = Layout(attribute).parent()) {
    Layout layout(attribute);
    for (StringRef name : requiredOf(layout.kind()))
      if (!layout.get(name))
        return missing(op, "a layout of " + op->getName().getStringRef(), name);
  }
  return success();
}

} // namespace

LogicalResult checkRequiredAttributes(ModuleOp module) {
  DenseSet<Type> seen;
  WalkResult walk = module->walk([&](Operation *op) -> WalkResult {
    for (StringRef name : infoOf(op).required)
      if (!op->hasAttr(name))
        return missing(op, op->getName().getStringRef(), name);
    for (Type type : op->getResultTypes())
      if (seen.insert(type).second && failed(checkLayout(op, layoutOf(type))))
        return failure();
    return success();
  });
  return failure(walk.wasInterrupted());
}

} // namespace warpweave
