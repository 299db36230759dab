// Finds the barriers that a function needs. A target says what each op does to
// memory; this analysis follows those accesses along every path until a barrier
// that is wide enough orders them.
#pragma once

#include "warpweave/Analysis/SharedMemory.h"
#include "warpweave/Analysis/WarpLayout.h"

namespace warpweave {

struct Access {
  enum Space { Data, MBarrier, Global, Tensor };
  enum Completion {
    /// Done when the op is.
    Immediate,
    /// Ordered by a wait that every warp executes or that a barrier follows, so
    /// it can conflict only with what came before it.
    Awaited,
    /// A read that goes on until a wait retires its op.
    Retired,
  };

  /// Which earlier accesses to global memory this one must follow. Triton
  /// promises no order among a program's threads.
  enum Order {
    Unordered,
    /// A load follows the stores.
    ReadBack,
    /// Any two, of which one writes. Stock orders most of them by accident.
    Total,
  };

  Space space = Data;
  Order order = Unordered;
  bool writes = false;
  Completion completion = Immediate;
  /// In tensor memory, columns.
  ByteRanges bytes;
  /// Whether the region's first warp makes the access alone.
  bool byLeader = false;
  /// If both are set, each warp touches only its own elements of `view`.
  Value view;
  std::optional<WarpLayout> owners;
  /// The narrowest barrier that can order this access with another thread's.
  Scope narrowest = Scope::Warp;
  /// Whether no two warps of the region can reach the same cell with such an
  /// access.
  bool inOwnLanes = false;
};

/// What an op means for synchronisation, in the order in which it happens.
struct SyncEffect {
  /// The op signals on behalf of these threads, which must be done first.
  Scope arrivesFor = Scope::Thread;
  /// The signal covers only their accesses to buffers.
  bool coversOnlyBuffers = false;
  /// The op holds a barrier, after its first access and before its last.
  Scope joins = Scope::Thread;
  SmallVector<Access, 2> accesses;
  /// Whether the op starts a group of `Retired` reads, even an empty one.
  bool startsGroup = false;
  /// The op waits until at most this many groups are in flight.
  std::optional<int64_t> leavesInFlight;
  /// Of the reads that it retires, another analysis guards those of these
  /// bytes.
  ByteRanges guarded;
  /// What follows is another program, whose global accesses are its own.
  bool startsProgram = false;

  bool matters() const {
    return !accesses.empty() || joins != Scope::Thread ||
           arrivesFor != Scope::Thread || leavesInFlight || startsProgram;
  }
};

using SyncEffects = llvm::MapVector<Operation *, SyncEffect>;

struct Barrier {
  Scope scope = Scope::Thread;
  /// The wait that it follows, if it is there for the reads which that retires.
  Operation *wait = nullptr;
};

/// Barriers, by the op that each precedes.
using Barriers = llvm::MapVector<Operation *, Barrier>;

/// Barriers that order all conflicting accesses, and of which none can go.
Barriers placeBarriers(FuncOp function, const SyncEffects &effects);

} // namespace warpweave
