#include "interp/interpreter.h"

#include <algorithm>

#include "isa/lanes.h"

namespace softwarp::interp {

void Interpreter::reset(const Code& code, isa::Warp& warp, std::byte* registers) {
  code_ = &code;
  warp_ = &warp;
  registers_ = registers;
  has_left_lockstep_ = false;
  group_count_ = 0;
}

Outcome Interpreter::run() {
  if (lanes_in(State::AtBarrier) == warp_->live) wake(State::AtBarrier);
  while (true) {
    if (const std::optional<Group> group = take_earliest()) {
      if (!run_group(*group)) return Outcome::Yielded;
    } else if (release_parked()) {
      continue;  // the lanes that they waited for have exited
    } else if (lanes_in(State::Deferred) != 0) {
      wake(State::Deferred);
    } else if (lanes_in(State::Parked) != 0) {
      return Outcome::Stuck;
    } else {
      return group_count_ == 0 ? Outcome::Finished : Outcome::Arrived;
    }
  }
}

// Returns false to yield.
bool Interpreter::run_group(Group group) {
  const Mask lanes = group.lanes;
  const Step* steps = code_->steps();
  for (Counter counter = group.counter;; ++counter) {
    const Step& step = steps[counter];
    if (step.kind == Step::Kind::Run) [[likely]] {
      step.operation.run(*warp_, registers_, lanes);
      continue;
    }
    switch (step.kind) {
      case Step::Kind::Meet:
        if (has_all_members(step, lanes)) {
          step.operation.run(*warp_, registers_, lanes);
          continue;
        }
        place(counter, lanes, State::Parked);
        release_parked();
        return true;
      case Step::Kind::Poll:
        if (--warp_->patience.turns_left != 0) continue;
        return poll(counter + 1, lanes);
      case Step::Kind::Branch: {
        const Mask taken = lanes & isa::true_lanes(words_of(step.operation.sources[0]));
        place(step.targets[0], taken, State::Ready);
        place(step.targets[1], lanes & ~taken, State::Ready);
        return true;
      }
      case Step::Kind::Switch:
        split_by_index(step, lanes);
        return true;
      case Step::Kind::Wait:
        place(counter, lanes, State::AtBarrier);
        return true;
      default:
        place(step.targets[0], lanes, State::Ready);
        return true;
    }
  }
}

void Interpreter::split_by_index(const Step& step, Mask lanes) {
  const std::vector<flow::BlockId>& targets = code_->graph().blocks[step.position.block].successors;
  const u32* indices = words_of(step.operation.sources[0]);
  for_each_lane(lanes, [&](unsigned lane) {
    const flow::BlockId target = targets[std::min<size_t>(indices[lane], targets.size() - 1)];
    place(code_->start_of(target), Mask{1} << lane, State::Ready);
  });
}

// Returns false to yield to other warps. Once lockstep is lost there is nothing more to protect,
// and the warp's own lanes take turns quickly: one of them may hold the lock that this loop wants.
bool Interpreter::poll(Counter next, Mask lanes) {
  release_parked();
  isa::Patience& patience = warp_->patience;
  const Mask ready = lanes_in(State::Ready);
  const Mask waiting = ready | lanes_in(State::Deferred);
  const bool defers = has_left_lockstep_ ? waiting != 0 : patience.runs_out(waiting);
  has_left_lockstep_ |= defers;
  patience.turns_left = defers ? 2 : isa::Patience::kTurnsPerYield;
  place(next, lanes, defers ? State::Deferred : State::Ready);
  return defers && ready != 0;
}

const u32* Interpreter::words_of(const isa::Slot& slot) const {
  return reinterpret_cast<const u32*>(slot.constant ? slot.constant : registers_ + slot.offset);
}

Mask Interpreter::lanes_in(State state) const {
  Mask lanes = 0;
  for (const Group& group : groups()) lanes |= group.state == state ? group.lanes : 0;
  return lanes;
}

void Interpreter::place(Counter counter, Mask lanes, State state) {
  if (counter == code_->exit()) {
    warp_->live &= ~lanes;
    return;
  }
  if (lanes == 0) return;
  for (unsigned i = 0; i < group_count_; ++i) {
    if (groups_[i].counter == counter && groups_[i].state == state) {
      groups_[i].lanes |= lanes;
      return;
    }
  }
  groups_[group_count_++] = {counter, lanes, state};
}

Interpreter::Group Interpreter::take(unsigned index) {
  const Group group = groups_[index];
  groups_[index] = groups_[--group_count_];
  return group;
}

std::optional<Interpreter::Group> Interpreter::take_earliest() {
  std::optional<unsigned> earliest;
  for (unsigned i = 0; i < group_count_; ++i) {
    if (groups_[i].state != State::Ready) continue;
    if (!earliest || groups_[i].counter < groups_[*earliest].counter) earliest = i;
  }
  return earliest ? std::optional(take(*earliest)) : std::nullopt;
}

void Interpreter::wake(State state) {
  if (state == State::AtBarrier) has_left_lockstep_ = false;
  for (unsigned i = group_count_; i-- > 0;) {
    if (groups_[i].state != state) continue;
    const Group group = take(i);
    const bool passes_barrier = state == State::AtBarrier;
    place(passes_barrier ? code_->steps()[group.counter].targets[0] : group.counter, group.lanes,
          State::Ready);
  }
}

std::optional<flow::Position> Interpreter::common_barrier() const {
  if (group_count_ != 1) return std::nullopt;
  return code_->steps()[groups_[0].counter].position;
}

std::pair<const flow::Instruction*, Mask> Interpreter::waiting_lanes() const {
  const Group& group = *std::ranges::min_element(groups(), {}, &Group::state);
  return {code_->steps()[group.counter].operation.instruction, group.lanes};
}

}  // namespace softwarp::interp
