// Loops that go over a row block by block.
#pragma once

#include "warpweave/IR/Builder.h"
#include "warpweave/Report.h"

namespace warpweave::transforms {

/// Whether each iteration of the access's loop reaches the next block, and so
/// no element twice.
bool movesByBlocks(Operation *access);

/// Whether the store writes just the block that its iteration has loaded, and
/// the next iterations load other elements.
bool isInPlace(Operation *store, LoadOp load);

/// Whether no store of the pairs reaches what its load reads, as code ahead of
/// `first`. Null if that cannot be told.
Value testApart(Operation *first,
                ArrayRef<std::pair<Operation *, LoadOp>> pairs,
                Decline decline);

/// Makes `max(carried, reduce(tile))` of `reduce(max(tile, carried))`, and the
/// same for a minimum. Both have the same bits.
void takeCarriedOutOfReductions(ForOp loop);

} // namespace warpweave::transforms
