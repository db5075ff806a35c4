#include "src/cache/file.hpp"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace segfold::runtime {

bool File::write(std::string_view bytes) const {
  if (!is_open()) return false;
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

std::optional<std::string> File::read() const {
  if (!is_open()) return std::nullopt;
  std::string bytes;
  std::array<char, 16384> block{};
  while (const ssize_t count = ::read(descriptor_, block.data(), block.size())) {
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) bytes.append(block.data(), count);
  }
  return bytes;
}

bool write_file(const std::string& path, std::string_view bytes) {
  return File(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644))
      .write(bytes);
}

std::optional<std::string> read_file(const std::string& path) {
  return File(open(path.c_str(), O_RDONLY | O_CLOEXEC)).read();
}

std::string last_error() { return std::generic_category().message(errno); }

std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace segfold::runtime
