// Each loop gets a copy for the blocks that are kept, and itself runs the rest.
// Both have stock's arithmetic and layouts, and so its bits.
#include "Rows.h"
#include "mlir/IR/IRMapping.h"
#include "warpweave/Transforms/Loops.h"

namespace warpweave::transforms {
namespace {

/// The first loop starts once so much has arrived.
constexpr int64_t kChunkBytes = 32 << 10;

class Keeper {
public:
  Keeper(const Sweep &sweep, Room room)
      : sweep(sweep), builder(sweep.loops.front()), blocks(room.blocks),
        batch(room.batch), ctas(room.ctas), isAsync(room.isAsync),
        chunk(llvm::alignTo(llvm::divideCeil(kChunkBytes, sweep.blockBytes()),
                            batch)),
        chunks(blocks < 2 * chunk || !isAsync
                   ? 1
                   : llvm::divideCeil(blocks, chunk)) {
    builder.location = sweep.first().loads.front()->getLoc();
    if (ctas > 1)
      cluster.emplace(sweep.loops.front()->getParentOfType<FuncOp>(), ctas,
                      blocks);
  }

  void run(Value isUnchanged) {
    findWindow(isUnchanged);
    fill();
    for (ForOp loop : sweep.loops)
      serve(loop);
    if (cluster)
      cluster->finish();
  }

private:
  Value number(int64_t value) {
    return builder.constant(value, sweep.first().lower.getType());
  }
  Value steps(int64_t count) { return number(count * sweep.first().step()); }

  /// `offset` on from `from`, but not past `to`.
  Value advance(Value from, Value offset, Value to) {
    return builder.binary<AddIOp>(
        from,
        builder.binary<MinUIOp>(offset, builder.binary<SubIOp>(to, from)));
  }

  void findWindow(Value isUnchanged) {
    Value lower = sweep.first().lower, upper = sweep.first().loop().upper();
    if (std::optional<int64_t> constant = constantInteger(lower))
      lower = number(*constant);
    Value length =
        builder.binary<SubIOp>(builder.binary<MaxSIOp>(lower, upper), lower);
    length = builder.select(
        isUnchanged, builder.binary<MinUIOp>(length, steps(ctas * blocks)),
        number(0));
    // Triton has to see that all bounds are multiples of the step.
    auto parts = [&](int64_t count) {
      Value more = number(count * sweep.first().step() - 1);
      return builder.binary<DivUIOp>(builder.binary<AddIOp>(length, more),
                                     steps(count));
    };
    upper = builder.binary<AddIOp>(lower,
                                   builder.binary<MulIOp>(parts(1), steps(1)));
    Value span = steps(blocks), begin = lower;
    if (cluster) {
      span = builder.binary<MinUIOp>(
          span, builder.binary<MulIOp>(parts(ctas * batch), steps(batch)));
      Value rank =
          lower.getType().isInteger(32)
              ? cluster->rank
              : builder.convert<ExtUIOp>(cluster->rank, lower.getType());
      begin = advance(lower, builder.binary<MulIOp>(rank, span), upper);
    }
    window = {begin, advance(begin, span, upper), lower, upper};
  }

  Value slotAt(Value buffer, Value counter) {
    Value slot = builder.binary<DivUIOp>(
        builder.binary<SubIOp>(counter, window.begin), steps(1));
    if (!slot.getType().isInteger(32))
      slot = builder.convert<TruncIOp>(slot, builder.getI32Type());
    return builder.index(buffer, slot);
  }

  /// Puts a loop over the chunks around one over the window.
  void inChunks(ForOp inner) {
    if (chunks == 1)
      return;
    builder.setInsertionPoint(inner);
    ForOp outer = builder.forLoop(number(0), steps(chunks * chunk),
                                  steps(chunk), inner.inits());
    inner->replaceAllUsesWith(outer);
    builder.setInsertionPointToEnd(&outer.body());
    Value from = advance(window.begin, outer.counter(), window.end);
    inner->setOperand(0, builder.binary<MaxSIOp>(inner.lower(), from));
    inner->setOperand(1, advance(from, outer.step(), window.end));
    inner->setOperands(ForOp::kBounds, outer.carried().size(), outer.carried());
    inner->moveBefore(builder.make<YieldOp>({}, inner->getResults()));
  }

