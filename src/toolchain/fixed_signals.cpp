#include "src/toolchain/fixed_signals.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <iterator>

#include "ir/stack_room.hpp"

namespace segfold::runtime {
namespace {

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

std::string with_fixed_signals(const std::function<std::string()>& work) {
  std::string result;
  ir::on_new_stack([&] {
    refuse_sigaction();
    result = work();
  });
  return result;
}

}  // namespace segfold::runtime
