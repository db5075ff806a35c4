#include "src/toolchain/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <thread>

#include "ir/fail.hpp"

namespace segfold::runtime {
namespace {

/// SIGCHLD belongs to the host, so we poll. A compilation takes a hundred times as long.
constexpr std::chrono::milliseconds poll_interval(1);

/// The group's leader. Only another process can clean up after one that was killed.
constexpr const char* clean_up_after_death =
    R"(trap '' TERM; read -r line; kill -TERM 0; command -p rm -rf -- "$1"; kill -KILL 0)";

bool is_program(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_regular_file(path, missing) && access(path.c_str(), X_OK) == 0;
}

std::vector<char*> null_terminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

/// Joins `group`, or leads a new one if that is 0.
pid_t spawn(const std::vector<std::string>& arguments, const std::vector<std::string>& variables,
            pid_t group, const File& input, const std::string& log) {
  const std::vector<char*> argv = null_terminated(arguments);
  const std::vector<char*> envp = null_terminated(variables);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

  // A compiler that inherits an ignored SIGCHLD cannot wait for its own assembler and linker.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &files, &attributes, argv.data(), envp.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail("cannot start {}: {}", arguments[0], std::generic_category().message(error));
  return child;
}

void kill_and_reap(pid_t group, pid_t child) {
  kill(-group, SIGKILL);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
}

}  // namespace

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    return is_program(name) ? std::optional(name) : std::nullopt;
  }
  std::istringstream folders(environment("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = fmt::format("{}/{}", folder, name);
    if (folder.starts_with('/') && is_program(path)) return path;
  }
  return std::nullopt;
}

ProcessGroup::ProcessGroup(const std::string& folder) : variables_{"TMPDIR=" + folder} {
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("TMPDIR=")) variables_.emplace_back(*variable);
  }
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot start a compiler: {}", last_error());
  const File input(ends[0]);
  lifeline_.emplace(ends[1]);
  leader_ =
      spawn({"/bin/sh", "-c", clean_up_after_death, "segfold", folder}, {}, 0, input, "/dev/null");
}

ProcessGroup::~ProcessGroup() { kill_and_reap(leader_, leader_); }

ProcessGroup::Outcome ProcessGroup::run(const std::vector<std::string>& arguments,
                                        const std::string& log,
                                        std::chrono::duration<double> limit) const {
  const auto start = std::chrono::steady_clock::now();
  const pid_t child =
      spawn(arguments, variables_, leader_, File(open("/dev/null", O_RDONLY | O_CLOEXEC)), log);
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() - start > limit) {
      kill_and_reap(leader_, child);
      return Outcome::timed_out;
    }
    std::this_thread::sleep_for(poll_interval);
  }
  return status == 0 ? Outcome::finished : Outcome::failed;
}

}  // namespace segfold::runtime
