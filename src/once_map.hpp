#pragma once

#include <unistd.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace segfold::runtime {

/// Guards the library's tables, and is never held for long. `fork` waits for it, so a child finds
/// it free and the tables whole.
std::mutex& table_mutex();

/// Makes each value once. Making one blocks only the threads that ask for the same key, and after
/// a failure the next of them tries again.
template <class Key, class Value>
class OnceMap {
 public:
  template <class Make>
  const Value& get(const Key& key, Make make) {
    std::unique_lock table(table_mutex());
    Entry& entry = entries_[key];
    if (entry.value) return *entry.value;
    // A forked child must not wait for a thread that exists only in its parent.
    if (entry.process != getpid()) entry.turn = std::make_shared<std::mutex>();
    entry.process = getpid();
    const std::shared_ptr<std::mutex> turn = entry.turn;
    table.unlock();

    const std::lock_guard my_turn(*turn);
    if (entry.value) return *entry.value;
    Value value = make();
    const std::lock_guard publishing(table_mutex());
    return entry.value.emplace(std::move(value));
  }

 private:
  struct Entry {
    std::optional<Value> value;
    std::shared_ptr<std::mutex> turn;
    pid_t process = 0;
  };

  std::map<Key, Entry> entries_;
};

}  // namespace segfold::runtime
