#include "warpweave/IR/Effects.h"

#include "llvm/ADT/StringSet.h"

namespace warpweave {
namespace {

bool isOneOf(Operation *op, const llvm::StringSet<> &names) {
  return names.contains(op->getName().getStringRef());
}

bool isDeclaredPure(Operation *op) {
  auto pure = op->getAttrOfType<BoolAttr>("pure");
  return pure && pure.getValue();
}

SmallVector<Value> incomingToArgument(BlockArgument argument) {
  Block *block = argument.getOwner();
  Operation *parent = block->getParentOp();
  unsigned index = argument.getArgNumber();
  SmallVector<Value> values;
  for (auto edge = block->pred_begin(); edge != block->pred_end(); ++edge) {
    Operation *branch = &(*edge)->back();
    if (auto conditional = dyn_cast<CondBranchOp>(branch))
      values.push_back(conditional.arguments(edge.getSuccessorIndex())[index]);
    else if (isa<BranchOp>(branch))
      values.push_back(branch->getOperand(index));
    else
      return {};
  }
  if (auto loop = dyn_cast<ForOp>(parent); loop && index > 0)
    return {loop.inits()[index - 1], loop.yield()->getOperand(index - 1)};
  if (isa<WhileOp>(parent)) {
    if (block->getParent()->getRegionNumber() == 1)
      return {parent->getRegion(0).front().back().getOperand(index + 1)};
    return {parent->getOperand(index),
            parent->getRegion(1).front().back().getOperand(index)};
  }
  if (isa<PartitionsOp>(parent) && block->isEntryBlock())
    return {cast<WarpSpecializeOp>(parent->getParentOp()).captures()[index]};
  return values;
}

} // namespace

bool isElementwise(Operation *op) {
  static const llvm::StringSet<> names = {
      "tt.addptr",       "tt.approx_divf", "tt.bitcast", "tt.clampf",
      "tt.fp_to_fp",     "tt.int_to_ptr",  "tt.mulhiui", "tt.precise_divf",
      "tt.precise_sqrt", "tt.ptr_to_int"};
  StringRef dialect = op->getName().getDialectNamespace();
  if (dialect == "arith" || dialect == "math")
    return !isa<ConstantOp>(op);
  return isOneOf(op, names) || (isa<ExternCallOp>(op) && isDeclaredPure(op));
}

bool isHoistable(Operation *op) {
  return op->getNumResults() == 1 && op->getNumRegions() == 0 &&
         (effectOf(op) == Effect::None || isa<MakeDescriptorOp>(op));
}

bool isAtomic(Operation *op) {
  return op->getName().getStringRef().starts_with("tt.atomic_");
}

bool isMemDescView(Operation *op) {
  static const llvm::StringSet<> names = {
      "ttg.memdesc_index",    "ttg.memdesc_reinterpret", "ttg.memdesc_reshape",
      "ttg.memdesc_subslice", "ttg.memdesc_trans",       "ttng.tmem_subslice"};
  return isOneOf(op, names);
}

Effect effectOf(Operation *op) {
  static const llvm::StringSet<> none = {"amdg.concat",
                                         "amdg.extract_slice",
                                         "amdg.in_thread_transpose",
                                         "amdg.scaled_upcast_fp4",
                                         "amdg.scaled_upcast_fp8",
                                         "amdg.update_tensor_descriptor",
                                         "arith.constant",
                                         "cf.br",
                                         "cf.cond_br",
                                         "llvm.intr.assume",
                                         "scf.condition",
                                         "scf.for",
                                         "scf.if",
                                         "scf.while",
                                         "scf.yield",
                                         "tt.broadcast",
                                         "tt.cat",
                                         "tt.dot",
                                         "tt.dot_scaled",
                                         "tt.expand_dims",
                                         "tt.gather",
                                         "tt.get_num_programs",
                                         "tt.get_program_id",
                                         "tt.histogram",
                                         "tt.join",
                                         "tt.make_range",
                                         "tt.map_elementwise",
                                         "tt.map_elementwise.return",
                                         "tt.reduce",
                                         "tt.reduce.return",
                                         "tt.reshape",
                                         "tt.return",
                                         "tt.scan",
                                         "tt.scan.return",
                                         "tt.splat",
                                         "tt.split",
                                         "tt.trans",
                                         "tt.unsplat",
                                         "ttg.convert_layout",
                                         "ttg.fp4_to_fp",
                                         "ttg.warp_id",
                                         "ttg.warp_return",
                                         "ttg.warp_yield",
                                         "ttng.reinterpret_tensor_descriptor",
                                         "ub.poison"};
  static const llvm::StringSet<> privates = {
      "tt.make_tensor_descriptor",
      "ttg.async_commit_group",
      "ttg.async_wait",
      "ttg.global_scratch_alloc",
      "ttg.local_alloc",
      "ttg.local_dealloc",
      "ttg.local_load",
      "ttg.local_store",
      "ttng.arrive_barrier",
      "ttng.async_copy_mbarrier_arrive",
      "ttng.async_tma_store_wait",
      "ttng.barrier_expect",
      "ttng.fence_async_shared",
      "ttng.init_barrier",
      "ttng.inval_barrier",
      "ttng.tensormap_create",
      "ttng.tensormap_fenceproxy_acquire",
      "ttng.wait_barrier",
      "ttng.warp_group_dot",
      "ttng.warp_group_dot_wait"};
  static const llvm::StringSet<> amdReads = {
      "amdg.async_tdm_copy_global_to_local",
      "amdg.async_tdm_fused_copy_global_to_local",
      "amdg.async_tdm_gather",
      "amdg.buffer_load",
      "amdg.buffer_load_to_local",
      "amdg.tdm_prefetch"};
  static const llvm::StringSet<> amdWrites = {
      "amdg.async_copy_local_to_global", "amdg.async_tdm_copy_local_to_global",
      "amdg.async_tdm_scatter", "amdg.buffer_store"};
  if (isElementwise(op) || isMemDescView(op) || isOneOf(op, none))
    return Effect::None;
  if (auto assembly = dyn_cast<InlineAsmOp>(op); assembly && isDeclaredPure(op))
    return assembly.text().contains("ld.") ? Effect::GlobalRead : Effect::None;
  if (isOneOf(op, privates) || op->getName().getDialectNamespace() == "ww")
    return Effect::Private;
  if (auto load = dyn_cast<LoadOp>(op))
    return load.isVolatile() ? Effect::Ordered : Effect::GlobalRead;
  if (isa<DescriptorLoadOp, AsyncCopyOp, TmaLoadOp>(op) ||
      isOneOf(op, amdReads))
    return Effect::GlobalRead;
  if (isa<StoreOp, DescriptorStoreOp, TmaStoreOp>(op) || isOneOf(op, amdWrites))
    return Effect::GlobalWrite;
  return Effect::Ordered;
}

namespace {

/// Ops that keep their place, yet touch nothing that a kernel can load.
bool isOrderedWithoutMemory(Operation *op) {
  static const llvm::StringSet<> names = {"builtin.unrealized_conversion_cast",
                                          "llvm.inline_asm", "tt.assert",
                                          "tt.func", "tt.print"};
  return isOneOf(op, names) || isInternal(op) ||
         isa<BarrierOp, WarpSpecializeOp, PartitionsOp>(op);
}

} // namespace

bool isKnown(Operation *op) {
  static const llvm::StringSet<> dialects = {"tt", "ttg", "ttng", "amdg"};
  return effectOf(op) != Effect::Ordered || isOrderedWithoutMemory(op) ||
         dialects.contains(op->getName().getDialectNamespace());
}

GlobalUse globalUseOf(Operation *op) {
  Effect effect = effectOf(op);
  if (effect == Effect::GlobalRead || isa<LoadOp>(op))
    return GlobalUse::Reads;
  return effect < Effect::GlobalWrite || isOrderedWithoutMemory(op)
             ? GlobalUse::None
             : GlobalUse::Writes;
}

Effect strongestEffect(Operation *root) {
  Effect strongest = Effect::None;
  root->walk(
      [&](Operation *op) { strongest = std::max(strongest, effectOf(op)); });
  return strongest;
}

SmallVector<Value> incomingValues(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    return incomingToArgument(argument);
  Operation *op = value.getDefiningOp();
  unsigned index = cast<OpResult>(value).getResultNumber();
  if (auto loop = dyn_cast<ForOp>(op))
    return incomingToArgument(loop.carried()[index]);
  if (isa<WhileOp>(op))
    return incomingToArgument(op->getRegion(1).getArgument(index));
  if (isa<SelectOp>(op))
    return {op->getOperand(1), op->getOperand(2)};
  if (isa<DotWaitOp>(op))
    return {op->getOperand(index)};
  SmallVector<Value> values;
  if (isa<IfOp, WarpSpecializeOp>(op))
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (isa<YieldOp, WarpYieldOp>(&block.back()))
          values.push_back(block.back().getOperand(index));
  return values;
}

} // namespace warpweave
