#include "warpweave/Analysis/SharedMemory.h"

#include "warpweave/IR/Effects.h"

namespace warpweave {
namespace {

bool hasDenseLayout(const MemDesc &desc) {
  Layout layout(desc.layout);
  return layout.kind() == Layout::SwizzledShared ||
         (layout.kind() == Layout::NvmmaShared && !layout.integer("fp4Padded"));
}

/// The IR does not record the size of scratch space. A conversion or reduction
/// stages at most its operands; the factor leaves room for alignment.
std::optional<int64_t> scratchBound(Operation *op) {
  if (!isa<ConvertLayoutOp, ReduceOp>(op))
    return std::nullopt;
  int64_t bytes = 0;
  for (Type type : op->getOperandTypes())
    bytes += byteSize(type);
  return isa<ReduceOp>(op) ? 2 * bytes : bytes;
}

} // namespace

SetVector<Value> originsOf(Value view) {
  SetVector<Value> seen, origins;
  seen.insert(view);
  for (size_t i = 0; i < seen.size(); ++i) {
    Value value = seen[i];
    Operation *op = value.getDefiningOp();
    SmallVector<Value> sources = incomingValues(value);
    if (op && isMemDescView(op))
      sources.push_back(op->getOperand(0));
    if (sources.empty() && !isa_and_nonnull<PoisonOp>(op))
      origins.insert(value);
    seen.insert_range(sources);
  }
  return origins;
}

FailureOr<SharedMemoryMap> SharedMemoryMap::build(FuncOp function,
                                                  Decline decline) {
  SharedMemoryMap map;
  LoopNests nests;
  int64_t unallocated = 0;
  SmallVector<OpOperand *> uses;
  WalkResult walk = function.body().walk([&](Operation *op) -> WalkResult {
    unsigned here = map.position.size();
    map.position[op] = here;
    for (Operation *loop : nests.around(op))
      map.loopEnd[loop] = here;
    for (OpOperand &operand : op->getOpOperands())
      if (Type type = operand.get().getType();
          MemDesc::classof(type) && !MemDesc::isInTensorMemory(type))
        uses.push_back(&operand);
    if (!isa<LocalAllocOp>(op))
      return success();
    MemDesc desc = MemDesc::from(op->getResult(0).getType());
    if (!hasDenseLayout(desc))
      return decline(op, "the size of this buffer's layout is not known");
    int64_t begin = allocationOffset(op).value_or(unallocated);
    unallocated = begin + desc.bytes();
    map.buffers[op] = {{begin, begin + desc.bytes()}, here, here};
    return success();
  });
  if (walk.wasInterrupted())
    return failure();

  for (OpOperand *use : uses) {
    for (Value origin : originsOf(use->get())) {
      if (!origin.getDefiningOp<LocalAllocOp>())
        return decline(use->getOwner(), "a buffer's allocation is not known");
      map.extendLifetime(origin.getDefiningOp(), use->getOwner(), nests);
    }
  }
  return map;
}

void SharedMemoryMap::extendLifetime(Operation *alloc, Operation *user,
                                     LoopNests &nests) {
  unsigned &last = buffers[alloc].lastUsed;
  last = std::max(last, position[user]);
  // What a loop uses from outside lives through the whole loop.
  SmallVector<Operation *> aroundAlloc = nests.around(alloc);
  for (Operation *loop : nests.around(user))
    if (!llvm::is_contained(aroundAlloc, loop))
      last = std::max(last, loopEnd[loop]);
}

ByteRanges SharedMemoryMap::bytesOf(Value view) const {
  if (auto slot = view.getDefiningOp<MemDescIndexOp>()) {
    std::optional<int64_t> index = constantInteger(slot.index());
    Operation *source = slot.source().getDefiningOp();
    if (index && isa_and_nonnull<LocalAllocOp>(source)) {
      int64_t size = MemDesc::from(view.getType()).bytes();
      int64_t begin = buffers.find(source)->second.bytes.begin + *index * size;
      return {{begin, begin + size}};
    }
  }
  ByteRanges ranges;
  for (Value origin : originsOf(view))
    ranges.push_back(buffers.find(origin.getDefiningOp())->second.bytes);
  return ranges;
}

std::optional<ByteRange> SharedMemoryMap::scratchOf(Operation *op) const {
  std::optional<int64_t> begin = allocationOffset(op);
  if (!begin || isa<LocalAllocOp>(op))
    return std::nullopt;
  int64_t end = *begin + scratchBound(op).value_or(INT32_MAX);
  // The allocator keeps scratch space clear of the buffers that are live.
  unsigned here = position.lookup(op);
  for (const Buffer &buffer : llvm::make_second_range(buffers))
    if (buffer.allocated < here && here <= buffer.lastUsed &&
        buffer.bytes.begin > *begin)
      end = std::min(end, buffer.bytes.begin);
  return ByteRange{*begin, end};
}

} // namespace warpweave