  void commitAfter(ForOp loop) {
    IRBuilder::after(loop).make<AsyncCommitOp>(
        asyncTokenType(loop.getContext()), {});
  }

  void fill() {
    ForOp model = sweep.first().loop();
    SetVector<BlockArgument> carried;
    for (const Row &row : sweep.rows) {
      RankedTensorType tile = row.type();
      Shape order = Layout(tile.getEncoding()).integers("order");
      buffers.push_back(builder.allocate(
          MemDesc::shared(tile.getShape(), tile.getElementType(),
                          Layout::unswizzled(tile.getContext(), order))
              .times(blocks)));
      carried.insert_range(row.carried);
    }
    ForOp loop = builder.forLoop(window.begin, window.end, model.step(),
                                 llvm::map_to_vector(carried, [&](Value each) {
                                   return model.inits()[positionOf(each)];
                                 }));
    builder.setInsertionPointToEnd(&loop.body());
    IRMapping copies;
    copies.map(model.counter(), loop.counter());
    copies.map(carried, loop.carried());
    auto repeat = [&](Value value) {
      return value ? repeatInLoop(builder, value, model, copies) : value;
    };
    for (auto [row, buffer, width] : zip(sweep.rows, buffers, sweep.widths)) {
      LoadOp load = row.loads.front();
      Value slot = slotAt(buffer, loop.counter());
      if (isAsync) {
        Value pointers = repeat(load.pointer()), mask = repeat(load.mask());
        builder.asyncCopy(pointers, slot, mask, width);
      } else {
        builder.make<LocalStoreOp>({}, {repeat(load.result()), slot});
      }
    }
    builder.make<YieldOp>({}, llvm::map_to_vector(carried, [&](Value each) {
                            return repeat(
                                model.yield()->getOperand(positionOf(each)));
                          }));
    inChunks(loop);
    if (isAsync)
      commitAfter(loop);
  }

  /// An asynchronous copy fills the lanes that it masks with zeros.
  void replace(LoadOp load, Value buffer) {
    builder.setInsertionPoint(load);
    Value kept = builder.convert<LocalLoadOp>(
        slotAt(buffer, ForOp(load->getParentOp()).counter()),
        load.result().getType());
    if (load.other() && !(isAsync && isZeroBits(load.other())))
      kept = builder.select(load.mask(), kept, load.other());
    load.result().replaceAllUsesWith(kept);
    load->erase();
  }

  void serve(ForOp loop) {
    builder.setInsertionPoint(loop);
    Value begin = builder.binary<MaxSIOp>(loop.lower(), window.begin);
    Value rest = builder.binary<MaxSIOp>(loop.lower(), window.upper);
    IRMapping copies;
    ForOp own(builder.clone(*loop, copies));
    own->setOperands(0, 2, {begin, window.end});
    ValueRange results =
        cluster ? cluster->combine(own, loop, window) : own->getResults();
    for (auto [row, buffer] : zip(sweep.rows, buffers))
      for (LoadOp load : row.loads)
        if (load->getParentOp() == loop)
          replace(LoadOp(copies.lookup(load.result()).getDefiningOp()), buffer);
    loop->setOperand(0, rest);
    loop->setOperands(ForOp::kBounds, results.size(), results);
    if (cluster || sweep.blocks().value_or(blocks + 1) <= blocks)
      setRemainder(loop);
    if (loop == sweep.loops.front() && isAsync)
      await(own);
    if (loop == sweep.loops.back())
      for (Value buffer : buffers)
        IRBuilder(loop).make<LocalDeallocOp>({}, buffer);
  }

  /// An empty group takes the place of each chunk that has arrived.
  void await(ForOp loop) {
    inChunks(loop);
    builder.setInsertionPoint(loop);
    builder.make<AsyncWaitOp>(asyncTokenType(loop.getContext()), {},
                              builder.i32Attribute("num", chunks - 1));
    if (chunks > 1)
      commitAfter(loop);
  }

  const Sweep &sweep;
  IRBuilder builder;
  int64_t blocks, batch, ctas;
  bool isAsync;
  int64_t chunk, chunks;
  std::optional<Cluster> cluster;
  Window window;
  SmallVector<Value> buffers;
};

} // namespace

void keepSweep(const Sweep &sweep, Room room, Value isUnchanged) {
  Keeper(sweep, room).run(isUnchanged);
}

} // namespace warpweave::transforms
