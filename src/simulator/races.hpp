// Finds data races in shared and global memory, from the latest accesses to each byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "src/simulator/ordering.hpp"

namespace segfold::simulator {

struct History {
  Event write;
  /// An atomic of another thread, which the latest would otherwise hide.
  Event other_atomic;
  /// The latest reads by two different threads, so that one is not the next writer's own.
  Event read;
  Event other_read;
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
    require_after_writes(history);
    if (history.read.thread() != thread) history.other_read = history.read;
    history.read = ordering.now(thread);
  }
  /// `value` replaces `old`, or is null for the start of an asynchronous copy.
  void write(std::span<History> histories, const void* old, const void* value, int bytes) const;
  void update(History& history) const;

 private:
  void require_after_writes(const History& history) const {
    require_after(history.write, "write");
    if (history.write.kind() == Event::atomic) require_after(history.other_atomic, "write");
  }
  void require_after_reads(const History& history) const {
    require_after(history.read, "read");
    require_after(history.other_read, "read");
  }
  void require_after(Event earlier, const char* earlier_name) const {
    if (!(is_shared ? ordering.precedes(earlier, thread)
                    : ordering.happens_before(earlier, thread)))
      report(earlier, earlier_name);
  }
  [[noreturn]] void report(Event earlier, const char* earlier_name) const;
};

}  // namespace segfold::simulator
