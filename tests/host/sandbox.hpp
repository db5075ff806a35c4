#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "segfold/dynamic/program.hpp"

namespace segfold::test::host {

/// A temporary folder with a cold kernel cache, and environment variables that last as long.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  void set(const std::string& variable, const std::string& value);
  /// From now on the host compiler is a shell script, which runs `commands` and then the real one.
  void wrap_compiler(const std::string& commands);
  void hide_compilers();

  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path cache() const { return root_ / "cache"; }

 private:
  std::filesystem::path root_;
  std::map<std::string, std::optional<std::string>> saved_;
};

std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

/// Forks a child that succeeds if `check` returns true, in less than two minutes.
pid_t start_child(const std::function<bool()>& check);
bool succeeds(pid_t child);
inline bool holds_in_child(const std::function<bool()>& check) {
  return succeeds(start_child(check));
}

/// Sums `factor * x` over each row. Each factor makes kernels that no other does.
class ScaledSum {
 public:
  explicit ScaledSum(std::int64_t factor, const std::string& parameter_name = "rows");

  const dynamic::Program& program() const { return program_; }
  bool is_right(std::int64_t rows = 3, std::int64_t length = 100,
                dynamic::Device device = dynamic::Device::cpu()) const;

 private:
  std::int64_t factor_;
  dynamic::Program program_;
};

}  // namespace segfold::test::host
