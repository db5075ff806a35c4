// Finds data races in shared and global memory, from the latest accesses to each byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "src/simulator/ordering.hpp"

namespace segfold::simulator {

/// The latest accesses of one kind by two different threads, so that one is not the next one's own.
struct Latest {
  Event last;
  Event other;

  void add(Event event) {
    if (last.thread() != event.thread()) other = last;
    last = event;
  }
};

/// What has happened to a byte since it was last given a new value by a store.
struct History {
  /// That store, and one of the same value that raced with it.
  Latest stores;
  Latest atomics;
  Latest reads;
};

/// The histories of one range of memory. Within a page, each covers as many bytes as the narrowest
/// access so far, so most accesses have just one to check.
class Shadow {
 public:
  static constexpr int widest_access = 16;

  /// `bytes` is a power of two, and divides `offset`.
  std::span<History> histories(std::size_t offset, int bytes) {
    const std::size_t index = offset / page_bytes;
    const int width_bits = std::countr_zero(static_cast<unsigned>(bytes));
    if (index >= pages_.size() || pages_[index].width_bits > width_bits) refine(index, width_bits);
    Page& page = pages_[index];
    return {&page.histories[offset % page_bytes >> page.width_bits],
            static_cast<std::size_t>(bytes >> page.width_bits)};
  }

 private:
  static constexpr int page_bits = 12;
  static constexpr std::size_t page_bytes = 1U << page_bits;

  struct Page {
    int width_bits = page_bits;
    std::unique_ptr<History[]> histories;
  };

  void refine(std::size_t index, int width_bits);

  std::vector<Page> pages_;
};

/// One thread's access. Each function throws if it races, and otherwise adds it to the history.
struct Access {
  const Ordering& ordering;
  /// "a load", and so on.
  const char* name;
  int thread;
  std::size_t offset;
  bool is_shared;

  void read(History& history) const {
    require_after(history.stores, "write");
    require_after(history.atomics, "write");
    history.reads.add(ordering.now(thread));
  }
  /// `value` replaces `old`, or is null for the start of an asynchronous copy.
  void write(std::span<History> histories, const void* old, const void* value, int bytes) const;
  void update(History& history) const;

 private:
  void require_after(const Latest& earlier, const char* earlier_name) const {
    require_after(earlier.last, earlier_name);
    require_after(earlier.other, earlier_name);
  }
  void require_after(Event earlier, const char* earlier_name) const {
    if (!is_after(earlier)) report(earlier, earlier_name);
  }
  bool is_after(Event earlier) const {
    return is_shared ? ordering.precedes(earlier, thread)
                     : ordering.happens_before(earlier, thread);
  }
  [[noreturn]] void report(Event earlier, const char* earlier_name) const;
};

}  // namespace segfold::simulator
