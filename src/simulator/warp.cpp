#include "src/simulator/warp.hpp"

#include <algorithm>
#include <climits>
#include <numeric>

#include "ir/fail.hpp"

namespace segfold::simulator {

using ptx::Instruction;
using ptx::Kind;

void Warp::start(int block, int first_instruction) {
  executed_ = 0;
  const Grid& grid = *machine_.grid;
  const ptx::Module& module = grid.image->module;
  const int first_in_block = first_thread_ % max_block_threads;
  register_file_.resize(std::max<std::size_t>(register_file_.size(), module.registers));
  registers_ = {register_file_.data(), module.constants.data()};
  std::iota(register_file_[ptx::special::thread].begin(),
            register_file_[ptx::special::thread].end(), first_in_block);
  std::iota(register_file_[ptx::special::lane].begin(), register_file_[ptx::special::lane].end(),
            0);
  register_file_[ptx::special::threads].fill(grid.threads);
  register_file_[ptx::special::block].fill(block);
  register_file_[ptx::special::blocks].fill(grid.blocks);

  live_ = all_lanes >> (warp_size - std::min(warp_size, grid.threads - first_in_block));
  at_barrier_ = 0;
  paths_.assign(1, {first_instruction, 0, live_});
  memory_.start_block();
  collectives_.start_block();
}

void Warp::add(Path path) {
  if (path.lanes == 0) return;
  const auto same = std::ranges::find_if(paths_, [&](const Path& other) {
    return other.next == path.next && other.depth == path.depth;
  });
  if (same == paths_.end()) return paths_.push_back(path);
  same->lanes |= path.lanes;
}

Warp::Path Warp::take_path() {
  const Mask ready = ~blocked();
  // A lane may spin until another of its warp has had a turn.
  constexpr int patience = 32;
  const auto scramble =
      static_cast<int>(memory_.polls() > patience ? machine_.schedule() >> 1 & INT_MAX : 0);
  const auto chosen = std::ranges::min_element(paths_, {}, [&](const Path& path) {
    return std::tuple((path.lanes & ready) == 0, -path.depth, path.next ^ scramble);
  });
  const Path taken = {chosen->next, chosen->depth, chosen->lanes & ready};
  chosen->lanes &= ~ready;
  if (chosen->lanes == 0) paths_.erase(chosen);
  return taken;
}

void Warp::run(int instructions) {
  int executed = 0;
  while (executed < instructions && can_run()) {
    executed += follow(take_path(), instructions - executed);
  }
  executed_ += executed;
  if (machine_.traffic) machine_.traffic->add_instructions(executed, executed_);
}

int Warp::follow(Path path, int instructions) {
  const Instruction* code = machine_.grid->image->module.code.data();
  int meeting = INT_MAX;
  for (const Path& other : paths_) {
    if (other.next > path.next) meeting = std::min(meeting, other.next);
  }
  int executed = 0;
  while (executed < instructions && path.next != meeting) {
    machine_.instruction = path.next;
    const Instruction& instruction = code[path.next++];
    ++executed;
    Mask active = path.lanes;
    if (instruction.guard != ptx::special::zero) {
      const Lanes& guard = registers_[instruction.guard];
      active =
          lanes_where(active, [&](int lane) { return (guard[lane] & 1) != instruction.negated; });
      if (active == 0) continue;
    }
    if (instruction.kind == Kind::compute) {
      compute(instruction, active);
    } else if (instruction.kind <= Kind::fence) {
      memory_.execute(instruction, registers_, active);
    } else {
      transfer(instruction, {path.next, path.depth, active});
      path.lanes &= ~active;
      break;
    }
  }
  add(path);
  return executed;
}

void Warp::compute(const Instruction& instruction, Mask lanes) const {
  const bool is_directed = instruction.rounding != FE_TONEAREST;
  if (is_directed) std::fesetround(instruction.rounding);
  instruction.compute(instruction, registers_, lanes);
  if (is_directed) std::fesetround(FE_TONEAREST);
}

void Warp::transfer(const Instruction& instruction, Path active) {
  machine_.thread = first_thread_ + std::countr_zero(active.lanes);
  const ptx::Register operand = instruction.operands[0];
  switch (instruction.kind) {
    case Kind::collective:
      collectives_.arrive(instruction, registers_, active.lanes);
      return add(active);
    case Kind::cluster_barrier:
    case Kind::block_barrier: arrive_at_barrier(instruction, active.lanes); return add(active);
    case Kind::branch: return add({instruction.target, active.depth, active.lanes});
    case Kind::indexed_branch:
      return for_lanes(active.lanes, [&](int lane) {
        const auto& table = machine_.grid->image->module.jump_tables[instruction.target];
        const auto index = static_cast<std::uint32_t>(registers_[operand][lane]);
        add({table.at(index), active.depth, Mask{1} << lane});
      });
    case Kind::call:
      if (active.depth >= machine_.grid->image->module.functions) fail("a recursive call");
      for_lanes(active.lanes, [&](int lane) { register_file_[operand][lane] = active.next; });
      return add({instruction.target, active.depth + 1, active.lanes});
    case Kind::back:
      return for_lanes(active.lanes, [&](int lane) {
        add({static_cast<int>(registers_[operand][lane]), active.depth - 1, Mask{1} << lane});
      });
    case Kind::exit: live_ &= ~active.lanes; return memory_.stop_polling();
    default: fail("a trap");
  }
}

void Warp::arrive_at_barrier(const Instruction& instruction, Mask lanes) {
  if (barrier_.arrived > 0 && barrier_.instruction != machine_.instruction) {
    fail("a divergent barrier: other threads wait at {}",
         machine_.grid->image->describe(barrier_.instruction));
  }
  const Lanes& flags = registers_[instruction.operands[1]];
  barrier_.flag |= lanes_where(lanes, [&](int lane) { return (flags[lane] & 1) != 0; }) != 0;
  barrier_.instruction = machine_.instruction;
  barrier_.arrived += std::popcount(lanes);
  at_barrier_ |= lanes;
}

void Warp::leave_barrier() {
  const Instruction& instruction = machine_.grid->image->module.code[barrier_.instruction];
  register_file_[instruction.operands[0]].fill(barrier_.flag);
  at_barrier_ = 0;
}

void Warp::blame(Mask lanes) {
  const int lane = std::countr_zero(lanes);
  machine_.thread = first_thread_ + lane;
  for (const Path& path : paths_) {
    if (has_lane(path.lanes, lane)) machine_.instruction = path.next - 1;
  }
}

void Warp::require_no_waiting_collective() {
  const Mask waiting = collectives_.waiting();
  if (waiting == 0) return;
  blame(waiting);
  fail("a divergent warp: not every lane of the mask {:#010x} makes this call",
       collectives_.mask_of(std::countr_zero(waiting)));
}

void Warp::blame_barrier() {
  if (at_barrier_ != 0) blame(at_barrier_);
}

}  // namespace segfold::simulator
