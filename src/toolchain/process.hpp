#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "src/cache/file.hpp"

namespace segfold::runtime {

/// `name` itself if it has a slash, or else its first match in the absolute folders of PATH.
std::optional<std::string> find_program(const std::string& name);

/// Runs programs that keep their temporary files in `folder`. They and their children are killed
/// when it is destroyed. If this process dies first, they are too, and the folder is removed.
class ProcessGroup {
 public:
  /// `finished` also when the host took the exit status away, by ignoring or handling SIGCHLD.
  enum class Outcome { finished, failed, timed_out };

  explicit ProcessGroup(const std::string& folder);
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  ~ProcessGroup();

  /// Without a shell, and with none of the host's descriptors. Messages go to the file `log`.
  Outcome run(const std::vector<std::string>& arguments, const std::string& log,
              std::chrono::duration<double> limit) const;

 private:
  std::vector<std::string> variables_;
  /// The leader waits for the end of this pipe, which comes when this process dies.
  std::optional<File> lifeline_;
  pid_t leader_ = 0;
};

}  // namespace segfold::runtime
