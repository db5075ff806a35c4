#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/cache/file.hpp"

namespace segfold::runtime {

/// An entry's bytes, or why there are none.
struct Lookup {
  std::optional<std::string> bytes;
  std::string problem;
};

/// A folder of entries that any number of processes share without locks. Its contents get run, so
/// it acts as empty if anyone but this user and root could have written them. Failing to read or
/// write never throws.
class CacheFolder {
 public:
  /// Creates the folder if it is missing.
  explicit CacheFolder(const std::string& path);

  const std::string& path() const { return path_; }
  /// Empty if the folder is in use.
  const std::string& problem() const { return problem_; }

  std::vector<std::string> names_starting_with(std::string_view prefix) const;
  /// Marks the entry as recently used.
  Lookup read(const std::string& name) const;
  /// Readers see the whole entry or none of it. Returns what went wrong, if anything did.
  std::string publish(const std::string& name, std::string_view bytes) const;
  /// Removes the least recently used entries, and no other files, until the rest fit.
  void trim(std::int64_t limit_bytes) const;

 private:
  std::string path_;
  File folder_;
  std::string problem_;
};

}  // namespace segfold::runtime
