#include "src/simulator/streams.hpp"

#include <algorithm>
#include <utility>

namespace segfold::simulator {
namespace {

/// A real launch queue is about this deep, and then blocks until there is room.
constexpr std::size_t max_pending = 1024;

bool take_turns(const Stream& a, const Stream& b) {
  return &a == &b || (a.device == b.device && a.blocking && b.blocking && (a.legacy || b.legacy));
}

[[noreturn]] void refuse_during(Capture& capture) {
  capture.broken = true;
  throw Refusal{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted during a graph capture"};
}

}  // namespace

/// Ids are unique, but nothing says that they count up.
std::uint64_t Streams::next_id() { return ++created_ * 0x9e37'79b9'7f4a'7c15; }

std::shared_ptr<Stream> Streams::make(int device, bool blocking) {
  auto stream = std::make_shared<Stream>();
  stream->id = next_id();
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
    if (stream->capture->broken) {
      throw Refusal{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture is broken"};
    }
    stream->capture->graph->nodes.push_back(std::move(work));
    return;
  }
  check_no_implicit_capture(*stream);
  if (pending_.size() == max_pending) {
    run(pending_.front());
    pending_.pop_front();
  }
  pending_.push_back({stream, std::move(work)});
}

void Streams::synchronize(Stream& stream) {
  check_not_capturing(stream);
  check_no_implicit_capture(stream);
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

void Streams::synchronize(int device) {
  // In every capture mode, and whichever thread is capturing.
  for (Capture& capture : captures_) {
    if (capture.streams.front()->device == device) refuse_during(capture);
  }
  std::string failure;
  for (Pending& pending : std::exchange(pending_, {})) {
    if (pending.stream->device != device) {
      pending_.push_back(std::move(pending));
      continue;
    }
    run(pending);
    if (failure.empty()) failure = pending.stream->failure;
  }
  if (!failure.empty()) throw Refusal{CUDA_ERROR_LAUNCH_FAILED, failure};
}

void Streams::reset(int device) {
  const auto is_there = [&](const auto& named) { return named.second->device == device; };
  std::erase_if(pending_, [&](const Pending& pending) { return pending.stream->device == device; });
  std::erase_if(captures_, [&](const Capture& c) { return c.streams.front()->device == device; });
  std::erase_if(streams_, is_there);
  std::erase_if(defaults_, is_there);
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

void Streams::begin_capture(const std::shared_ptr<Stream>& stream, CUstreamCaptureMode mode) {
  if (stream->legacy || stream->capture) {
    throw Refusal{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this stream cannot begin a capture"};
  }
  stream->capture = &captures_.emplace_back(Capture{next_id(), mode, std::this_thread::get_id()});
  stream->capture->streams.push_back(stream);
}

std::unique_ptr<Graph> Streams::end_capture(Stream& stream) {
  if (!stream.capture || stream.capture->streams.front().get() != &stream) {
    throw Refusal{CUDA_ERROR_ILLEGAL_STATE, "the stream has not begun a capture"};
  }
  Capture ended = std::move(*stream.capture);
  std::erase_if(captures_, [&](const Capture& capture) { return &capture == stream.capture; });
  for (const auto& member : ended.streams) member->capture = nullptr;
  if (ended.broken) throw Refusal{CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture is broken"};
  if (!ended.unjoined.empty()) {
    throw Refusal{CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream has not rejoined the capture"};
  }
  return std::move(ended.graph);
}

void Streams::order_in_capture(const Stream& source, const std::shared_ptr<Stream>& waiting) {
  Capture* capture = source.capture;
  if (capture == nullptr) {
    throw Refusal{CUDA_ERROR_NOT_SUPPORTED, "the simulator has events only within a capture"};
  }
  if (waiting->capture == nullptr) {
    waiting->capture = capture;
    capture->streams.push_back(waiting);
    capture->unjoined.insert(waiting.get());
  } else if (waiting->capture != capture) {
    capture->broken = waiting->capture->broken = true;
    throw Refusal{CUDA_ERROR_STREAM_CAPTURE_MERGE, "this would merge two captures"};
  } else if (waiting == capture->streams.front()) {
    capture->unjoined.erase(&source);
  }
}

Capture* Streams::implicit_capture(const Stream& stream) {
  for (Capture& capture : captures_) {
    for (const auto& member : capture.streams) {
      if (stream.legacy && take_turns(stream, *member)) return &capture;
    }
  }
  return nullptr;
}

void Streams::check_no_implicit_capture(const Stream& stream) {
  Capture* capture = implicit_capture(stream);
  if (capture == nullptr) return;
  capture->broken = true;
  throw Refusal{CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                "the default stream would wait for a capturing stream"};
}

void Streams::check_blocking_call(CUstreamCaptureMode thread_mode) {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (Capture& capture : captures_) {
    const bool prohibits = capture.thread == std::this_thread::get_id()
                               ? capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED
                               : capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                     thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (prohibits) refuse_during(capture);
  }
}

void Streams::check_not_capturing(Stream& stream) {
  if (stream.capture) refuse_during(*stream.capture);
}

}  // namespace segfold::simulator
