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
    const bool repeats = value != nullptr && history.write.kind() == Event::plain &&
                         std::memcmp(static_cast<const char*>(old) + at,
                                     static_cast<const char*>(value) + at, width) == 0;
    if (!repeats) require_after_writes(history);
    require_after_reads(history);
    history = {
        ordering.now(thread, value != nullptr ? Event::plain : Event::copy_in_flight), {}, {}, {}};
    at += width;
  }
}

void Access::update(History& history) const {
  require_after_reads(history);
  if (history.write.kind() != Event::atomic) {
    require_after(history.write, "write");
  } else if (!ordering.in_block_of(history.write, thread) ||
             (history.write.thread() != thread &&
              (!ordering.in_launch(history.other_atomic) || is_shared ||
               ordering.in_block_of(history.other_atomic, thread)))) {
    history.other_atomic = history.write;  // another block's is the harder to be ordered after
  }
  history.write = ordering.now(thread, Event::atomic);
}

void Access::report(Event earlier, const char* earlier_name) const {
  fail("{} at offset {}{} races with a {} by thread {}{}", name, offset,
       is_shared ? " of shared memory" : "", earlier_name, earlier.thread() % max_block_threads,
       ordering.in_block_of(earlier, thread) ? ": a barrier is missing"
                                             : " of another block: a fence is missing, before that "
                                               "block's atomic or after this one's");
}

}  // namespace segfold::simulator
