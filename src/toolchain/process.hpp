#pragma once

#include <optional>
#include <string>
#include <vector>

namespace segfold::runtime {

/// `name` itself if it has a slash, or else its first match in the absolute folders of PATH.
std::optional<std::string> find_program(const std::string& name);

/// Runs `arguments` without a shell, with `folder` for its temporary files and its messages going
/// to the file `log`. Returns false if it failed, and true if it succeeded or if the host program
/// took its exit status away by ignoring or handling SIGCHLD.
bool run_program(const std::vector<std::string>& arguments, const std::string& folder,
                 const std::string& log);

}  // namespace segfold::runtime
