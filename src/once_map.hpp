#pragma once

#include <map>
#include <mutex>
#include <optional>

namespace segfold::runtime {

/// Makes each value once. Making one blocks only the threads that ask for the same key, and after
/// a failure the next of them tries again.
template <class Key, class Value>
class OnceMap {
 public:
  template <class Make>
  const Value& get(const Key& key, Make make) {
    Entry& entry = find(key);
    const std::lock_guard lock(entry.mutex);
    if (!entry.value) entry.value.emplace(make());
    return *entry.value;
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::optional<Value> value;
  };

  Entry& find(const Key& key) {
    const std::lock_guard lock(mutex_);
    return entries_[key];
  }

  std::mutex mutex_;
  std::map<Key, Entry> entries_;
};

}  // namespace segfold::runtime
