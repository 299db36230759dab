// Rewrites of structured control flow that every target's pipeliner needs.
#pragma once

#include "warpweave/IR/Builder.h"

namespace warpweave {

/// Replaces `loop` with one that also carries `inits`. It yields them unchanged
/// until the caller sets the new operands of its yield.
ForOp appendCarried(ForOp loop, ValueRange inits);
WhileOp appendCarried(WhileOp loop, ValueRange inits);

/// Replaces `branch` with one that has more results. Both sides yield `values`
/// for them until the caller sets the new operands of their yields.
IfOp appendResults(IfOp branch, ValueRange values);

/// Moves `loop` into a branch that is taken if it runs at least once.
IfOp guardLoop(ForOp loop);

/// Copies the ops by which an iteration computes `value`, as far as `copies`
/// lacks their results. They must have no regions.
Value repeatInLoop(OpBuilder &builder, Value value, ForOp loop,
                   IRMapping &copies);

/// Whether the other ops of `loop` are independent of the `late` ones, in the
/// same iteration and in later ones.
bool canRotate(ForOp loop, const DenseSet<Operation *> &late);

/// Software-pipelines `loop` in two stages: the `late` ops of one iteration run
/// in the next, among its other ops as `order` lists them all. The first
/// iteration's other ops run before the loop, and the last iteration's late ops
/// after it.
void rotateLoop(ForOp loop, const DenseSet<Operation *> &late,
                ArrayRef<Operation *> order);

/// Erases the ops and loop-carried values in `root` that no effect depends on.
void eraseDeadCode(Operation *root);

} // namespace warpweave
