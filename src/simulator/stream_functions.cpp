// The stand-in driver: streams, capture and graphs.
#include <utility>

#include "src/simulator/system.hpp"

namespace segfold::simulator {
namespace {

/// The version in which cuStreamGetCaptureInfo gained a parameter.
constexpr int edge_data_version = 12030;

using UserObject = std::shared_ptr<void>;
/// Shared with its launches in flight.
using Executable = std::shared_ptr<const Graph>;

CUresult create_stream(CUstream* stream, unsigned flags) {
  return answer([&](System& system) {
    *stream = system.streams.create(System::current_card().ordinal,
                                    (flags & CU_STREAM_NON_BLOCKING) == 0);
  });
}

CUresult destroy_stream(CUstream stream) {
  return answer([&](System& system) { system.streams.destroy(stream); });
}

CUresult stream_id(CUstream handle, unsigned long long* id) {
  return answer([&](System& system) {
    const auto stream = system.stream(handle);
    Streams::check_not_capturing(*stream);
    *id = stream->id;
  });
}

CUresult synchronize_stream(CUstream stream) {
  return answer([&](System& system) {
    system.check_blocking_call();
    ++system.activity.waits;
    system.streams.synchronize(*system.stream(stream));
  });
}

CUresult exchange_capture_mode(CUstreamCaptureMode* mode) {
  std::swap(*mode, this_thread().capture_mode);
  return CUDA_SUCCESS;
}

CUresult create_event(CUevent* event, unsigned /*flags*/) {
  return answer([&](System&) {
    *event = reinterpret_cast<CUevent>(&System::current_card().events.emplace_back());
  });
}

CUresult record_event(CUevent event, CUstream stream) {
  return answer(
      [&](System& system) { *reinterpret_cast<StreamEvent*>(event) = system.stream(stream); });
}

CUresult wait_for_event(CUstream stream, CUevent event, unsigned /*flags*/) {
  return answer([&](System& system) {
    if (const StreamEvent& source = *reinterpret_cast<StreamEvent*>(event))
      Streams::order_in_capture(*source, system.stream(stream));
  });
}

CUresult begin_capture(CUstream stream, CUstreamCaptureMode mode) {
  return answer([&](System& system) { system.streams.begin_capture(system.stream(stream), mode); });
}

CUresult end_capture(CUstream stream, CUgraph* graph) {
  return answer([&](System& system) {
    *graph =
        reinterpret_cast<CUgraph>(system.streams.end_capture(*system.stream(stream)).release());
  });
}

CUresult capture_info(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                      CUgraph* graph, const CUgraphNode** /*dependencies*/,
                      std::size_t* /*dependency_count*/) {
  return answer([&](System& system) {
    const auto stream = system.stream(handle);
    if (system.streams.implicit_capture(*stream) != nullptr) {
      throw Refusal{CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                    "the default stream is unusable while a blocking stream is capturing"};
    }
    const Capture* capture = stream->capture;
    *status = capture == nullptr ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->broken  ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                 : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
    if (id != nullptr) *id = capture->id;
    if (graph != nullptr) *graph = reinterpret_cast<CUgraph>(capture->graph.get());
  });
}

CUresult create_user_object(CUuserObject* object, void* owned, CUhostFn destroy,
                            unsigned references, unsigned flags) {
  return answer([&](System&) {
    if (references != 1 || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) {
      throw Refusal{CUDA_ERROR_INVALID_VALUE, "a user object needs one reference, and its flag"};
    }
    *object = reinterpret_cast<CUuserObject>(new UserObject(owned, destroy));
  });
}

CUresult graph_retain_user_object(CUgraph graph, CUuserObject object, unsigned references,
                                  unsigned flags) {
  return answer([&](System&) {
    if (references != 1 || flags != CU_GRAPH_USER_OBJECT_MOVE) {
      throw Refusal{CUDA_ERROR_NOT_SUPPORTED, "the simulator only moves one reference to a graph"};
    }
    const std::unique_ptr<UserObject> moved(reinterpret_cast<UserObject*>(object));
    reinterpret_cast<Graph*>(graph)->user_objects.push_back(*moved);
  });
}

CUresult instantiate_graph(CUgraphExec* executable, CUgraph graph, unsigned long long /*flags*/) {
  return answer([&](System&) {
    *executable = reinterpret_cast<CUgraphExec>(
        new Executable(std::make_shared<Graph>(*reinterpret_cast<Graph*>(graph))));
  });
}

CUresult launch_graph(CUgraphExec executable, CUstream stream) {
  return answer([&](System& system) {
    const Executable& graph = *reinterpret_cast<Executable*>(executable);
    for (const Work& node : graph->nodes) {
      system.streams.enqueue(system.stream(stream), [graph, &node] { node(); });
    }
  });
}

CUresult destroy_graph(CUgraph graph) {
  return answer([&](System&) { delete reinterpret_cast<Graph*>(graph); });
}

CUresult destroy_executable(CUgraphExec executable) {
  return answer([&](System&) { delete reinterpret_cast<Executable*>(executable); });
}

}  // namespace

std::vector<Export> stream_functions() {
  return {SEGFOLD_EXPORT(cuStreamCreate, 2000, create_stream),
          SEGFOLD_EXPORT(cuStreamDestroy, 4000, destroy_stream),
          SEGFOLD_EXPORT(cuStreamGetId, 12000, stream_id),
          SEGFOLD_EXPORT(cuStreamSynchronize, 2000, synchronize_stream),
          SEGFOLD_EXPORT(cuThreadExchangeStreamCaptureMode, 10010, exchange_capture_mode),
          SEGFOLD_EXPORT(cuEventCreate, 2000, create_event),
          SEGFOLD_EXPORT(cuEventRecord, 2000, record_event),
          SEGFOLD_EXPORT(cuStreamWaitEvent, 3020, wait_for_event),
          SEGFOLD_EXPORT(cuStreamBeginCapture, 10010, begin_capture),
          SEGFOLD_EXPORT(cuStreamEndCapture, 10000, end_capture),
          SEGFOLD_EXPORT_UNTIL(cuStreamGetCaptureInfo, 11030, edge_data_version, capture_info),
          SEGFOLD_EXPORT(cuUserObjectCreate, 11030, create_user_object),
          SEGFOLD_EXPORT(cuGraphRetainUserObject, 11030, graph_retain_user_object),
          SEGFOLD_EXPORT(cuGraphInstantiateWithFlags, 11040, instantiate_graph),
          SEGFOLD_EXPORT(cuGraphLaunch, 10000, launch_graph),
          SEGFOLD_EXPORT(cuGraphDestroy, 10000, destroy_graph),
          SEGFOLD_EXPORT(cuGraphExecDestroy, 10000, destroy_executable)};
}

}  // namespace segfold::simulator
