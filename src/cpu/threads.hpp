#pragma once

#include <cstdint>
#include <functional>

namespace segfold::runtime::cpu {

/// Calls `body(begin, end)` on ranges that cover 0 to `tasks` once, on oneTBB's threads. A single
/// task runs on the calling thread, as does all work in a child forked after those threads began.
void parallel_for(std::int64_t tasks, const std::function<void(std::int64_t, std::int64_t)>& body);

}  // namespace segfold::runtime::cpu
