#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "src/once_map.hpp"

namespace segfold::runtime {

/// Loaded kernels, each shared by all who ask for it and released with the last of them. The most
/// recently requested stay, so that a program that is made again and again loads only once.
template <class Kernel>
class KernelTable {
 public:
  /// A few plans' worth. On the CPU each takes four mappings.
  static constexpr std::size_t most_recent = 64;

  /// `load` returns a `shared_ptr`, whose deleter is never called under a lock.
  template <class Load>
  std::shared_ptr<Kernel> get(const std::string& key, Load load) {
    const std::shared_ptr<Entry> entry = find_or_add(key);
    return {entry, entry->get(load).get()};
  }

  void forget_recent() {
    std::deque<std::shared_ptr<Entry>> forgotten;
    const std::lock_guard lock(table_mutex());
    forgotten.swap(recent_);
  }

 private:
  using Entry = Once<std::shared_ptr<Kernel>>;

  std::shared_ptr<Entry> find_or_add(const std::string& key) {
    std::shared_ptr<Entry> forgotten;
    const std::lock_guard lock(table_mutex());
    std::shared_ptr<Entry> entry = entries_[key].lock();
    if (!entry) {
      entries_[key] = entry = std::make_shared<Entry>();
      std::erase_if(entries_, [](const auto& named) { return named.second.expired(); });
    }
    std::erase(recent_, entry);
    recent_.push_back(entry);
    if (recent_.size() > most_recent) {
      forgotten = std::move(recent_.front());
      recent_.pop_front();
    }
    return entry;
  }

  std::map<std::string, std::weak_ptr<Entry>> entries_;
  std::deque<std::shared_ptr<Entry>> recent_;  // oldest first
};

}  // namespace segfold::runtime
