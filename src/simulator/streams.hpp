// Streams and graphs of the stand-in driver. Work runs as late as CUDA allows: when someone waits.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace segfold::simulator {

/// Thrown where the real driver returns an error.
struct Refusal {
  CUresult code;
  std::string reason;
};

using Work = std::function<void()>;

struct Graph {
  std::vector<Work> nodes;
  std::vector<std::shared_ptr<void>> user_objects;
};

struct Stream {
  std::uint64_t id = 0;
  int device = 0;
  bool legacy = false;
  /// Takes turns with the legacy default stream.
  bool blocking = true;
  /// The first failure since it was last synchronised.
  std::string failure;

  std::unique_ptr<Graph> capture;
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id capturing_thread;
  bool capture_broken = false;
};

class Streams {
 public:
  CUstream create(int device, bool blocking);
  /// Its work still runs.
  void destroy(CUstream handle);
  /// The default streams are those of `device`.
  std::shared_ptr<Stream> find(CUstream handle, int device);

  void enqueue(const std::shared_ptr<Stream>& stream, Work work);
  /// Runs the stream's work and what that must wait for, and nothing else.
  void synchronize(Stream& stream);
  /// Runs all work. Failures stay with their streams.
  void drain();

  /// Breaks the captures that prohibit a blocking call by this thread, and then refuses it.
  void check_blocking_call(CUstreamCaptureMode thread_mode);
  /// The same for a call that a capturing stream does not support.
  static void check_not_capturing(Stream& stream);

 private:
  struct Pending {
    std::shared_ptr<Stream> stream;
    Work work;
  };

  std::shared_ptr<Stream> make(int device, bool blocking);
  static void run(const Pending& pending);

  std::uint64_t created_ = 0;
  std::map<CUstream, std::shared_ptr<Stream>> streams_;
  /// By device, and by thread unless it is the legacy stream.
  std::map<std::pair<int, std::thread::id>, std::shared_ptr<Stream>> defaults_;
  std::deque<Pending> pending_;
};

}  // namespace segfold::simulator
