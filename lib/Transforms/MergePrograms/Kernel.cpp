// The form of a kernel that can be merged, and what its values depend on.
#include "MergePrograms.h"
#include "warpweave/Analysis/Dependence.h"
#include "warpweave/Analysis/Programs.h"
#include "warpweave/IR/Effects.h"
#include "warpweave/IR/Hints.h"
#include "warpweave/Transforms/DependentLaunch.h"

namespace warpweave::transforms {
namespace {

/// Makes an early return of an `if` around the rest of the program.
void returnEarly(IfOp guard) {
  Block *head = guard->getBlock();
  Block *exit = head->splitBlock(guard->getNextNode());
  Block *rest = OpBuilder(guard).createBlock(exit);
  rest->getOperations().splice(rest->end(), guard.thenBlock().getOperations());
  rest->back().erase();
  OpBuilder::atBlockEnd(rest).clone(exit->back());
  IRBuilder(guard).branch(guard.condition(), rest, exit);
  guard->erase();
}

bool guardsRest(Operation *op) {
  return isa<IfOp>(op) && isa<ReturnOp>(op->getNextNode()) &&
         op->getRegion(1).empty() && containsMma(op);
}

bool onlyReturns(Block *block) { return isa<ReturnOp>(&block->front()); }

/// Whether the block only computes and stores, and then returns.
bool isExit(Block *block) {
  return isa<ReturnOp>(&block->back()) && !block->getNumArguments() &&
         block->getSinglePredecessor() && all_of(*block, [](Operation &op) {
           return isa<StoreOp, ReturnOp>(&op) || isHoistable(&op);
         });
}

} // namespace

SetVector<Value> capturesOf(Operation *op) {
  SetVector<Value> captures;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (inner != op && isDefinedOutside(operand, op))
        captures.insert(operand);
  });
  return captures;
}

SetVector<Value> inputsOf(Operation *op) {
  SetVector<Value> inputs = capturesOf(op);
  inputs.insert_range(op->getOperands());
  return inputs;
}

OpOperand &coordinateOf(Operation *load, int dim) {
  return load->getOpOperands().take_back(
      shapeOf(load->getResult(0)).size())[dim];
}

DotOp firstLoopDot(FuncOp function) {
  DotOp first;
  function->walk([&](DotOp dot) {
    if (!first && loopAround(dot))
      first = dot;
  });
  return first;
}

FailureOr<Kernel> Kernel::of(FuncOp function, int64_t axis, int64_t slots,
                             Decline decline) {
  Kernel kernel;
  kernel.function = function;
  kernel.axis = axis;
  kernel.slots = slots;
  kernel.dot = firstLoopDot(function);
  Block &entry = function.body().front();
  function->walk([&](Operation *op) {
    if (isa<AssumeOp, GridWaitOp, GridTriggerOp>(op))
      op->erase();
    else if (isa<ProgramIdOp>(op))
      op->moveBefore(&entry, entry.begin());
  });
  auto outermost = [&] {
    return function.body().findAncestorOpInRegion(*kernel.dot);
  };
  while (guardsRest(outermost()))
    returnEarly(IfOp(outermost()));
  kernel.blocks = {outermost()->getBlock()};
  if (failed(kernel.findStores(decline)) || failed(kernel.orderBlocks(decline)))
    return failure();
  return kernel;
}

LogicalResult Kernel::findStores(Decline decline) {
  auto check = [&](Operation *op) -> LogicalResult {
    if (op == function || isa<ReturnOp>(op))
      return success();
    Effect effect = effectOf(op);
    if (!isa<StoreOp>(op) &&
        (mayReadSpecialRegister(op) ||
         (effect != Effect::None && effect != Effect::GlobalRead)))
      return decline(op, "this is no plain load, store or arithmetic");
    if (Block *block = op->getBlock();
        isa<StoreOp>(op) && block != blocks.back() && isExit(block)) {
      exits.insert(block);
      return success();
    }
    if ((isa<StoreOp>(op) || isMma(op)) &&
        !blocks.back()->findAncestorOpInBlock(*op))
      return decline(op, "programs that branch take other dots or stores");
    if (isa<StoreOp>(op) ? bool(loopAround(op))
                         : effect == Effect::GlobalRead && !stores.empty())
      return decline(op, "a store is in a loop, or ahead of a load");
    if (isa<StoreOp>(op))
      stores.push_back(StoreOp(op));
    return success();
  };
  return failure(
      function->walk([&](Operation *op) { return WalkResult(check(op)); })
          .wasInterrupted());
}

LogicalResult Kernel::orderBlocks(Decline decline) {
  Block *body = blocks.pop_back_val();
  if (!all_of(body->getSuccessors(), onlyReturns))
    return decline(&body->back(), "the program goes on after this branch");
  // Triton's branches go forward: its loops are regions.
  DenseSet<Block *> seen;
  std::function<void(Block *)> visit = [&](Block *block) {
    if (!seen.insert(block).second)
      return;
    llvm::for_each(block->getPredecessors(), visit);
    blocks.push_back(block);
  };
  visit(body);
  for (Block *exit : exits)
    if (!seen.contains(exit->getSinglePredecessor()))
      return decline(&exit->back(), "programs that branch take other stores");
  for (Block *block : blocks)
    if (!all_of(block->back().getOperandTypes(),
                llvm::IsaPred<IntegerType, FloatType>))
      return decline(&block->back(),
                     "this branch chooses a tensor or a pointer");
  return success();
}

Kernel::Traits Kernel::traitsOf(Value value) {
  if (auto found = traits.find(value); found != traits.end())
    return found->second;
  Operation *op = value.getDefiningOp();
  if (!op) {
    bool joins = !value.getParentBlock()->isEntryBlock();
    return {joins, joins, false};
  }
  Traits all{isa<ProgramIdOp>(op) && ProgramIdOp(op).axis() == axis,
             op->getNumRegions() || effectOf(op) != Effect::None,
             containsMma(op)};
  for (Value input : inputsOf(op)) {
    Traits each = traitsOf(input);
    all.varies |= each.varies;
    all.isComputed |= each.isComputed;
    all.followsDot |= each.followsDot;
  }
  if (isa<DivSIOp, DivUIOp>(op) &&
      op->getOperand(0).getDefiningOp<ProgramIdOp>() && all.varies) {
    int64_t divisor = constantInteger(op->getOperand(1)).value_or(1);
    all.varies = divisor % slots != 0;
    all.isComputed = true;
  }
  return traits[value] = all;
}

bool Kernel::isScalarOfProgram(Value value) {
  if (!isOuter(value) || !value.getType().isIntOrFloat())
    return false;
  Traits found = traitsOf(value);
  return (found.varies || found.isComputed) && !found.followsDot;
}

bool Kernel::isChained() {
  bool found = false;
  loopAround(dot)->walk([&](DotOp other) {
    found |= dependenciesOf(other->getOperand(0)).contains(dot.result());
  });
  return found;
}

bool Kernel::isUniform(Value value) {
  if (isa<RankedTensorType>(value.getType()))
    return false;
  if (isOuter(value))
    return !varies(value);
  Operation *op = value.getDefiningOp();
  if (!op) {
    auto loop = dyn_cast<ForOp>(value.getParentBlock()->getParentOp());
    return loop && value == loop.counter();
  }
  if (!uniform.contains(value)) {
    bool is =
        !op->getNumRegions() &&
        all_of(op->getOperands(), [&](Value each) { return isUniform(each); });
    uniform[value] = is;
  }
  return uniform[value];
}

} // namespace warpweave::transforms
