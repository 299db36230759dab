#include "warpweave/IR/Ops.h"

#include "mlir/IR/Builders.h"

#include <numeric>

namespace warpweave {
namespace {

constexpr StringLiteral kPersistent = "ww.persistent";
constexpr StringLiteral kRecovered = "ww.recovered";
constexpr StringLiteral kRemainder = "ww.remainder", kEdge = "ww.edge",
                        kApart = "ww.apart", kLoadsFirst = "ww.loads_first";
constexpr StringLiteral kReleasesSlot = "ww.releases_slot";
constexpr StringLiteral kPerWarp = "ww.per_warp";
constexpr StringLiteral kGlobalOrder = "ww.global_order";
constexpr StringLiteral kInternal = "ww.internal";
constexpr StringLiteral kStartsProgram = "ww.starts_program";
constexpr StringLiteral kMaxRegisters = "ttg.maxnreg";

int64_t integerAttribute(Operation *op, StringRef name) {
  auto value = op->getAttrOfType<IntegerAttr>(name);
  if (!value)
    return 0;
  return value.getType().isInteger(1) ? value.getValue().getZExtValue()
                                      : value.getValue().getSExtValue();
}

StringRef spellingOfTarget(Operation *op) {
  auto target = moduleOf(op)->getAttrOfType<StringAttr>("ttg.target");
  return target ? target.getValue() : "";
}

/// The scalar attribute behind a constant or a splat of one; null otherwise.
Attribute scalarConstant(Value value) {
  while (isa_and_nonnull<SplatOp, BroadcastOp, ConvertLayoutOp>(
      value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto constant = value.getDefiningOp<ConstantOp>();
  if (!constant)
    return {};
  if (auto splat = dyn_cast<SplatElementsAttr>(constant.value()))
    return splat.getSplatValue<Attribute>();
  return constant.value();
}

} // namespace

int64_t View::integer(StringRef name) {
  return integerAttribute(getOperation(), name);
}

OperandRange View::segment(unsigned index) {
  ArrayRef<int32_t> sizes =
      getOperation()->getAttrOfType<DenseI32ArrayAttr>("operandSegmentSizes");
  return getOperation()->getOperands().slice(
      std::accumulate(sizes.begin(), sizes.begin() + index, 0), sizes[index]);
}

void ConstantOp::retype(RankedTensorType type) {
  (*this)->setAttr("value", cast<DenseElementsAttr>(value()).resizeSplat(type));
  result().setType(type);
}

void LoadOp::setMask(Value replacement) {
  (*this)->setOperands(1, bool(mask()), replacement);
  int32_t others = (*this)->getNumOperands() - 2;
  (*this)->setAttr("operandSegmentSizes",
                   DenseI32ArrayAttr::get(getContext(), {1, 1, others}));
}

void StoreOp::setMask(Value replacement) {
  (*this)->setOperands(2, bool(mask()), replacement);
}

Operation *ReduceOp::combiner() {
  Block &body = (*this)->getRegion(0).front();
  Operation *first = &body.front();
  bool isAll = (*this)->getNumOperands() == 1 &&
               llvm::equal(first->getOperands(), body.getArguments()) &&
               body.back().getOperand(0).getDefiningOp() == first;
  return isAll ? first : nullptr;
}

DictionaryAttr FuncOp::argumentAttributes(unsigned index) {
  auto all = (*this)->getAttrOfType<ArrayAttr>("arg_attrs");
  return all ? cast<DictionaryAttr>(all[index])
             : DictionaryAttr::get(getContext());
}

void FuncOp::retypeParameter(unsigned index, Type type) {
  body().getArgument(index).setType(type);
  (*this)->setAttr("function_type",
                   TypeAttr::get(FunctionType::get(
                       getContext(), body().getArgumentTypes(), {})));
}

BlockArgument FuncOp::addParameter(Type type) {
  Builder builder(getContext());
  BlockArgument parameter = body().addArgument(type, getLoc());
  retypeParameter(parameter.getArgNumber(), type);
  if (auto all = (*this)->getAttrOfType<ArrayAttr>("arg_attrs")) {
    SmallVector<Attribute> more(all.getValue());
    more.push_back(builder.getDictionaryAttr({}));
    (*this)->setAttr("arg_attrs", builder.getArrayAttr(more));
  }
  return parameter;
}

bool BarrierOp::classof(Operation *op) {
  StringRef name = op->getName().getStringRef();
  return name == "gpu.barrier" || name == "ttg.local_barrier" ||
         name == "ttg.barrier";
}

bool BarrierOp::ordersSharedMemory() {
  constexpr int64_t kLocal = 1;
  return !(*this)->hasAttr("addrSpace") || integer("addrSpace") & kLocal;
}

int64_t WarpGroupDotOp::instructionRegisters() {
  constexpr int64_t kLeftOperand = 4;
  Shape shape = Layout(type().getEncoding()).integers("instrShape");
  return shape[0] * shape[1] * elementBits(type()) / 32 / kWarpSize +
         (takesRegisters() ? kLeftOperand : 0);
}

void WarpGroupDotOp::setAsync() {
  (*this)->setAttr("isAsync", BoolAttr::get(getContext(), true));
}

bool WarpGroupDotOp::hasPartialAccumulator() {
  Type element = MemDesc::from(b().getType()).element;
  return isa<FloatType>(element) && elementBits(element) == 8 &&
         type().getElementType().isF32() &&
         integer("maxNumImpreciseAcc") <= depth();
}

void DotWaitOp::setWarpGroupLocal(bool local) {
  constexpr StringLiteral kName = "warpGroupLocal";
  // 3.9 prints the mark as a property; earlier releases do not know it.
  if (auto properties = dyn_cast_or_null<DictionaryAttr>(
          (*this)->getPropertiesAsAttribute())) {
    NamedAttrList rest(properties);
    rest.erase(kName);
    (void)(*this)->setPropertiesFromAttribute(rest.getDictionary(getContext()),
                                              nullptr);
  }
  if (local)
    (*this)->setDiscardableAttr(kName, UnitAttr::get(getContext()));
  else
    (*this)->removeDiscardableAttr(kName);
}

ModuleOp moduleOf(Operation *op) {
  auto module = dyn_cast<ModuleOp>(op);
  return module ? module : op->getParentOfType<ModuleOp>();
}

const Target *targetOf(Operation *op) {
  return findTarget(spellingOfTarget(op));
}

bool hasMma(Operation *op, Mma kind) {
  const Target *target = targetOf(op);
  return target && target->mma == kind;
}

bool isForAmd(ModuleOp module) {
  return spellingOfTarget(module).starts_with("hip:");
}

int64_t numCtasOf(ModuleOp module) {
  return std::max<int64_t>(1, integerAttribute(module, "ttg.num-ctas"));
}

int64_t maxRegistersOf(ModuleOp module) {
  return integerAttribute(module, kMaxRegisters);
}

void setMaxRegisters(ModuleOp module, int64_t registers) {
  module->setAttr(kMaxRegisters, Builder(module).getI32IntegerAttr(registers));
}

int64_t numWarpsAt(Operation *op) {
  for (; op; op = op->getParentOp()) {
    if (isa_and_nonnull<PartitionsOp>(op->getParentOp()))
      return op->getParentOfType<WarpSpecializeOp>()
          .partitionWarps()[op->getParentRegion()->getRegionNumber()];
    if (int64_t warps = integerAttribute(op, "ttg.num-warps"))
      return warps;
  }
  return kWarpsPerGroup;
}

int64_t firstWarpAt(Operation *op) {
  for (; op->getParentOp(); op = op->getParentOp()) {
    if (!isa<PartitionsOp>(op->getParentOp()))
      continue;
    auto starts = op->getParentOfType<WarpSpecializeOp>()
                      ->getAttrOfType<DenseI32ArrayAttr>("warpGroupStartIds");
    return starts ? starts[op->getParentRegion()->getRegionNumber()] : 0;
  }
  return 0;
}

SmallVector<FuncOp> functionsOf(ModuleOp module) {
  SmallVector<FuncOp> functions;
  for (Operation &op : *module.getBody())
    if (auto function = dyn_cast<FuncOp>(&op))
      functions.push_back(function);
  return functions;
}

FuncOp kernelOf(ModuleOp module) {
  SmallVector<FuncOp> functions = functionsOf(module);
  return functions.empty() ? FuncOp() : functions.front();
}

std::optional<int64_t> allocationOffset(Operation *op) {
  if (auto offset = op->getAttrOfType<IntegerAttr>("allocation.offset"))
    return offset.getInt();
  return std::nullopt;
}

void setPerWarp(Operation *op) {
  op->setAttr(kPerWarp, UnitAttr::get(op->getContext()));
}

bool isPerWarp(Operation *op) { return op->hasAttr(kPerWarp); }

void setReleasesSlot(Operation *op) {
  op->setAttr(kReleasesSlot, UnitAttr::get(op->getContext()));
}

bool releasesSlot(Operation *op) { return op->hasAttr(kReleasesSlot); }

void setCtasPerSm(FuncOp kernel, int64_t count) {
  moduleOf(kernel)->setAttr("ww.ctas_per_sm",
                            Builder(kernel).getI32IntegerAttr(count));
}

void requireGlobalOrder(FuncOp kernel, bool required) {
  if (required)
    moduleOf(kernel)->setAttr(kGlobalOrder,
                              Builder(kernel).getI32IntegerAttr(1));
  else
    moduleOf(kernel)->removeAttr(kGlobalOrder);
}

bool needsGlobalOrder(FuncOp kernel) {
  return moduleOf(kernel)->hasAttr(kGlobalOrder);
}

void setInternal(Operation *op) {
  op->setAttr(kInternal, UnitAttr::get(op->getContext()));
}

bool isInternal(Operation *op) { return op->hasAttr(kInternal); }

void setPersistent(ForOp loop, bool persistent) {
  if (persistent)
    loop->setAttr(kPersistent, UnitAttr::get(loop.getContext()));
  else
    loop->removeAttr(kPersistent);
}

bool isPersistent(Operation *op) { return op->hasAttr(kPersistent); }

void setRemainder(ForOp loop) {
  loop->setAttr(kRemainder, UnitAttr::get(loop.getContext()));
}

bool isRemainder(Operation *op) { return op->hasAttr(kRemainder); }

void setEdge(ForOp loop) {
  loop->setAttr(kEdge, UnitAttr::get(loop.getContext()));
}

bool isEdge(Operation *op) { return op->hasAttr(kEdge); }

void setApart(FuncOp kernel) {
  moduleOf(kernel)->setAttr(kApart, Builder(kernel).getI32IntegerAttr(1));
}

bool isApart(Operation *op) { return moduleOf(op)->hasAttr(kApart); }

void setLoadsFirst(FuncOp kernel) {
  kernel->setAttr(kLoadsFirst, UnitAttr::get(kernel.getContext()));
}

bool loadsFirst(FuncOp kernel) { return kernel->hasAttr(kLoadsFirst); }

void setRecovered(DescriptorLoadOp load) {
  load->setAttr(kRecovered, UnitAttr::get(load.getContext()));
}

bool isRecovered(Operation *op) { return op->hasAttr(kRecovered); }

void setClusterSize(FuncOp kernel, int32_t ctas) {
  kernel->setAttr("nvvm.cluster_dim",
                  DenseI32ArrayAttr::get(kernel.getContext(), {ctas, 1, 1}));
}

void setStartsProgram(Operation *op) {
  op->setAttr(kStartsProgram, UnitAttr::get(op->getContext()));
}

bool startsProgram(Operation *op) { return op->hasAttr(kStartsProgram); }

Operation *loopAround(Operation *op) {
  do
    op = op->getParentOp();
  while (op && !isa<ForOp, WhileOp>(op));
  return op;
}

unsigned positionOf(Value value) {
  auto result = dyn_cast<OpResult>(value);
  return result ? result.getResultNumber()
                : cast<BlockArgument>(value).getArgNumber() - 1;
}

std::optional<int64_t> constantInteger(Value value) {
  if (auto integer = dyn_cast_or_null<IntegerAttr>(scalarConstant(value)))
    return integer.getValue().trySExtValue();
  return std::nullopt;
}

std::optional<double> constantReal(Value value) {
  if (auto real = dyn_cast_or_null<FloatAttr>(scalarConstant(value)))
    return real.getValueAsDouble();
  return std::nullopt;
}

bool isZeroBits(Value value) {
  if (auto real = dyn_cast_or_null<FloatAttr>(scalarConstant(value)))
    return real.getValue().isPosZero();
  return constantInteger(value) == 0;
}

} // namespace warpweave
