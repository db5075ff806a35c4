// Measurements that need a process, or a kernel cache, that nothing has used.
#pragma once

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>

#include "segfold/error.hpp"

namespace segfold::bench {

inline void wait_for(pid_t child, const std::string& what) {
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0) throw Error(what + " failed");
}

/// The result of `measure` in a child process. This process must not have used a device or started
/// threads, or the child would find them warm or missing.
template <class Result = double>
Result in_new_process(const std::function<std::type_identity_t<Result>()>& measure) {
  void* memory =
      mmap(nullptr, sizeof(Result), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw Error("cannot share memory with a child process");
  const std::shared_ptr<Result> result(static_cast<Result*>(memory),
                                       [](Result* shared) { munmap(shared, sizeof(Result)); });
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    try {
      *result = measure();
      _exit(0);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      _exit(1);
    }
  }
  wait_for(child, "a measurement");
  return *result;
}

/// An empty kernel cache for the processes that start while it lives.
class EmptyCache {
 public:
  EmptyCache() : folder_(std::filesystem::temp_directory_path() / "segfold-latency-XXXXXX") {
    if (mkdtemp(folder_.data()) == nullptr) throw Error("cannot make " + folder_);
    setenv("SEGFOLD_CACHE_DIR", folder_.c_str(), 1);
  }
  ~EmptyCache() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }
  EmptyCache(const EmptyCache&) = delete;
  EmptyCache& operator=(const EmptyCache&) = delete;

 private:
  std::string folder_;
};

}  // namespace segfold::bench
