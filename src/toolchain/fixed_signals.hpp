// Keeps a library that behaves like a whole program away from the host's signal handlers.
#pragma once

#include <functional>
#include <string>

namespace segfold::runtime {

/// Runs `work` on a thread that has a deep stack and cannot change the action of any signal.
std::string with_fixed_signals(const std::function<std::string()>& work);

}  // namespace segfold::runtime
