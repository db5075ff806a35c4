// Files by descriptor, so that what was checked is what gets read.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace segfold::runtime {

/// Owns a descriptor, or the negative result of a failed `open`.
class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (is_open()) close(descriptor_);
  }

  bool is_open() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  /// False, with `errno` set, unless all of `bytes` were written.
  bool write(std::string_view bytes) const;
  std::optional<std::string> read() const;

 private:
  int descriptor_;
};

bool write_file(const std::string& path, std::string_view bytes);
std::optional<std::string> read_file(const std::string& path);

/// The text of `errno`.
std::string last_error();

/// Empty when the variable is not set.
std::string environment(const char* name);
/// Throws unless the variable is empty or a whole number.
std::int64_t environment_number(const char* name, std::int64_t by_default);

}  // namespace segfold::runtime
