// The graph captures in progress on a GPU, as far as we can know of them.
//
// Waiting for the whole GPU breaks every capture on it, whichever thread began it, and no call
// tells whether there is one. The legacy stream gives away those of blocking streams. Any other
// that we meet is joined by a stream of ours, a follower, which leaves it only when it ends: the
// caller's own stream may be destroyed by then, and so cannot be asked.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "src/cuda/driver.hpp"

namespace segfold::cuda {

/// The context must be current for every call.
class Captures {
 public:
  explicit Captures(const Context& context) : context_(context) {}

  /// Takes note if the stream is capturing.
  void notice(CUstream stream);
  /// The same, and returns the graph or null. Throws if the stream cannot take work.
  CUgraph graph_of(CUstream stream);
  /// `owned` lives as long as the graph, its executables and their launches. It is then destroyed
  /// on a thread that may not call the driver.
  void give_to(CUgraph graph, std::shared_ptr<const void> owned) const;

  /// Waits for all work on the GPU. False if that would break a capture, or if it failed, which
  /// the next call on a stream then reports.
  bool try_synchronize();

 private:
  struct State {
    CUresult result = CUDA_SUCCESS;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t id = 0;
    CUgraph graph = nullptr;

    bool is_active() const {
      return result == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    }
  };

  struct Follower {
    CUstream stream = nullptr;
    CUevent event = nullptr;
  };

  State state_of(CUstream stream) const;
  void follow(CUstream stream, cuuint64_t capture);
  bool any_in_progress();

  const Context& context_;
  std::mutex mutex_;
  std::vector<Follower> followers_;
};

}  // namespace segfold::cuda
