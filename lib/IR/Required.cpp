#include "warpweave/IR/Required.h"

#include "warpweave/IR/Ops.h"
#include "llvm/ADT/StringMap.h"

namespace warpweave {
namespace {

using Names = SmallVector<StringRef, 4>;

ArrayRef<StringRef> requiredOf(Operation *op) {
  static const llvm::StringMap<Names> table = {
      {"amdg.async_tdm_wait", {"num"}},
      {"arith.cmpi", {"predicate"}},
      {"arith.constant", {"value"}},
      {"cf.cond_br", {"operandSegmentSizes"}},
      {"tt.elementwise_inline_asm", {"asm_string", "pure"}},
      {"tt.expand_dims", {"axis"}},
      {"tt.extern_elementwise", {"symbol", "pure"}},
      {"tt.get_num_programs", {"axis"}},
      {"tt.get_program_id", {"axis"}},
      {"tt.load", {"isVolatile", "operandSegmentSizes"}},
      {"tt.make_range", {"start", "end"}},
      {"tt.reduce", {"axis"}},
      {"tt.trans", {"order"}},
      {"ttg.async_wait", {"num"}},
      {"ttg.barrier", {"addrSpace"}},
      {"ttg.warp_specialize", {"partitionNumWarps"}},
      {"ttng.arrive_barrier", {"count"}},
      {"ttng.barrier_expect", {"size"}},
      {"ttng.tc_gen5_mma", {"operandSegmentSizes"}},
      {"ttng.tc_gen5_mma_scaled", {"operandSegmentSizes"}},
      {"ttng.warp_group_dot", {"isAsync", "maxNumImpreciseAcc"}},
      {"ttng.warp_group_dot_wait", {"pendings"}}};
  auto found = table.find(op->getName().getStringRef());
  return found == table.end() ? ArrayRef<StringRef>() : found->second;
}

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
    for (StringRef name : requiredOf(op))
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
