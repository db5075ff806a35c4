// A host application's side of the simulated driver: its own context, streams and graphs.
#pragma once

#include <functional>

#include "segfold/device.hpp"
#include "src/cuda/device.hpp"
#include "src/simulator/stand_in.hpp"

/// Calls a driver function that segfold itself does not use.
#define CALL_DRIVER(symbol, version, ...)                                                         \
  simulator::driver().check(                                                                      \
      reinterpret_cast<PFN_##symbol##_v##version>(test::resolved(#symbol, version))(__VA_ARGS__), \
      #symbol)

namespace segfold::test {

inline void* resolved(const char* symbol, int version) {
  void* function = nullptr;
  simulator::resolve(symbol, &function, version, 0, nullptr);
  return function;
}

/// A new card, so that a test starts with no scratch and nothing in the pool.
struct Card {
  cuda::Context context;
  runtime::Backend& backend;
  Device device;

  explicit Card(std::size_t memory_bytes = std::size_t{1} << 30)
      : context(simulator::driver(),
                simulator::add_device({.name = "tiny card", .multiprocessors = 2}, memory_bytes)),
        backend(cuda::open_device(context.driver, context.device)),
        device(dynamic::Device{&backend}) {}
};

class Stream {
 public:
  explicit Stream(const Card& card, unsigned flags = CU_STREAM_NON_BLOCKING) : card_(card) {
    const cuda::ContextScope scope(card.context);
    CALL_DRIVER(cuStreamCreate, 2000, &handle_, flags);
  }
  ~Stream() { CALL_DRIVER(cuStreamDestroy, 4000, handle_); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  CUstream handle() const { return handle_; }
  Device device() const { return card_.device.on_stream(handle_); }
  const cuda::Context& context() const { return card_.context; }

 private:
  const Card& card_;
  CUstream handle_ = nullptr;
};

/// Captured in the strictest mode. Only the executable is kept.
class Graph {
 public:
  Graph(const Stream& stream, const std::function<void()>& work) {
    const cuda::ContextScope scope(stream.context());
    CUgraph graph = nullptr;
    CALL_DRIVER(cuStreamBeginCapture, 10010, stream.handle(), CU_STREAM_CAPTURE_MODE_GLOBAL);
    work();
    CALL_DRIVER(cuStreamEndCapture, 10000, stream.handle(), &graph);
    CALL_DRIVER(cuGraphInstantiateWithFlags, 11040, &executable_, graph, 0);
    CALL_DRIVER(cuGraphDestroy, 10000, graph);
  }
  ~Graph() { CALL_DRIVER(cuGraphExecDestroy, 10000, executable_); }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  void replay(const Stream& stream) const {
    const cuda::ContextScope scope(stream.context());
    CALL_DRIVER(cuGraphLaunch, 10000, executable_, stream.handle());
  }

 private:
  CUgraphExec executable_ = nullptr;
};

}  // namespace segfold::test
