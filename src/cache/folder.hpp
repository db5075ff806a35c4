#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/cache/file.hpp"

namespace segfold::runtime {

/// A folder of entries that any number of processes share without locks. Its contents get run, so
/// it acts as empty if anyone but this user and root could have written them. Failing to read or
/// write is never an error.
class CacheFolder {
 public:
  /// Creates the folder if it is missing.
  explicit CacheFolder(const std::string& path);

  /// Empty if the folder is in use.
  const std::string& problem() const { return problem_; }

  std::vector<std::string> names_starting_with(std::string_view prefix) const;
  /// Marks the entry as recently used.
  std::optional<std::string> read(const std::string& name) const;
  /// Readers see the whole entry or none of it.
  void publish(const std::string& name, std::string_view bytes) const;
  /// Removes the least recently used entries, and no other files, until the rest fit.
  void trim(std::int64_t limit_bytes) const;

 private:
  File folder_;
  std::string problem_;
};

}  // namespace segfold::runtime
