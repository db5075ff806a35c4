#include "src/simulator/processor.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "ir/fail.hpp"

namespace segfold::simulator {
namespace {

using sf::simulated::Collective;

/// A thread that reads one word this often in a row waits for a block that cannot run.
constexpr int max_polls = 1 << 22;

bool has_lane(std::uint32_t mask, int lane) { return lane >= 0 && (mask >> lane & 1) != 0; }

/// Calls `visit` with each lane of the mask.
template <class Visit>
void for_lanes(std::uint32_t mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

}  // namespace

void Processor::run(const Grid& grid) {
  grid_ = &grid;
  threads = grid.threads;
  blocks = grid.blocks;
  violation_.clear();
  ordering_.start_launch();
  global_.start_launch(grid.device, ordering_);
  shared_.start_launch(grid.shared_bytes);

  std::vector<int> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, schedule);
  for (const int next : order) {
    block = next;
    run_block();
    if (!violation_.empty()) break;
  }

  global_.end_launch();
  if (traffic) traffic->end_launch();
  if (violation_.empty()) return;
  fail("{}, in the kernel {}, block {} of {}, thread {}, at `{}`", violation_, grid.kernel->name,
       block, blocks, thread, grid.kernel->line(current().line));
}

void Processor::run_block() {
  ordering_.start_block();
  for (int index = 0; index < threads; ++index) {
    Thread& fresh = threads_[index];
    fresh.finished = false;
    fresh.exchange = nullptr;
    fresh.copies.clear();
    fresh.committed_groups = fresh.polls = 0;
  }
  waiting_lanes_ = {};
  ready_count_ = finished_ = at_barrier_ = 0;
  barrier_flag_ = false;
  fibers_.restart(threads, thread_main, this);
  wake_block();
  give_way();
  if (violation_.empty() && finished_ < threads) explain_deadlock();
  if (traffic) traffic->end_block();
}

SEGFOLD_ABANDONED void Processor::thread_main(void* processor) {
  auto& self = *static_cast<Processor*>(processor);
  self.run_thread();
  self.give_way();
}

void Processor::run_thread() {
  try {
    grid_->kernel->entry(this, grid_->parameters.data());
    current().finished = true;
    ++finished_;
  } catch (const std::exception& error) {
    violation_ = error.what();
    ready_count_ = 0;
  }
}

SEGFOLD_ABANDONED void Processor::give_way() {
  if (ready_count_ == 0) return fibers_.switch_to(Fibers::host);
  thread = ready_[--ready_count_];
  fibers_.switch_to(thread);
}

void Processor::wake_block() {
  const int warps = (threads + warp_size - 1) / warp_size;
  std::array<int, max_block_threads / warp_size> order{};
  std::iota(order.begin(), order.begin() + warps, 0);
  std::shuffle(order.begin(), order.begin() + warps, schedule);
  for (int i = 0; i < warps; ++i) {
    const int lanes = std::min(warp_size, threads - order[i] * warp_size);
    wake_lanes(order[i], ~0U >> (warp_size - lanes));
  }
}

void Processor::wake_lanes(int warp, std::uint32_t mask) {
  if (traffic) traffic->converge(warp, mask);
  const auto scramble = static_cast<int>(schedule() % warp_size);
  for (int i = 0; i < warp_size; ++i) {
    if (has_lane(mask, i ^ scramble)) ready_[ready_count_++] = warp * warp_size + (i ^ scramble);
  }
}

bool Processor::sync_block(bool flag, int line) {
  current().line = line;
  if (at_barrier_ > 0 && line != barrier_line_) {
    fail("a divergent barrier: other threads wait at `{}`", grid_->kernel->line(barrier_line_));
  }
  barrier_line_ = line;
  barrier_flag_ |= flag;
  if (++at_barrier_ == threads) {
    barrier_result_ = barrier_flag_;
    barrier_flag_ = false;
    at_barrier_ = 0;
    ordering_.block_barrier();
    wake_block();
  }
  give_way();
  return barrier_result_;
}

void Processor::exchange(const Exchange& exchange, int line) {
  const int warp = thread / warp_size;
  const int lane = thread % warp_size;
  current().line = line;
  if (!has_lane(exchange.mask, lane)) {
    fail("lane {} is outside its own mask {:#010x}", lane, exchange.mask);
  }
  if (exchange.collective == Collective::shuffle &&
      !has_lane(exchange.mask, exchange.source_lane)) {
    fail("a shuffle reads lane {}, outside its mask {:#010x}, or has a bad width",
         exchange.source_lane, exchange.mask);
  }
  current().exchange = &exchange;
  waiting_lanes_[warp] |= 1U << lane;
  if ((waiting_lanes_[warp] & exchange.mask) == exchange.mask) complete(exchange, warp);
  give_way();
}

/// Does the exchange for every lane, if they all wait in this one and not in some other.
void Processor::complete(const Exchange& last, int warp) {
  Thread* lanes = &threads_[static_cast<std::size_t>(warp) * warp_size];
  bool agree = true;
  for_lanes(last.mask, [&](int lane) {
    const Exchange& other = *lanes[lane].exchange;
    agree &=
        other.mask == last.mask && other.collective == last.collective && other.bytes == last.bytes;
  });
  if (!agree) return;

  const auto bytes = static_cast<std::size_t>(last.bytes);
  if (last.collective == Collective::barrier) {
    ordering_.warp_barrier(warp, last.mask);
  } else if (last.collective == Collective::shuffle) {
    for_lanes(last.mask, [&](int lane) {
      const Exchange& own = *lanes[lane].exchange;
      std::memcpy(own.result, lanes[own.source_lane].exchange->value, bytes);
    });
  } else {
    auto* all = static_cast<std::uint8_t*>(last.result);
    for_lanes(last.mask, [&](int lane) {
      std::memcpy(all + lane * bytes, lanes[lane].exchange->value, bytes);
    });
    for_lanes(last.mask, [&](int lane) {
      std::memmove(lanes[lane].exchange->result, all, warp_size * bytes);
    });
  }
  for_lanes(last.mask, [&](int lane) { lanes[lane].exchange = nullptr; });
  waiting_lanes_[warp] &= ~last.mask;
  wake_lanes(warp, last.mask);
}

void Processor::explain_deadlock() {
  for (thread = 0; thread < threads; ++thread) {
    if (const Exchange* exchange = current().exchange) {
      violation_ = fmt::format(
          "a divergent warp: not every lane of the mask {:#010x} makes this call", exchange->mask);
      return;
    }
  }
  for (thread = 0; current().finished;) ++thread;
  violation_ = fmt::format("a divergent barrier: {} of {} threads have ended without reaching it",
                           finished_, threads);
}

void Processor::note_access(Space space, bool writes, std::uint64_t address, int bytes, int line) {
  current().line = line;
  if (traffic) traffic->record({space, writes, address, bytes, thread}, line);
}

void Processor::note_poll(std::uint64_t address) {
  Thread& self = current();
  self.polls = self.polled_address == address ? self.polls + 1 : 0;
  self.polled_address = address;
  if (self.polls > max_polls) fail("a spin on another block, which may not be resident");
}

const void* Processor::read(Space space, sf::u64 address, int bytes, int line) {
  note_access(space, false, address, bytes, line);
  if (space == Space::shared) return shared_.read(address, bytes, thread);
  if (space == Space::coherent) note_poll(address);
  return global_.read(address, bytes, thread, space != Space::coherent);
}

void* Processor::write(Space space, sf::u64 address, const void* value, int bytes, int line) {
  note_access(space, true, address, bytes, line);
  if (space == Space::shared) return shared_.write(address, value, bytes, thread);
  return global_.write(address, value, bytes, thread);
}

void* Processor::update(Space space, sf::u64 address, int bytes, int line) {
  note_access(space, true, address, bytes, line);
  if (space == Space::shared) return shared_.update(address, bytes, thread);
  note_poll(address);
  ordering_.global_atomic(thread, address);
  return global_.update(address, bytes, thread);
}

void Processor::copy_async(sf::u32 offset, sf::u64 address, int bytes, int line) {
  Copy copy{offset, bytes, current().committed_groups, {}};
  const Space source = bytes == sizeof(copy.value) ? Space::streaming : Space::cached;
  std::memcpy(copy.value.data(), read(source, address, bytes, line), bytes);
  write(Space::shared, offset, nullptr, bytes, line);
  current().copies.push_back(copy);
}

void Processor::wait_copies(int pending) {
  Thread& self = current();
  std::erase_if(self.copies, [&](const Copy& copy) {
    if (copy.group >= self.committed_groups - pending) return false;
    shared_.land_copy(copy.offset, copy.value.data(), copy.bytes, thread);
    return true;
  });
}

}  // namespace segfold::simulator
