// Writes the code of programs that run together.
#include "MergePrograms.h"
#include "mlir/IR/IRMapping.h"
#include "warpweave/Transforms/Indices.h"

namespace warpweave::transforms {
namespace {

class Stacker {
public:
  Stacker(IRBuilder &builder, Merger &merger, Group &group,
          ValueRange arguments)
      : builder(builder), merger(merger), group(group),
        height(merger.rows * group.owners.size()) {
    for (auto [value, dim] : merger.parts)
      dims[value].push_back(dim);
    for (auto [old, argument] :
         zip(merger.kernel->function.body().getArguments(), arguments))
      made[{old, kShared}] = argument;
    rows = builder.range(height, {});
    slots = builder.binary<DivSIOp>(rows, column(builder.i32(merger.rows)));
    owners = stack(group.owners);
    for (Value scalar : merger.scalars) {
      made[{scalar, kShared}] = group.scalars[scalar].front();
      if (merger.parts.contains({scalar, 0}))
        made[{scalar, 0}] = stack(group.scalars[scalar]);
    }
  }

  void writeAll() {
    for (Block *block : merger.kernel->blocks)
      write(*block);
  }

private:
  Value column(Value scalar) { return splatLike(builder, scalar, rows); }

  /// One of each slot's values, by the slot's number in `index`.
  Value pick(ArrayRef<Value> values, Value index) {
    auto like = [&](Value scalar) {
      return index == slots ? column(scalar) : scalar;
    };
    Value picked = like(values.front());
    for (auto [slot, value] : llvm::enumerate(values)) {
      if (value == values.front())
        continue;
      Value isIt = builder.compare(Compare::eq, index, like(builder.i32(slot)));
      picked = builder.select(isIt, like(value), picked);
    }
    return picked;
  }

  Value stack(ArrayRef<Value> values) { return pick(values, slots); }

  /// The value with the type of that part, even if it is uniform.
  Value get(Value value, int dim) {
    Part part = merger.partOf(value, dim);
    return part.second == dim ? made.at(part) : column(made.at(part));
  }

  template <typename Access> void restrict(Access access, Value to, int dim) {
    Value mask = spread(builder, to, access->getOperand(0).getType(), dim);
    access.setMask(access.mask() ? builder.binary<AndIOp>(access.mask(), mask)
                                 : mask);
  }

  SmallVector<Part> partsOf(ValueRange values) {
    SmallVector<Part> parts;
    for (Value value : values)
      for (int dim : dims.lookup(value))
        parts.push_back({value, dim});
    return parts;
  }

  void write(Block &block) {
    for (Operation &op : block)
      write(&op);
  }

  void write(Operation *op) {
    builder.location = op->getLoc();
    SmallVector<Part> parts = partsOf(op->getResults());
    llvm::erase_if(
        parts, [&](Part part) { return merger.scalars.contains(part.first); });
    if (isa<StoreOp>(op))
      return writeStore(op);
    if (isa<IfOp>(op) && (!parts.empty() || contains<StoreOp>(op)))
      return writeBranch(IfOp(op), parts);
    if (isa<ForOp>(op) && !parts.empty())
      return writeLoop(ForOp(op), parts);
    llvm::SmallSetVector<int, 2> each(llvm::from_range,
                                      llvm::make_second_range(parts));
    for (int dim : each) {
      SmallVector<Value> results = copy(op, dim);
      for (auto [old, result] : zip(op->getResults(), results))
        made[{old, dim}] = result;
    }
  }

  SmallVector<Value> copy(Operation *op, int dim) {
    Type type = stacked(op->getResult(0).getType(), dim, height);
    if (auto known = assumed.find(op);
        known != assumed.end() && dim == kShared) {
      Value truth = builder.constant(known->second, builder.getI1Type());
      return {isa<ShapedType>(type) ? spread(builder, truth, type, 0) : truth};
    }
    if (auto range = dyn_cast<MakeRangeOp>(op); range && dim != kShared) {
      Value own =
          builder.binary<RemSIOp>(rows, column(builder.i32(merger.rows)));
      return {builder.binary<AddIOp>(own, column(builder.i32(range.start())))};
    }
    if (isRecovered(op) && dim != kShared)
      return {loadStack(op, dim)};
    SmallVector<Value> operands;
    for (OpOperand &use : op->getOpOperands()) {
      Value operand = made.at(merger.inputOf(use, dim));
      bool spreads = dim != kShared && !isa<ShapedType>(use.get().getType());
      operands.push_back(spreads ? spread(builder, operand, type, dim)
                                 : operand);
    }
    if (isa<SplatOp>(op) && dim != kShared)
      return operands;
    IRMapping captures;
    for (Value captured : capturesOf(op))
      captures.map(captured, get(captured, kShared));
    Operation *result = builder.clone(*op, captures);
    result->setOperands(operands);
    if (dim == kShared)
      return result->getResults();
    stackResults(result, dim, height);
    if (isa<LoadOp>(op) && active) {
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPoint(result);
      restrict(LoadOp(result), active, dim);
    }
    return result->getResults();
  }

  /// One box takes all slots' rows.
  Value loadStack(Operation *op, int dim) {
    Operation *load = builder.clone(*op);
    OpOperand &first = coordinateOf(load, dim);
    for (OpOperand &use : load->getOpOperands())
      use.set(&use == &first ? group.tops.at(use.get())
                             : get(use.get(), kShared));
    stackResults(load, dim, height);
    Type block = stacked(blockOfDescriptor(op->getOperand(0).getType()),
                         first.getOperandNumber() - 1, height);
    auto kernel = load->getParentOfType<FuncOp>();
    kernel.retypeParameter(
        cast<BlockArgument>(load->getOperand(0)).getArgNumber(),
        descriptorOf(cast<RankedTensorType>(block),
                     Release::of(kernel).descriptorsWrapTensors()));
    return load->getResult(0);
  }

