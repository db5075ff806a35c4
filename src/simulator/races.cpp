#include "src/simulator/races.hpp"

#include <cstring>

#include "ir/fail.hpp"

namespace segfold::simulator {

void Shadow::refine(std::size_t index, int width_bits) {
  if (index >= pages_.size()) pages_.resize(index + 1);
  Page& page = pages_[index];
  const std::size_t count = page_bytes >> width_bits;
  auto finer = std::make_unique<History[]>(count);
  for (std::size_t i = 0; page.histories && i < count; ++i) {
    finer[i] = page.histories[i >> (page.width_bits - width_bits)];
  }
  page = {width_bits, std::move(finer)};
}

void Access::write(std::span<History> histories, const void* old, const void* value,
                   int bytes) const {
  const std::size_t width = bytes / histories.size();
  for (std::size_t at = 0; History & history : histories) {
    // Stores of the value that is there may race with their like: that is how a fault is flagged.
    const bool repeats =
        value != nullptr && std::memcmp(static_cast<const char*>(old) + at,
                                        static_cast<const char*>(value) + at, width) == 0;
    if (!repeats) require_after(history.stores, "write");
    require_after(history.atomics, "write");
    require_after(history.reads, "read");
    const Latest& stores = history.stores;
    const Event unordered = !repeats                  ? Event()
                            : !is_after(stores.last)  ? stores.last
                            : !is_after(stores.other) ? stores.other
                                                      : Event();
    const Event own = ordering.now(thread, value != nullptr ? Event::plain : Event::copy_in_flight);
    history = {{own, unordered}, {}, {}};
    at += width;
  }
}

void Access::update(History& history) const {
  require_after(history.stores, "write");
  require_after(history.reads, "read");
  // Another block's atomic is the harder to be ordered after, so this block's do not displace it.
  Latest& atomics = history.atomics;
  const auto is_foreign = [&](Event event) {
    return !is_shared && ordering.in_launch(event) && !ordering.in_block_of(event, thread);
  };
  if (is_foreign(atomics.last) || (atomics.last.thread() != thread && !is_foreign(atomics.other))) {
    atomics.other = atomics.last;
  }
  atomics.last = ordering.now(thread);
}

void Access::report(Event earlier, const char* earlier_name) const {
  fail("{} at offset {}{} races with a {} by thread {}{}", name, offset,
       is_shared ? " of shared memory" : "", earlier_name, earlier.thread() % max_block_threads,
       ordering.in_block_of(earlier, thread) ? ": a barrier is missing"
                                             : " of another block: a fence is missing, before that "
                                               "block's atomic or after this one's");
}

}  // namespace segfold::simulator
