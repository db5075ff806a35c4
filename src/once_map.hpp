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

/// A value that is made once. Making it blocks only the threads that ask for it, and after a
/// failure the next of them tries again.
template <class Value>
class Once {
 public:
  template <class Make>
  const Value& get(Make make) {
    std::unique_lock table(table_mutex());
    if (value_) return *value_;
    // A forked child must not wait for a thread that exists only in its parent.
    if (process_ != getpid()) turn_ = std::make_shared<std::mutex>();
    process_ = getpid();
    const std::shared_ptr<std::mutex> turn = turn_;
    table.unlock();

    const std::lock_guard my_turn(*turn);
    if (value_) return *value_;
    Value value = make();
    const std::lock_guard publishing(table_mutex());
    return value_.emplace(std::move(value));
  }

 private:
  std::optional<Value> value_;
  std::shared_ptr<std::mutex> turn_;
  pid_t process_ = 0;
};

/// One such value for each key, kept for good.
template <class Key, class Value>
class OnceMap {
 public:
  template <class Make>
  const Value& get(const Key& key, Make make) {
    std::unique_lock table(table_mutex());
    Once<Value>& entry = entries_[key];
    table.unlock();
    return entry.get(make);
  }

 private:
  std::map<Key, Once<Value>> entries_;
};

}  // namespace segfold::runtime
