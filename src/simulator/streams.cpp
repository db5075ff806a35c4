#include "src/simulator/streams.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace segfold::simulator {
namespace {

/// A real launch queue is about this deep, and then blocks too.
constexpr std::size_t max_pending = 1024;

bool take_turns(const Stream& a, const Stream& b) {
  return &a == &b || (a.device == b.device && a.blocking && b.blocking && (a.legacy || b.legacy));
}

}  // namespace

std::shared_ptr<Stream> Streams::make(int device, bool blocking) {
  auto stream = std::make_shared<Stream>();
  stream->id = ++created_;
  stream->device = device;
  stream->blocking = blocking;
  return stream;
}

CUstream Streams::create(int device, bool blocking) {
  const std::shared_ptr<Stream> stream = make(device, blocking);
  auto* handle = reinterpret_cast<CUstream>(stream.get());
  streams_[handle] = stream;
  return handle;
}

void Streams::destroy(CUstream handle) {
  if (streams_.erase(handle) == 0) throw Refusal{CUDA_ERROR_INVALID_HANDLE, "no such stream"};
}

std::shared_ptr<Stream> Streams::find(CUstream handle, int device) {
  const bool legacy = handle == nullptr || handle == CU_STREAM_LEGACY;
  if (legacy || handle == CU_STREAM_PER_THREAD) {
    auto& stream = defaults_[{device, legacy ? std::thread::id() : std::this_thread::get_id()}];
    if (!stream) {
      stream = make(device, true);
      stream->legacy = legacy;
    }
    return stream;
  }
  const auto found = streams_.find(handle);
  if (found == streams_.end()) throw Refusal{CUDA_ERROR_INVALID_HANDLE, "no such stream"};
  return found->second;
}

void Streams::enqueue(const std::shared_ptr<Stream>& stream, Work work) {
  if (stream->capture) {
    if (stream->capture_broken) {
      throw Refusal{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture is broken"};
    }
    stream->capture->nodes.push_back(std::move(work));
    return;
  }
  for (const auto& [handle, other] : streams_) {
    if (other->capture && take_turns(*stream, *other)) {
      other->capture_broken = true;
      throw Refusal{CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                    "the default stream would wait for a capturing stream"};
    }
  }
  if (pending_.size() == max_pending) drain();
  pending_.push_back({stream, std::move(work)});
}

void Streams::synchronize(Stream& stream) {
  check_not_capturing(stream);
  std::set<const Stream*> awaited = {&stream};
  std::deque<Pending> due;
  std::deque<Pending> rest;
  for (; !pending_.empty(); pending_.pop_back()) {
    Pending& last = pending_.back();
    const bool is_due = std::ranges::any_of(
        awaited, [&](const Stream* later) { return take_turns(*last.stream, *later); });
    if (is_due) awaited.insert(last.stream.get());
    (is_due ? due : rest).push_front(std::move(last));
  }
  pending_ = std::move(rest);
  std::ranges::for_each(due, run);
  if (!stream.failure.empty()) {
    throw Refusal{CUDA_ERROR_LAUNCH_FAILED, std::exchange(stream.failure, {})};
  }
}

void Streams::drain() {
  for (; !pending_.empty(); pending_.pop_front()) run(pending_.front());
}

void Streams::run(const Pending& pending) {
  try {
    pending.work();
  } catch (const std::exception& error) {
    if (pending.stream->failure.empty()) pending.stream->failure = error.what();
  }
}

void Streams::check_blocking_call(CUstreamCaptureMode thread_mode) {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& [handle, stream] : streams_) {
    const bool prohibits = stream->capturing_thread == std::this_thread::get_id()
                               ? stream->capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED
                               : stream->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                     thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (prohibits) check_not_capturing(*stream);
  }
}

void Streams::check_not_capturing(Stream& stream) {
  if (!stream.capture) return;
  stream.capture_broken = true;
  throw Refusal{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted during a graph capture"};
}

}  // namespace segfold::simulator
