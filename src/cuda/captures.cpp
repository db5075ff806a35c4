#include "src/cuda/captures.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "ir/fail.hpp"

namespace segfold::cuda {

void Captures::notice(CUstream stream) {
  if (const State state = state_of(stream); state.is_active()) follow(stream, state.id);
}

CUgraph Captures::graph_of(CUstream stream) {
  const State state = state_of(stream);
  context_.driver.check(state.result, "using the stream");
  if (state.status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
    fail("the stream's graph capture was broken by an earlier call. End it and begin again");
  }
  if (!state.is_active()) return nullptr;
  follow(stream, state.id);
  return state.graph;
}

void Captures::give_to(CUgraph graph, std::shared_ptr<const void> owned) const {
  using Owner = std::shared_ptr<const void>;
  constexpr std::string_view action = "giving kernels and scratch memory to a graph";
  const Driver& driver = context_.driver;
  auto owner = std::make_unique<Owner>(std::move(owned));
  const auto destroy = [](void* given) { delete static_cast<Owner*>(given); };
  CUuserObject object = nullptr;
  driver.check(driver.create_user_object(&object, owner.get(), destroy, 1,
                                         CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
               action);
  std::ignore = owner.release();
  driver.check(driver.graph_retain_user_object(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE),
               action);
}

bool Captures::try_synchronize() {
  return !any_in_progress() && context_.driver.synchronize_context() == CUDA_SUCCESS;
}

Captures::State Captures::state_of(CUstream stream) const {
  State state;
  state.result = context_.driver.capture_info(stream, &state.status, &state.id, &state.graph,
                                              nullptr, nullptr);
  return state;
}

void Captures::follow(CUstream stream, cuuint64_t capture) {
  constexpr std::string_view action = "joining a graph capture";
  const Driver& driver = context_.driver;
  const BlockingScope scope(context_);
  const std::lock_guard lock(mutex_);
  Follower follower;
  for (const Follower& candidate : followers_) {
    const State state = state_of(candidate.stream);
    if (state.is_active() && state.id == capture) return;
    if (state.status == CU_STREAM_CAPTURE_STATUS_NONE) follower = candidate;
  }
  if (follower.stream == nullptr) {
    driver.check(driver.create_stream(&follower.stream, CU_STREAM_NON_BLOCKING), action);
    driver.check(driver.create_event(&follower.event, CU_EVENT_DISABLE_TIMING), action);
    followers_.push_back(follower);
  }
  // A fork and a join with nothing between them, which add nothing to the graph.
  for (const auto& [from, to] : {std::pair(stream, follower.stream), {follower.stream, stream}}) {
    driver.check(driver.record_event(follower.event, from), action);
    driver.check(driver.wait_for_event(to, follower.event, 0), action);
  }
}

bool Captures::any_in_progress() {
  if (state_of(CU_STREAM_LEGACY).result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return true;
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(
      followers_, [&](const Follower& follower) { return state_of(follower.stream).is_active(); });
}

}  // namespace segfold::cuda
