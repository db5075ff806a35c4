// A thread starts with the signal mask of its maker, and ours must take none of the host's signals.
#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>

namespace segfold::ir {

/// All but those of a thread's own faults, which would bypass the host's crash handler if blocked.
inline sigset_t host_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP})
    sigdelset(&signals, fault);
  return signals;
}

/// While it lives, this thread blocks exactly these signals.
class BlockedSignals {
 public:
  explicit BlockedSignals(const sigset_t& signals = host_signals()) {
    pthread_sigmask(SIG_SETMASK, &signals, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  const sigset_t& before() const { return before_; }

 private:
  sigset_t before_;
};

}  // namespace segfold::ir
