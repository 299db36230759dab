#include "warpweave/Analysis/Membar.h"

#include <map>
#include <set>

namespace warpweave {
namespace {

/// Groups that are older than this are not told apart.
constexpr int64_t kOldestGroup = 16;

/// An access that other threads cannot yet count on having finished.
struct Pending {
  const Access *access;
  /// The op that finished it: its own, or the wait that retired it.
  Operation *finishedBy;
  bool operator<(const Pending &other) const {
    return std::tie(access, finishedBy) <
           std::tie(other.access, other.finishedBy);
  }
};

struct State {
  /// Each with the widest scope that a barrier has joined since.
  std::map<Pending, Scope> pending;
  /// Reads in flight, each with the number of groups started after it.
  std::set<std::pair<const Access *, int64_t>> inFlight;

  bool merge(const State &other);
  void join(Scope scope);
  void apply(Operation *op, const SyncEffect &effect);
};

bool State::merge(const State &other) {
  size_t before = inFlight.size();
  inFlight.insert(other.inFlight.begin(), other.inFlight.end());
  bool changed = inFlight.size() != before;
  for (auto [access, scope] : other.pending) {
    auto [entry, inserted] = pending.emplace(access, scope);
    changed |= inserted || scope < entry->second;
    entry->second = std::min(entry->second, scope);
  }
  return changed;
}

void State::join(Scope scope) {
  if (scope == Scope::Region)
    pending.clear();
  for (auto &entry : pending)
    entry.second = std::max(entry.second, scope);
}

bool contains(const ByteRanges &outer, const ByteRanges &inner) {
  return !outer.empty() && all_of(inner, [&](ByteRange part) {
    return any_of(outer, [&](ByteRange whole) {
      return whole.begin <= part.begin && part.end <= whole.end;
    });
  });
}

void State::apply(Operation *op, const SyncEffect &effect) {
  if (effect.joins != Scope::Thread)
    join(effect.joins);
  if (effect.startsProgram)
    for (auto [earlier, scope] : std::exchange(pending, {}))
      if (earlier.access->space != Access::Global)
        pending[earlier] = scope;
  if (effect.startsGroup)
    for (auto [access, age] : std::exchange(inFlight, {}))
      inFlight.emplace(access, std::min(age + 1, kOldestGroup));
  for (const Access &access : effect.accesses) {
    if (access.completion == Access::Immediate)
      pending[{&access, op}] = Scope::Thread;
    else if (access.completion == Access::Retired)
      inFlight.emplace(&access, 0);
  }
  if (!effect.leavesInFlight)
    return;
  for (auto [access, age] : std::exchange(inFlight, {})) {
    if (age >= std::min(*effect.leavesInFlight, kOldestGroup) &&
        !contains(effect.guarded, access->bytes))
      pending[{access, op}] = Scope::Thread;
    if (age < *effect.leavesInFlight)
      inFlight.emplace(access, age);
  }
}

bool mustFollowInGlobalMemory(const Access &first, const Access &second) {
  if (first.space != second.space || (first.byLeader && second.byLeader))
    return false;
  if (second.order == Access::Total)
    return first.writes || second.writes;
  return second.order == Access::ReadBack && first.writes && !second.writes;
}

/// The scope that must be joined between two accesses.
Scope scopeBetween(const Access &first, const Access &second) {
  if (first.space == Access::Global || second.space == Access::Global)
    return mustFollowInGlobalMemory(first, second) ? Scope::Region
                                                   : Scope::Thread;
  bool overlap = any_of(first.bytes, [&](ByteRange a) {
    return any_of(second.bytes, [&](ByteRange b) { return a.overlaps(b); });
  });
  if (!overlap || !(first.writes || second.writes) ||
      (first.space == Access::Tensor) != (second.space == Access::Tensor) ||
      (first.byLeader && second.byLeader) ||
      (first.inOwnLanes && second.inOwnLanes))
    return Scope::Thread;
  if (first.view != second.view || !first.owners || !second.owners)
    return Scope::Region;
  Scope shared = first.owners->scopeSharedWith(*second.owners);
  // The lanes of a warp load and store tensor memory as one.
  if (first.space == Access::Tensor)
    return shared == Scope::Warp ? Scope::Thread : Scope::Region;
  return std::max({shared, first.narrowest, second.narrowest});
}

Scope scopeBefore(const SyncEffect &effect, const Access &earlier) {
  // Within a warp, only what lanes do one by one needs the lanes to meet.
  bool laneByLane = earlier.space != Access::MBarrier &&
                    earlier.completion == Access::Immediate;
  bool spokenFor =
      effect.arrivesFor == Scope::Warp ? laneByLane : !earlier.byLeader;
  if (effect.coversOnlyBuffers)
    spokenFor &= earlier.view && MemDesc::classof(earlier.view.getType());
  Scope scope = spokenFor ? effect.arrivesFor : Scope::Thread;
  for (const Access &access : effect.accesses)
    scope = std::max(scope, scopeBetween(earlier, access));
  return scope;
}

struct Hazard {
  Operation *op;
  SmallVector<std::pair<Pending, Scope>> sources;
};

class Placer {
public:
  Placer(FuncOp function, const SyncEffects &effects);
  Barriers run();

private:
  /// Ops that run one after another; only those that can matter are listed.
  struct Segment {
    SmallVector<Operation *> ops;
    SmallVector<Operation *, 2> next;
  };