  void writeStore(Operation *op) {
    int dim = merger.stores.at(op);
    StoreOp store(op->clone());
    store->setOperands(llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return get(operand, dim); }));
    restrict(store, builder.compare(Compare::eq, owners, slots), dim);
    builder.insert(store);
  }

  /// Fills `block` from `old`, and yields what stands for those parts.
  void writeRegion(Block &old, Block &block, ArrayRef<Part> parts) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(&block);
    write(old);
    builder.make<YieldOp>({}, llvm::map_to_vector(parts, [&](Part part) {
                            return get(
                                old.back().getOperand(positionOf(part.first)),
                                part.second);
                          }));
  }

  void writeBranch(IfOp old, ArrayRef<Part> parts) {
    auto types = llvm::map_to_vector(parts, [&](Part part) {
      return stacked(part.first.getType(), part.second, height);
    });
    IfOp branch = builder.ifElse(get(old.condition(), kShared), types);
    writeRegion(old.thenBlock(), branch.thenBlock(), parts);
    if (old->getRegion(1).empty())
      builder.yield(branch.elseBlock(), {});
    else
      writeRegion(old.elseBlock(), branch.elseBlock(), parts);
    for (auto [part, result] : zip(parts, branch->getResults()))
      made[part] = result;
  }

  /// Some iterations of the loop, from that state.
  ForOp iterate(ForOp old, Value lower, Value upper, ValueRange state) {
    SmallVector<Part> carried = partsOf(old.carried());
    builder.location = old.getLoc();
    ForOp loop = builder.forLoop(lower, upper, get(old.step(), kShared), state);
    if (old.numStages())
      loop.setNumStages(old.numStages());
    loop.takeComparisonFrom(old);
    made[{old.counter(), kShared}] = loop.counter();
    for (auto [part, argument] : zip(carried, loop.carried()))
      made[part] = argument;
    writeRegion(old.body(), loop.body(), carried);
    return loop;
  }

  void writeLoop(ForOp old, ArrayRef<Part> results) {
    SmallVector<Part> carried = partsOf(old.carried());
    auto state = llvm::map_to_vector(carried, [&](Part part) {
      return get(old.inits()[positionOf(part.first)], part.second);
    });
    Value upper = get(old.upper(), kShared);
    Stacker together = *this;
    auto parting = merger.partings.find(old);
    if (parting != merger.partings.end()) {
      ArrayRef<Value> ends = group.scalars[parting->second.end];
      upper = ends.front();
      for (Value end : ends.drop_front())
        upper = builder.binary<MinSIOp>(upper, end);
      for (Condition condition : parting->second.conditions)
        together.assumed[condition.comparison] = condition.truth;
    }
    state = together.iterate(old, get(old.lower(), kShared), upper, state)
                ->getResults();

    SmallVector<size_t> positions =
        llvm::map_to_vector(results, [&](Part part) -> size_t {
          Part inside{old.carried()[positionOf(part.first)], part.second};
          return llvm::find(carried, inside) - carried.begin();
        });
    auto values =
        llvm::map_to_vector(positions, [&](size_t at) { return state[at]; });
    if (parting != merger.partings.end()) {
      ForOp each =
          builder.forLoop(builder.i32(0), builder.i32(group.owners.size()),
                          builder.i32(1), values);
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPointToEnd(&each.body());
      for (auto [at, value] : zip(positions, each.carried()))
        state[at] = value;
      Stacker alone = *this;
      ForOp rest = alone.finish(old, each.counter(), upper, state);
      SmallVector<Value> next;
      for (auto [at, part] : zip(positions, results))
        next.push_back(builder.select(
            spread(builder, alone.active, state[at].getType(), part.second),
            rest->getResult(at), state[at]));
      builder.make<YieldOp>({}, next);
      values = each->getResults();
    }
    for (auto [part, value] : zip(results, values))
      made[part] = value;
  }

  /// The iterations that the program in one slot has left. The other rows load
  /// nothing, and their results are void.
  ForOp finish(ForOp old, Value slot, Value lower, ValueRange state) {
    active = builder.compare(Compare::eq, owners, column(slot));
    for (Value scalar : merger.scalars)
      if (merger.own.contains(scalar))
        made[{scalar, kShared}] = pick(group.scalars[scalar], slot);
    for (Block *block : merger.kernel->blocks)
      for (Operation &op : *block)
        if ((block != old->getBlock() || op.isBeforeInBlock(old)) &&
            op.getNumResults() == 1 && merger.own.contains(op.getResult(0)) &&
            !merger.scalars.contains(op.getResult(0)))
          made[{op.getResult(0), kShared}] = copy(&op, kShared).front();
    Value isOwn = builder.compare(Compare::eq, pick(group.owners, slot), slot);
    Value upper = builder.select(isOwn, get(old.upper(), kShared), lower);
    ForOp loop = iterate(old, lower, upper, state);
    loop.setNumStages(1);
    setRemainder(loop);
    return loop;
  }

  IRBuilder &builder;
  Merger &merger;
  Group &group;
  int64_t height;
  DenseMap<Value, SmallVector<int, 2>> dims;
  DenseMap<Part, Value> made;
  /// For each row: its number, its slot, and the slot whose program it runs.
  Value rows, slots, owners;
  /// The rows that may load; null for all.
  Value active;
  /// The comparisons on whose value the programs agree.
  DenseMap<Operation *, bool> assumed;
};

} // namespace

void writeStacked(IRBuilder &builder, Merger &merger, Group &group,
                  ValueRange arguments) {
  Stacker(builder, merger, group, arguments).writeAll();
}

} // namespace warpweave::transforms
