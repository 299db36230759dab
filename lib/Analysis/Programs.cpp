#include "warpweave/Analysis/Programs.h"

#include "warpweave/Analysis/Dependence.h"
#include "warpweave/IR/Effects.h"

namespace warpweave {
namespace {

bool mentions(InlineAsmOp assembly, ArrayRef<StringRef> words) {
  return any_of(words,
                [&](StringRef word) { return assembly.text().contains(word); });
}

/// An extern function other than libdevice's, or an op that we do not know.
bool isForeign(Operation *op) {
  if (auto call = dyn_cast<ExternCallOp>(op))
    return !call.symbol().starts_with("__nv_");
  if (auto assembly = dyn_cast<InlineAsmOp>(op))
    return mentions(assembly, {"call"});
  return !isKnown(op);
}

bool isInLoop(Operation *op) {
  return op->getParentOfType<ForOp>() || op->getParentOfType<WhileOp>() ||
         // A function may be called in one.
         op->getParentOfType<FuncOp>() !=
             functionsOf(op->getParentOfType<ModuleOp>()).front();
}

bool mayWait(Operation *op) {
  auto assembly = dyn_cast<InlineAsmOp>(op);
  if (isForeign(op) || isa<AtomicPollOp>(op) ||
      (assembly && mentions(assembly, {"bra"})))
    return true;
  if (op->use_empty() || globalUseOf(op) == GlobalUse::None || !isInLoop(op))
    return false;
  if (effectOf(op) == Effect::Ordered)
    return true;
  // A plain load polls if a `while` loop tests one address again and again.
  auto loop = op->getParentOfType<WhileOp>();
  // The loop over the runs of merged programs ends whatever they load.
  if (auto kernel = loop ? dyn_cast<FuncOp>(loop->getParentOp()) : FuncOp();
      kernel && loadsFirst(kernel))
    return false;
  if (!loop || !dependenciesOf(loop->getRegion(0).front().back().getOperand(0))
                    .contains(op->getResult(0)))
    return false;
  return none_of(dependenciesOf(op->getOperands()), [&](Value value) {
    return isa<BlockArgument>(value) && !isDefinedOutside(value, loop);
  });
}

} // namespace

Operation *findWaitForPrograms(Operation *root) {
  Operation *found = nullptr;
  root->walk([&](Operation *op) {
    if (!found && op != root && mayWait(op))
      found = op;
  });
  return found;
}

bool mayDependOnCtaSize(Operation *op) {
  auto assembly = dyn_cast<InlineAsmOp>(op);
  return isForeign(op) ||
         (assembly && mentions(assembly, {"bar", "%ntid", "smem_size", "exit",
                                          "setmaxnreg", ".shared"}));
}

bool mayReadSpecialRegister(Operation *op) {
  auto assembly = dyn_cast<InlineAsmOp>(op);
  return assembly && assembly.text().contains('%');
}

} // namespace warpweave
