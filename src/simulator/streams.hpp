// Streams and graphs of the stand-in driver. Work runs as late as CUDA allows: when someone waits.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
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

struct Capture;

struct Stream {
  std::uint64_t id = 0;
  int device = 0;
  bool legacy = false;
  /// Takes turns with the legacy default stream.
  bool blocking = true;
  /// The first failure since it was last synchronised.
  std::string failure;
  Capture* capture = nullptr;
};

struct Capture {
  std::uint64_t id = 0;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id thread;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  /// The first began it. The others entered by waiting for an event, and leave when it ends.
  std::vector<std::shared_ptr<Stream>> streams = {};
  /// Those that the first has yet to wait for.
  std::set<const Stream*> unjoined = {};
  bool broken = false;
};

/// The stream that it was last recorded on.
using StreamEvent = std::shared_ptr<Stream>;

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
  /// The same for all of a device's streams. A failure also stays with its stream.
  void synchronize(int device);
  /// Runs all work. Failures stay with their streams.
  void drain();
  /// Destroys a device's streams, and their work with them.
  void reset(int device);

  void begin_capture(const std::shared_ptr<Stream>& stream, CUstreamCaptureMode mode);
  std::unique_ptr<Graph> end_capture(Stream& stream);
  /// Makes `waiting` wait for what was captured on `source`.
  static void order_in_capture(const Stream& source, const std::shared_ptr<Stream>& waiting);
  /// The capture that work on `stream` would have to wait for, if it is the legacy stream.
  Capture* implicit_capture(const Stream& stream);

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
  void check_no_implicit_capture(const Stream& stream);
  std::uint64_t next_id();

  std::uint64_t created_ = 0;
  std::map<CUstream, std::shared_ptr<Stream>> streams_;
  /// By device, and by thread unless it is the legacy stream.
  std::map<std::pair<int, std::thread::id>, std::shared_ptr<Stream>> defaults_;
  std::deque<Pending> pending_;
  std::list<Capture> captures_;
};

}  // namespace segfold::simulator
