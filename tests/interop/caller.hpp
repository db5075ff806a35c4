// A host application's side of the driver: its own context, streams and graphs.
#pragma once

#include <atomic>
#include <functional>
#include <utility>

#include "segfold/device.hpp"
#include "src/cuda/device.hpp"
#include "src/simulator/stand_in.hpp"

/// Calls a driver function that segfold itself need not use.
#define CALL_DRIVER(card, symbol, version, ...)                                                   \
  (card).context.driver.check(                                                                    \
      reinterpret_cast<PFN_##symbol##_v##version>((card).resolve(#symbol, version))(__VA_ARGS__), \
      #symbol)

namespace segfold::test {

/// How often segfold has called a function of `cuda::Driver`, on any `Card`.
template <auto function>
inline std::atomic<std::int64_t> calls = 0;

inline std::int64_t waits() {
  using cuda::Driver;
  return calls<&Driver::synchronize_stream> + calls<&Driver::synchronize_context> +
         calls<&Driver::release> + calls<&Driver::unload_module>;
}

inline std::int64_t blocks_held() {
  return calls<&cuda::Driver::allocate> - calls<&cuda::Driver::release>;
}

inline std::int64_t modules_held() {
  return calls<&cuda::Driver::load_module> - calls<&cuda::Driver::unload_module>;
}

/// A new backend, so that a test starts with no scratch, no kernels and nothing in the pool.
struct Card {
  cuda::Context context;
  runtime::Backend& backend;
  Device device;

  static constexpr std::size_t default_bytes = std::size_t{1} << 30;
  static codegen::Gpu tiny() { return {.name = "tiny card", .multiprocessors = 2}; }

  /// On the machine's GPU if the tests have one, or else simulated.
  Card();
  /// For a test that needs the stand-in.
  static Card simulated(std::size_t memory_bytes = default_bytes,
                        const codegen::Gpu& model = tiny());
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;
  ~Card() { backend.release_idle(); }

  void* resolve(const char* symbol, int version) const;
  /// A buffer of this size is past the limit of what the pool holds back.
  std::int64_t too_large_to_keep() const;

 private:
  explicit Card(std::pair<const cuda::Driver&, int> gpu);
};

class Stream {
 public:
  explicit Stream(const Card& card, unsigned flags = CU_STREAM_NON_BLOCKING) : card_(card) {
    const cuda::ContextScope scope(card.context);
    CALL_DRIVER(card, cuStreamCreate, 2000, &handle_, flags);
  }
  ~Stream() {
    const cuda::ContextScope scope(card_.context);
    CALL_DRIVER(card_, cuStreamDestroy, 4000, handle_);
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  CUstream handle() const { return handle_; }
  Device device() const { return card_.device.on_stream(handle_); }
  const Card& card() const { return card_; }

 private:
  const Card& card_;
  CUstream handle_ = nullptr;
};

/// Captured in the strictest mode. Only the executable is kept.
class Graph {
 public:
  Graph(const Stream& stream, const std::function<void()>& work) : card_(stream.card()) {
    const cuda::ContextScope scope(card_.context);
    CUgraph graph = nullptr;
    CALL_DRIVER(card_, cuStreamBeginCapture, 10010, stream.handle(), CU_STREAM_CAPTURE_MODE_GLOBAL);
    work();
    CALL_DRIVER(card_, cuStreamEndCapture, 10000, stream.handle(), &graph);
    CALL_DRIVER(card_, cuGraphInstantiateWithFlags, 11040, &executable_, graph, 0);
    CALL_DRIVER(card_, cuGraphDestroy, 10000, graph);
  }
  ~Graph() {
    const cuda::ContextScope scope(card_.context);
    CALL_DRIVER(card_, cuGraphExecDestroy, 10000, executable_);
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  void replay(const Stream& stream) const {
    const cuda::ContextScope scope(card_.context);
    CALL_DRIVER(card_, cuGraphLaunch, 10000, executable_, stream.handle());
  }

 private:
  const Card& card_;
  CUgraphExec executable_ = nullptr;
};

}  // namespace segfold::test
