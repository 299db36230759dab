// The parts of `merge-programs`.
#pragma once

#include "warpweave/Report.h"
#include "warpweave/Transforms/Iterations.h"
#include "warpweave/Transforms/Stacks.h"

namespace warpweave::transforms {

/// The values that the op's regions take from outside.
SetVector<Value> capturesOf(Operation *op);
/// Those, and its operands.
SetVector<Value> inputsOf(Operation *op);

/// The first that is in a loop, or null.
DotOp firstLoopDot(FuncOp function);

/// The coordinate of a descriptor's load along that dimension of its tile.
OpOperand &coordinateOf(Operation *load, int dim);

/// A kernel whose dots and stores are all in one block, which a program either
/// reaches or returns ahead of; but for stores on its way out.
class Kernel {
public:
  /// Brings the function into that form, and spoils it if that fails.
  static FailureOr<Kernel> of(FuncOp function, int64_t axis, int64_t slots,
                              Decline decline);

  /// Whether the value is outside all regions, and may differ in a group.
  bool varies(Value value) { return isOuter(value) && traitsOf(value).varies; }
  /// Whether it is a number that the programs' prologues compute.
  bool isScalarOfProgram(Value value);
  /// Whether it is a scalar that is sure to be the same in a group.
  bool isUniform(Value value);
  /// Whether another dot of its loop multiplies what the first gives.
  bool isChained();
  bool isOuter(Value value) {
    return value.getParentRegion() == &function.body();
  }

  FuncOp function;
  /// A group is so many programs along that axis, from a multiple of that many.
  int64_t axis, slots;
  /// Those on the ways to the body, each after its predecessors.
  SmallVector<Block *> blocks;
  /// Those off these ways in which a program stores something, and returns.
  SetVector<Block *> exits;
  SmallVector<StoreOp> stores;
  DotOp dot;

private:
  struct Traits {
    bool varies = false;
    /// It takes a load or control flow.
    bool isComputed = false;
    bool followsDot = false;
  };
  Traits traitsOf(Value value);
  LogicalResult findStores(Decline decline);
  LogicalResult orderBlocks(Decline decline);

  DenseMap<Value, Traits> traits;
  DenseMap<Value, bool> uniform;
};

/// A loop in which the programs finish one by one.
struct Parting {
  /// The counter up to which a program is in range, and meets the conditions.
  Value end;
  SmallVector<Condition> conditions;
};

/// What the merged program is made of.
struct Merger {
  static FailureOr<Merger> of(Kernel &kernel, Decline decline);

  /// What an op needs of an operand, to give such a part of its results.
  Part inputOf(OpOperand &use, int dim);
  Part partOf(Value value, int dim);

  Kernel *kernel;
  /// Of one program.
  int64_t rows;
  SetVector<Part> parts;
  /// The dimension that each store stacks.
  DenseMap<Operation *, int> stores;
  /// All that the prologues have to give.
  SetVector<Value> scalars;
  /// Those that are equal among the programs that run together.
  SetVector<Value> keys;
  /// Where the tiles start that TMA stacks. Those of programs that run together
  /// follow each other.
  SetVector<Value> firstRows;
  /// The shared values that differ among those programs, and so are good for
  /// one of them at a time.
  DenseSet<Value> own;
  DenseMap<Operation *, Parting> partings;
};

/// The programs that run together, one in each slot of the stack. A slot with
/// no such program repeats the first of them.
struct Group {
  DenseMap<Value, SmallVector<Value>> scalars;
  /// For each of the first rows, where the whole stack starts.
  DenseMap<Value, Value> tops;
  /// The slot whose program each slot runs.
  SmallVector<Value> owners;
};

/// Writes the loop over the runs of this CTA's programs. `body` writes a run.
/// The grid has `programs` along the axis, or had them before its launch plan.
void forEachGroup(IRBuilder &builder, Merger &merger, ValueRange arguments,
                  Value programs, function_ref<void(Group &)> body);

/// Writes the stacked code of a run.
void writeStacked(IRBuilder &builder, Merger &merger, Group &group,
                  ValueRange arguments);

} // namespace warpweave::transforms
