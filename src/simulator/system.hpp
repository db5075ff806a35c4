// The state behind the stand-in driver, and what its functions have in common. They do the least
// that NVIDIA's manual promises, so that we cannot come to rely on more.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <climits>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>
#include <vector>

#include "codegen/target.hpp"
#include "src/simulator/global_memory.hpp"
#include "src/simulator/processor.hpp"
#include "src/simulator/simulator.hpp"
#include "src/simulator/streams.hpp"

namespace segfold::simulator {

struct MappedMemory {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
};

/// Its address is also the handle of its primary context.
struct Card {
  int ordinal = 0;
  codegen::Gpu description;
  std::size_t memory_bytes = 0;
  std::size_t allocated_bytes = 0;

  /// They stay after a reset, so that using one then is refused.
  std::map<CUmodule, std::shared_ptr<void>> modules = {};

  // What a reset destroys.
  /// 0 until the context is retained.
  std::uint64_t context_id = 0;
  std::set<CUdeviceptr> allocations = {};
  std::map<void*, MappedMemory> mapped = {};
  std::deque<StreamEvent> events = {};
};

struct System {
  /// Held by every driver call, and so while kernels run.
  std::mutex mutex;
  bool initialized = false;
  /// Unless a test says otherwise, it runs the code of any NVRTC.
  int driver_version = INT_MAX;
  std::uint64_t contexts_made = 0;
  std::deque<Card> cards;
  GlobalMemory memory;
  Streams streams;
  Processor processor{memory};
  Activity activity;

  Card& card(CUdevice device);
  /// These refuse a thread that has no current context, or a stream of another context.
  static Card& current_card();
  std::shared_ptr<Stream> stream(CUstream handle);
  /// Refuses a call that allocates or waits if a capture prohibits it.
  void check_blocking_call();
};

/// Never destroyed: buffers may be released at exit.
System& the_system();

/// What CUDA keeps for each host thread.
struct ThreadState {
  static constexpr int max_contexts = 16;
  std::array<CUcontext, max_contexts> contexts{};
  int context_count = 0;
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
};

ThreadState& this_thread();

/// Runs a driver function, and turns what it throws into a result that `cuGetErrorString` explains.
CUresult answer_unlocked(const std::function<void()>& body);
CUresult answer(const std::function<void(System&)>& body);

/// One function of the driver, whose signature holds from version `since` to just before `until`.
struct Export {
  std::string_view symbol;
  int since;
  int until;
  void* function;
};

/// The compiler checks `function` against CUDA's own type for that version.
#define SEGFOLD_EXPORT_UNTIL(symbol, since, until, function) \
  Export { #symbol, since, until, reinterpret_cast < void*>(PFN_##symbol##_v##since{function}) }
#define SEGFOLD_EXPORT(symbol, since, function) \
  Export { #symbol, since, INT_MAX, reinterpret_cast < void*>(PFN_##symbol##_v##since{function}) }

/// Frees all that was allocated in the card's context.
void free_all_memory(System& system, Card& card);

std::vector<Export> device_functions();
std::vector<Export> memory_functions();
std::vector<Export> stream_functions();
std::vector<Export> kernel_functions();

}  // namespace segfold::simulator
