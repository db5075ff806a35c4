#include "src/toolchain/shielded.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <future>
#include <iterator>
#include <system_error>

#include "ir/fail.hpp"

namespace segfold::runtime {
namespace {

/// Eight times the usual size, since compilers recurse. Only touched pages take memory.
constexpr std::size_t stack_bytes = std::size_t{64} << 20;

/// Both settings hold for the calling thread alone, and end with it.
void refuse_sigaction() {
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigaction, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter = {std::size(rules), rules};
  // A system without filters can still compile.
  if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0)
    prctl(PR_SET_SECCOMP, long{SECCOMP_MODE_FILTER}, &filter);
}

}  // namespace

std::string run_shielded(const std::function<std::string()>& work) {
  using Task = std::packaged_task<std::string()>;
  Task task(work);
  std::future<std::string> result = task.get_future();
  const auto start = [](void* given) -> void* {
    refuse_sigaction();
    (*static_cast<Task*>(given))();
    return nullptr;
  };

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, start, &task);
  pthread_attr_destroy(&attributes);
  if (error != 0)
    fail("cannot start a thread for the compiler: {}", std::generic_category().message(error));
  pthread_join(thread, nullptr);
  return result.get();
}

}  // namespace segfold::runtime