  std::optional<Hazard> findHazard();
  std::optional<Hazard> traverse(const Segment &segment, State &state,
                                 bool stopAtHazard);
  void resolve(const Hazard &hazard);
  bool resolveBeforeLoop(const Hazard &hazard);
  bool resolveAtWaits(const Hazard &hazard);
  bool startsGroupBetween(Operation *from, Operation *to);
  void add(Operation *before, Barrier barrier);
  void prune();

  const SyncEffects &effects;
  llvm::MapVector<Operation *, Segment> segments;
  Barriers barriers;
  LoopNests nests;
};

Placer::Placer(FuncOp function, const SyncEffects &effects) : effects(effects) {
  DenseSet<Operation *> heads{&function.body().front().front()};
  function.body().walk([&](Operation *op) {
    SmallVector<Operation *, 2> next = nextOps(op);
    if (next.size() != 1 || next[0] != op->getNextNode())
      heads.insert_range(next);
  });
  function.body().walk<WalkOrder::PreOrder>([&](Operation *head) {
    if (!heads.contains(head))
      return;
    Segment &segment = segments[head];
    for (Operation *op = head;; op = segment.next[0]) {
      segment.next = nextOps(op);
      bool last = segment.next.size() != 1 || heads.contains(segment.next[0]);
      // Barriers go before an op that matters, after one, or before a loop.
      if (op == head || last || effects.contains(op) ||
          effects.contains(op->getPrevNode()))
        segment.ops.push_back(op);
      if (last)
        break;
    }
  });
}

std::optional<Hazard> Placer::traverse(const Segment &segment, State &state,
                                       bool stopAtHazard) {
  for (Operation *op : segment.ops) {
    if (Scope scope = barriers.lookup(op).scope; scope != Scope::Thread)
      state.join(scope);
    auto effect = effects.find(op);
    if (effect == effects.end())
      continue;
    if (stopAtHazard) {
      Hazard hazard{op, {}};
      for (auto [pending, joined] : state.pending)
        if (Scope scope = scopeBefore(effect->second, *pending.access);
            scope > joined)
          hazard.sources.emplace_back(pending, scope);
      if (!hazard.sources.empty())
        return hazard;
    }
    state.apply(op, effect->second);
  }
  return std::nullopt;
}

std::optional<Hazard> Placer::findHazard() {
  DenseMap<Operation *, State> entering;
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto &[head, segment] : segments) {
      State state = entering[head];
      traverse(segment, state, /*stopAtHazard=*/false);
      for (Operation *next : segment.next)
        changed |= entering[next].merge(state);
    }
  }
  for (auto &[head, segment] : segments)
    if (auto hazard = traverse(segment, entering[head], /*stopAtHazard=*/true))
      return hazard;
  return std::nullopt;
}

void Placer::add(Operation *before, Barrier barrier) {
  Barrier &placed = barriers[before];
  if (barrier.scope > placed.scope)
    placed = barrier;
}

/// What happened before a loop needs one barrier there, and none in each
/// iteration.
bool Placer::resolveBeforeLoop(const Hazard &hazard) {
  for (Operation *loop : nests.around(hazard.op)) {
    Scope widest = Scope::Thread;
    for (auto [pending, scope] : hazard.sources)
      if (!llvm::is_contained(nests.around(pending.finishedBy), loop))
        widest = std::max(widest, scope);
    if (widest > barriers.lookup(loop).scope) {
      add(loop, {widest});
      return true;
    }
  }
  return false;
}

bool Placer::startsGroupBetween(Operation *from, Operation *to) {
  for (Operation *op = from; op && op != to; op = op->getNextNode())
    if (auto effect = effects.find(op);
        effect != effects.end() && effect->second.startsGroup)
      return true;
  return false;
}

/// Makes a wait act as a barrier if only the reads that it retires are at
/// stake, unless that would hold up another MMA or put the barrier in a loop.
bool Placer::resolveAtWaits(const Hazard &hazard) {
  for (auto [pending, scope] : hazard.sources)
    if (pending.access->completion != Access::Retired ||
        nests.around(pending.finishedBy) != nests.around(hazard.op) ||
        startsGroupBetween(pending.finishedBy, hazard.op))
      return false;
  for (auto [pending, scope] : hazard.sources)
    add(pending.finishedBy->getNextNode(), {scope, pending.finishedBy});
  return true;
}

void Placer::resolve(const Hazard &hazard) {
  if (resolveBeforeLoop(hazard) || resolveAtWaits(hazard))
    return;
  for (auto [pending, scope] : hazard.sources)
    add(hazard.op, {scope});
}

/// A barrier can make an earlier choice needless. The most costly go first.
void Placer::prune() {
  std::multimap<size_t, Operation *, std::greater<>> byDepth;
  for (Operation *place : llvm::make_first_range(barriers))
    byDepth.emplace(nests.around(place).size(), place);
  for (Operation *place : llvm::make_second_range(byDepth)) {
    Barrier barrier = std::exchange(barriers[place], {});
    if (findHazard())
      barriers[place] = barrier;
  }
  barriers.remove_if(
      [](auto &entry) { return entry.second.scope == Scope::Thread; });
}

Barriers Placer::run() {
  while (std::optional<Hazard> hazard = findHazard())
    resolve(*hazard);
  prune();
  return barriers;
}

} // namespace

Barriers placeBarriers(FuncOp function, const SyncEffects &effects) {
  return Placer(function, effects).run();
}

} // namespace warpweave
