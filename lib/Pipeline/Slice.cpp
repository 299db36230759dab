#include "warpweave/Pipeline/Slice.h"

#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Effects.h"

namespace warpweave {
namespace {

Operation *ownerOf(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getParentBlock()->getParentOp();
}

Attribute untransposed(const Layout &layout, ArrayRef<int32_t> order,
                       MLIRContext *context) {
  auto undo = [&](StringRef name) {
    Shape values = layout.integers(name), source = values;
    for (auto [dim, value] : zip(order, values))
      source[dim] = value;
    return source;
  };
  Shape fastest = layout.integers("order");
  for (int64_t &dim : fastest)
    dim = order[dim];
  return Layout::blocked(context, undo("sizePerThread"), undo("threadsPerWarp"),
                         undo("warpsPerCTA"), fastest);
}

/// For a tile that is reduced to a scalar, in one step or in several.
Attribute reducibleLayout(Value tile, int64_t warps) {
  while (auto conversion = tile.getDefiningOp<ConvertLayoutOp>())
    tile = conversion->getOperand(0);
  if (auto reduction = tile.getDefiningOp<ReduceOp>())
    return Layout::slice(reduction.axis(),
                         reducibleLayout(reduction->getOperand(0), warps));
  int64_t rank = cast<ShapedType>(tile.getType()).getRank();
  Shape ones(rank, 1), lanes = ones, all = ones;
  lanes.front() = kWarpSize;
  all.back() = warps;
  return Layout::blocked(tile.getContext(), ones, lanes, all,
                         llvm::to_vector<4>(llvm::seq(rank)));
}

/// Integers combine alike in any order.
bool reducesIn(ReduceOp reduction, Attribute layout) {
  Layout result(layout);
  return isa_and_nonnull<AddIOp, AndIOp, OrIOp, MinSIOp, MaxSIOp>(
             reduction.combiner()) &&
         (!layout || (result.kind() == Layout::Slice &&
                      result.integer("dim") == reduction.axis()));
}

bool worksIn(Operation *op, Attribute layout) {
  if (auto reduction = dyn_cast<ReduceOp>(op))
    return reducesIn(reduction, layout);
  if (isa<TransOp>(op))
    return Layout(layout).kind() == Layout::Blocked;
  return worksInAnyLayout(op);
}

} // namespace

bool worksInAnyLayout(Operation *op) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return !isa<RankedTensorType>(constant.result().getType()) ||
           isa<SplatElementsAttr>(constant.value());
  if (isa<LoadOp>(op))
    return effectOf(op) == Effect::GlobalRead;
  return op->getNumResults() == 1 &&
         (isElementwise(op) ||
          isa<MakeRangeOp, SplatOp, BroadcastOp, ExpandDimsOp, ConvertLayoutOp,
              ProgramIdOp, NumProgramsOp, PoisonOp>(op));
}

Type withLayout(Type type, Attribute layout) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.cloneWithEncoding(layout) : type;
}

Value cloneInLayout(IRBuilder &builder, Operation *op, ValueRange operands,
                    Attribute layout) {
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  Value value = copy->getResult(0);
  value.setType(withLayout(value.getType(), layout));
  if (layout && isa<ConstantOp>(op))
    ConstantOp(copy).retype(cast<RankedTensorType>(value.getType()));
  return value;
}

Attribute operandLayout(OpOperand &operand, Attribute layout) {
  Operation *op = operand.getOwner();
  if (!isa<RankedTensorType>(operand.get().getType()))
    return {};
  if (auto expand = dyn_cast<ExpandDimsOp>(op))
    return Layout::slice(expand.axis(), layout);
  if (auto trans = dyn_cast<TransOp>(op))
    return untransposed(Layout(layout), trans.order(), op->getContext());
  return layout;
}

Attribute Slice::layoutFor(OpOperand &operand, Attribute layout) const {
  if (!isa<ReduceOp>(operand.getOwner()))
    return operandLayout(operand, layout);
  return layout ? Layout(layout).parent()
                : reducibleLayout(operand.get(), plan.producerWarps());
}

bool Slice::isCaptured(Value value) const {
  return !isa<RankedTensorType>(value.getType()) &&
         !value.getDefiningOp<ConstantOp>() &&
         !plan.range.contains(ownerOf(value));
}

ArrayRef<Attribute> Slice::layoutsOf(Value value) const {
  auto found = layouts.find(value);
  return found == layouts.end() ? ArrayRef<Attribute>() : found->second;
}

LogicalResult Slice::require(Value value, Attribute layout) {
  if (isCaptured(value) || llvm::is_contained(layoutsOf(value), layout))
    return success();
  layouts[value].push_back(layout);

  Operation *op = ownerOf(value);
  if (isa<ForOp, IfOp, WhileOp>(op) && plan.range.contains(op)) {
    // A loop's result is there if the value that the loop carries is.
    if (auto result = dyn_cast<OpResult>(value); result && isa<ForOp>(op))
      return require(ForOp(op).carried()[result.getResultNumber()], layout);
    if (auto result = dyn_cast<OpResult>(value); result && isa<WhileOp>(op))
      return require(op->getRegion(1).getArgument(result.getResultNumber()),
                     layout);
    for (Value source : incomingValues(value))
      if (failed(require(source, layout)))
        return failure();
    return requireStructure(op);
  }
  if (isa<MakeDescriptorOp>(op))
    return plan.decline(op, "a descriptor is made while the producer runs");
  if (!value.getDefiningOp() || !worksIn(op, layout))
    return plan.decline(op, "the producer cannot repeat this " +
                                op->getName().getStringRef() +
                                ", on which an address or a bound depends");
  if (isa<LoadOp>(op)) {
    if (!plan.range.contains(op) && mayStoreBetween(op, plan.range.first))
      return plan.decline(op, "the producer cannot repeat this load after a "
                              "store that may alias it");
    loads.insert(op);
  }
  return success(succeeded(requireControl(op)) &&
                 succeeded(requireOperands(op, layout)));
}

LogicalResult Slice::requireOperands(Operation *op, Attribute layout) {
  for (OpOperand &operand : op->getOpOperands())
    if (failed(require(operand.get(), layoutFor(operand, layout))))
      return failure();
  return success();
}

LogicalResult Slice::requireStructure(Operation *op) {
  if (!control.insert(op).second)
    return success();
  if (isa<WhileOp>(op))
    return success(
        succeeded(require(op->getRegion(0).front().back().getOperand(0), {})) &&
        succeeded(requireControl(op)));
  if (!isa<ForOp, IfOp>(op))
    return plan.decline(op, "the producer cannot repeat this " +
                                op->getName().getStringRef());
  for (Value value :
       op->getOperands().take_front(isa<ForOp>(op) ? ForOp::kBounds : 1))
    if (failed(require(value, {})))
      return failure();
  return requireControl(op);
}

LogicalResult Slice::requireControl(Operation *op) {
  Operation *parent = op->getParentOp();
  return plan.range.contains(parent) ? requireStructure(parent) : success();
}

} // namespace warpweave
