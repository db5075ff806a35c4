#include "src/cache/file.hpp"

#include <fcntl.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <system_error>

#include "ir/fail.hpp"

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
  std::string block(16384, 0);  // the host's stack may be small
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

std::int64_t environment_number(const char* name, std::int64_t by_default) {
  const std::string text = environment(name);
  if (text.empty()) return by_default;
  std::int64_t number = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number < 0)
    fail("{} is '{}': set it to a whole number, such as {}", name, text, by_default);
  return number;
}

}  // namespace segfold::runtime
