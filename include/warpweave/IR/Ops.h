// Typed views of the unregistered ops that Triton's IR is made of. They work
// with `isa`, `dyn_cast` and `walk`. Passes spell no op or attribute name.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "warpweave/IR/Release.h"
#include "warpweave/IR/Types.h"

namespace warpweave {

class View : public OpState {
public:
  explicit View(Operation *op = nullptr) : OpState(op) {}
  Value result() { return getOperation()->getResult(0); }

protected:
  Value operand(unsigned index) {
    return index < getOperation()->getNumOperands()
               ? getOperation()->getOperand(index)
               : Value();
  }
  int64_t integer(StringRef name);
  /// The operands of one variadic or optional group.
  OperandRange segment(unsigned index);
  Value optional(unsigned index) {
    return segment(index).empty() ? Value() : segment(index).front();
  }
};

#define WW_VIEW(spelling)                                                      \
  using View::View;                                                            \
  static constexpr StringLiteral name = spelling;                              \
  static bool classof(Operation *op) {                                         \
    return op->getName().getStringRef() == name;                               \
  }
#define WW_PLAIN_VIEW(Class, spelling)                                         \
  struct Class : View {                                                        \
    WW_VIEW(spelling)                                                          \
  }

//===-- arith -------------------------------------------------------------===//

struct ConstantOp : View {
  WW_VIEW("arith.constant")
  Attribute value() { return (*this)->getAttr("value"); }
  /// Gives a splat constant another tensor type.
  void retype(RankedTensorType type);
};

enum class Compare { eq, ne, slt, sle, sgt, sge, ult, ule, ugt, uge };

struct CmpIOp : View {
  WW_VIEW("arith.cmpi")
  Compare predicate() { return Compare(integer("predicate")); }
};

WW_PLAIN_VIEW(AddIOp, "arith.addi");
WW_PLAIN_VIEW(AddFOp, "arith.addf");
WW_PLAIN_VIEW(SubFOp, "arith.subf");
WW_PLAIN_VIEW(MulFOp, "arith.mulf");
WW_PLAIN_VIEW(MaxNumFOp, "arith.maxnumf");
WW_PLAIN_VIEW(MaximumFOp, "arith.maximumf");
WW_PLAIN_VIEW(MinNumFOp, "arith.minnumf");
WW_PLAIN_VIEW(MinimumFOp, "arith.minimumf");
WW_PLAIN_VIEW(ExpOp, "math.exp");
WW_PLAIN_VIEW(Exp2Op, "math.exp2");
WW_PLAIN_VIEW(CmpFOp, "arith.cmpf");
WW_PLAIN_VIEW(DivFOp, "arith.divf");
WW_PLAIN_VIEW(ExtFOp, "arith.extf");
WW_PLAIN_VIEW(SubIOp, "arith.subi");
WW_PLAIN_VIEW(MulIOp, "arith.muli");
WW_PLAIN_VIEW(DivSIOp, "arith.divsi");
WW_PLAIN_VIEW(DivUIOp, "arith.divui");
WW_PLAIN_VIEW(RemSIOp, "arith.remsi");
WW_PLAIN_VIEW(RemUIOp, "arith.remui");
WW_PLAIN_VIEW(AndIOp, "arith.andi");
WW_PLAIN_VIEW(OrIOp, "arith.ori");
WW_PLAIN_VIEW(XOrIOp, "arith.xori");
WW_PLAIN_VIEW(ShLIOp, "arith.shli");
WW_PLAIN_VIEW(ShRUIOp, "arith.shrui");
WW_PLAIN_VIEW(MinUIOp, "arith.minui");
WW_PLAIN_VIEW(MinSIOp, "arith.minsi");
WW_PLAIN_VIEW(MaxSIOp, "arith.maxsi");
WW_PLAIN_VIEW(ExtSIOp, "arith.extsi");
WW_PLAIN_VIEW(ExtUIOp, "arith.extui");
WW_PLAIN_VIEW(TruncIOp, "arith.trunci");
WW_PLAIN_VIEW(TruncFOp, "arith.truncf");
WW_PLAIN_VIEW(SelectOp, "arith.select");
WW_PLAIN_VIEW(PoisonOp, "ub.poison");

//===-- control flow ------------------------------------------------------===//

struct FuncOp : View {
  WW_VIEW("tt.func")
  Region &body() { return (*this)->getRegion(0); }
  DictionaryAttr argumentAttributes(unsigned index);
  /// Behind the others, for a launch plan to fill.
  BlockArgument addParameter(Type type);
  void retypeParameter(unsigned index, Type type);
};

struct ForOp : View {
  WW_VIEW("scf.for")
  static constexpr unsigned kBounds = 3;
  Value lower() { return operand(0); }
  Value upper() { return operand(1); }
  Value step() { return operand(2); }
  OperandRange inits() { return (*this)->getOperands().drop_front(kBounds); }
  Block &body() { return (*this)->getRegion(0).front(); }
  BlockArgument counter() { return body().getArgument(0); }
  Block::BlockArgListType carried() {
    return body().getArguments().drop_front();
  }
  Operation *yield() { return &body().back(); }
  bool isUnsigned() { return (*this)->hasAttr("unsignedCmp"); }
  void takeComparisonFrom(ForOp other) {
    if (other.isUnsigned())
      (*this)->setAttr("unsignedCmp", UnitAttr::get(getContext()));
  }
  /// `tl.range(num_stages=...)`, or 0.
  int64_t numStages() { return integer("tt.num_stages"); }
  void setNumStages(int64_t count) {
    (*this)->setAttr(
        "tt.num_stages",
        IntegerAttr::get(IntegerType::get(getContext(), 32), count));
  }
  /// `tl.range(flatten=True)`.
  bool isFlattened() { return (*this)->hasAttr("tt.flatten"); }
  bool hasSpecializationHint() {
    return (*this)->hasAttr("tt.warp_specialize");
  }
  /// Drops `tl.range(warp_specialize=True)`; returns whether it was there.
  bool dropSpecializationHint() {
    return bool((*this)->removeAttr("tt.warp_specialize"));
  }
};

struct IfOp : View {
  WW_VIEW("scf.if")
  Value condition() { return operand(0); }
  Block &thenBlock() { return (*this)->getRegion(0).front(); }
  Block &elseBlock() { return (*this)->getRegion(1).front(); }
};

WW_PLAIN_VIEW(WhileOp, "scf.while");
WW_PLAIN_VIEW(ConditionOp, "scf.condition");
WW_PLAIN_VIEW(YieldOp, "scf.yield");
WW_PLAIN_VIEW(BranchOp, "cf.br");
WW_PLAIN_VIEW(CallOp, "tt.call");
WW_PLAIN_VIEW(ReturnOp, "tt.return");

struct CondBranchOp : View {
  WW_VIEW("cf.cond_br")
  OperandRange arguments(unsigned successor) { return segment(1 + successor); }
};

//===-- tt ----------------------------------------------------------------===//

struct LoadOp : View {
  WW_VIEW("tt.load")
  Value pointer() { return operand(0); }
  Value mask() { return optional(1); }
  Value other() { return optional(2); }
  bool isVolatile() { return integer("isVolatile"); }
  void setMask(Value mask);
};

struct StoreOp : View {
  WW_VIEW("tt.store")
  Value stored() { return operand(1); }
  Value mask() { return operand(2); }
  void setMask(Value mask);
};

struct DescriptorLoadOp : View {
  WW_VIEW("tt.descriptor_load")
  Value descriptor() { return operand(0); }
  OperandRange indices() { return (*this)->getOperands().drop_front(); }
};

struct DescriptorStoreOp : View {
  WW_VIEW("tt.descriptor_store")
  Value descriptor() { return operand(0); }
  Value source() { return operand(1); }
  OperandRange indices() { return (*this)->getOperands().drop_front(2); }
};

struct MakeRangeOp : View {
  WW_VIEW("tt.make_range")
  int64_t start() { return integer("start"); }
  int64_t end() { return integer("end"); }
};

struct ExpandDimsOp : View {
  WW_VIEW("tt.expand_dims")
  int64_t axis() { return integer("axis"); }
};

struct TransOp : View {
  WW_VIEW("tt.trans")
  ArrayRef<int32_t> order() {
    return (*this)->getAttrOfType<DenseI32ArrayAttr>("order");
  }
};

struct ReshapeOp : View {
  WW_VIEW("tt.reshape")
  bool mayReorder() { return (*this)->hasAttr("allow_reorder"); }
};

struct ReduceOp : View {
  WW_VIEW("tt.reduce")
  int64_t axis() { return integer("axis"); }
  /// The one op that joins two elements of the one operand, or null.
  Operation *combiner();
};

struct ProgramIdOp : View {
  WW_VIEW("tt.get_program_id")
  int64_t axis() { return integer("axis"); }
};

struct InlineAsmOp : View {
  WW_VIEW("tt.elementwise_inline_asm")
  StringRef text() { return (*this)->getAttrOfType<StringAttr>("asm_string"); }
};

struct ExternCallOp : View {
  WW_VIEW("tt.extern_elementwise")
  StringRef symbol() { return (*this)->getAttrOfType<StringAttr>("symbol"); }
};

WW_PLAIN_VIEW(AtomicPollOp, "tt.atomic_poll");
WW_PLAIN_VIEW(DescriptorGatherOp, "tt.descriptor_gather");
WW_PLAIN_VIEW(ScanOp, "tt.scan");
WW_PLAIN_VIEW(NumProgramsOp, "tt.get_num_programs");
WW_PLAIN_VIEW(MakeDescriptorOp, "tt.make_tensor_descriptor");
WW_PLAIN_VIEW(SplatOp, "tt.splat");
WW_PLAIN_VIEW(UnsplatOp, "tt.unsplat");
WW_PLAIN_VIEW(BroadcastOp, "tt.broadcast");
WW_PLAIN_VIEW(AddPtrOp, "tt.addptr");
WW_PLAIN_VIEW(BitcastOp, "tt.bitcast");
WW_PLAIN_VIEW(IntToPtrOp, "tt.int_to_ptr");
WW_PLAIN_VIEW(PtrToIntOp, "tt.ptr_to_int");
WW_PLAIN_VIEW(FpToFpOp, "tt.fp_to_fp");
WW_PLAIN_VIEW(DotOp, "tt.dot");

//===-- ttg ---------------------------------------------------------------===//

struct LocalAllocOp : View {
  WW_VIEW("ttg.local_alloc")
  /// The tensor that the buffer starts with, or null.
  Value source() { return operand(0); }
};

struct MemDescIndexOp : View {
  WW_VIEW("ttg.memdesc_index")
  Value source() { return operand(0); }
  Value index() { return operand(1); }
};

struct WarpSpecializeOp : View {
  WW_VIEW("ttg.warp_specialize")
  Region &defaultRegion() { return (*this)->getRegion(0); }
  Operation *partitionsOp() { return &(*this)->getRegion(1).front().front(); }
  MutableArrayRef<Region> partitions() { return partitionsOp()->getRegions(); }
  ArrayRef<int32_t> partitionWarps() {
    return (*this)->getAttrOfType<DenseI32ArrayAttr>("partitionNumWarps");
  }
  OperandRange captures() {
    return ((*this)->getNumOperands() ? getOperation() : partitionsOp())
        ->getOperands();
  }
};

/// A barrier over the warps of its region; the spelling varies by release.
struct BarrierOp : View {
  using View::View;
  static bool classof(Operation *op);
  /// False for a `ttg.barrier` that names other address spaces only.
  bool ordersSharedMemory();
};

WW_PLAIN_VIEW(ConvertLayoutOp, "ttg.convert_layout");
WW_PLAIN_VIEW(MemDescReinterpretOp, "ttg.memdesc_reinterpret");
WW_PLAIN_VIEW(LocalLoadOp, "ttg.local_load");
WW_PLAIN_VIEW(LocalStoreOp, "ttg.local_store");
WW_PLAIN_VIEW(LocalDeallocOp, "ttg.local_dealloc");
WW_PLAIN_VIEW(AsyncCopyOp, "ttg.async_copy_global_to_local");
WW_PLAIN_VIEW(AsyncCommitOp, "ttg.async_commit_group");
WW_PLAIN_VIEW(AsyncWaitOp, "ttg.async_wait");
WW_PLAIN_VIEW(PartitionsOp, "ttg.warp_specialize.partitions");
WW_PLAIN_VIEW(WarpYieldOp, "ttg.warp_yield");
WW_PLAIN_VIEW(WarpReturnOp, "ttg.warp_return");

//===-- ttng --------------------------------------------------------------===//

struct WarpGroupDotOp : View {
  WW_VIEW("ttng.warp_group_dot")
  static constexpr unsigned kAccumulator = 2;
  Value a() { return operand(0); }
  Value b() { return operand(1); }
  Value accumulator() { return operand(kAccumulator); }
  RankedTensorType type() { return cast<RankedTensorType>(result().getType()); }
  bool takesRegisters() { return isa<RankedTensorType>(a().getType()); }
  /// The extent that the dot sums over.
  int64_t depth() { return MemDesc::from(b().getType()).shape.front(); }
  /// The registers that one of its instructions names, per thread.
  int64_t instructionRegisters();
  bool isAsync() { return integer("isAsync"); }
  void setAsync();
  /// Whether the lowering sums partial fp8 products with ordinary adds.
  bool hasPartialAccumulator();
};

struct DotWaitOp : View {
  WW_VIEW("ttng.warp_group_dot_wait")
  int64_t pendings() { return integer("pendings"); }
  bool isWarpGroupLocal() { return (*this)->hasAttr("warpGroupLocal"); }
  void setWarpGroupLocal(bool local);
};

struct ArriveOp : View {
  WW_VIEW("ttng.arrive_barrier")
  Value barrier() { return operand(0); }
  Value predicate() { return operand(1); }
  int64_t count() { return integer("count"); }
};

struct ExpectOp : View {
  WW_VIEW("ttng.barrier_expect")
  Value barrier() { return operand(0); }
  Value predicate() { return operand(1); }
  int64_t bytes() { return integer("size"); }
};

WW_PLAIN_VIEW(InitBarrierOp, "ttng.init_barrier");
WW_PLAIN_VIEW(InvalBarrierOp, "ttng.inval_barrier");
WW_PLAIN_VIEW(WaitBarrierOp, "ttng.wait_barrier");
WW_PLAIN_VIEW(CopyArriveOp, "ttng.async_copy_mbarrier_arrive");
WW_PLAIN_VIEW(TmaLoadOp, "ttng.async_tma_copy_global_to_local");
WW_PLAIN_VIEW(TmaStoreOp, "ttng.async_tma_copy_local_to_global");
WW_PLAIN_VIEW(TmaReduceOp, "ttng.async_tma_reduce");
WW_PLAIN_VIEW(TmaStoreWaitOp, "ttng.async_tma_store_wait");
/// Ends in a barrier.
WW_PLAIN_VIEW(AcquireDescriptorOp, "ttng.tensormap_fenceproxy_acquire");
WW_PLAIN_VIEW(ProxyFenceOp, "ttng.fence_async_shared");

//===-- queries -----------------------------------------------------------===//

ModuleOp moduleOf(Operation *op);

/// Null if the module names no architecture that we describe, as TTIR does not.
const Target *targetOf(Operation *op);
/// Whether the module's target has that kind of MMA.
bool hasMma(Operation *op, Mma kind);
bool isForAmd(ModuleOp module);
int64_t numCtasOf(ModuleOp module);

/// The register limit per thread at launch; 0 if there is none.
int64_t maxRegistersOf(ModuleOp module);
void setMaxRegisters(ModuleOp module, int64_t registers);

/// The number of warps that execute `op`.
int64_t numWarpsAt(Operation *op);

/// The first of them, once Triton has given the partitions their warps.
int64_t firstWarpAt(Operation *op);

SmallVector<FuncOp> functionsOf(ModuleOp module);

/// The module's first function, or null.
FuncOp kernelOf(ModuleOp module);

/// Where shared-memory allocation put the op's buffer or scratch space.
std::optional<int64_t> allocationOffset(Operation *op);

/// Marks an mbarrier arrival of a ring in which every warp of the region
/// arrives for itself, once in each phase.
void setPerWarp(Operation *op);
bool isPerWarp(Operation *op);

/// Marks an arrival that says no more than that its warps have read a slot.
void setReleasesSlot(Operation *op);
bool releasesSlot(Operation *op);

/// Marks a kernel with a producer, whose rings and registers were divided for
/// this many CTAs on an SM.
void setCtasPerSm(FuncOp kernel, int64_t count);

/// Marks a kernel whose layouts or barriers are not stock's. Stock orders two
/// accesses to global memory by accident, so `membar` must order them all.
void requireGlobalOrder(FuncOp kernel, bool required = true);
bool needsGlobalOrder(FuncOp kernel);

/// Marks inline assembly of ours, which touches no global memory.
void setInternal(Operation *op);
bool isInternal(Operation *op);

/// Marks the loop in which a CTA runs several programs.
void setPersistent(ForOp loop, bool persistent);
bool isPersistent(Operation *op);

/// Marks a loop that runs only the few iterations that another has left.
void setRemainder(ForOp loop);
bool isRemainder(Operation *op);

/// Marks a masked copy of a loop, ahead of its main part or behind it.
void setEdge(ForOp loop);
bool isEdge(Operation *op);

/// Marks a kernel that is launched only where no load can read what an earlier
/// store of its program wrote.
void setApart(FuncOp kernel);
bool isApart(Operation *op);

/// Marks a kernel whose CTAs run several programs, each of which loads all that
/// it needs before it stores. So a load that follows a store is another's.
void setLoadsFirst(FuncOp kernel);
bool loadsFirst(FuncOp kernel);

/// Marks a load whose descriptor a launch plan makes, so that a pass may still
/// change its block.
void setRecovered(DescriptorLoadOp load);
bool isRecovered(Operation *op);

/// Has the kernel launched in clusters of so many CTAs, along the first axis.
void setClusterSize(FuncOp kernel, int32_t ctas);

/// Marks the op at which a CTA starts another program.
void setStartsProgram(Operation *op);
bool startsProgram(Operation *op);

/// The nearest `for` or `while` loop around the op, or null.
Operation *loopAround(Operation *op);

/// Among the results of its op, or among the values that its `for` carries.
unsigned positionOf(Value value);

/// The value of an integer constant, or of a splat of one.
std::optional<int64_t> constantInteger(Value value);

/// The same for a float.
std::optional<double> constantReal(Value value);

/// Whether every bit of a constant, or of a splat of one, is zero.
bool isZeroBits(Value value);

template <typename... Ops> bool contains(Operation *root) {
  return root
      ->walk([](Operation *op) {
        return isa<Ops...>(op) ? WalkResult::interrupt()
                               : WalkResult::advance();
      })
      .wasInterrupted();
}

} // namespace warpweave
