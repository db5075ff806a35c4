// A software write-combining buffer. Only whole, aligned registers can bypass the cache, and rows
// seldom consist of those. So a large output is written here, chunk by chunk, and sent on.
// Without it, RMS norm in uneven rows of 25 to 5,283 floats takes 20 to 75% longer on a Zen 5.
#pragma once

#include "codegen/cpu/primitives/task.hpp"

namespace sf {

class WriteCombiner {
 public:
  SF_INLINE void reset() { begin_ = end_ = 0; }

  /// Where to write the chunk that belongs at `address`.
  SF_INLINE u64 open(u64 address) {
    if (SF_RARELY(address != end_)) {
      drain();
      begin_ = end_ = address;
    }
    return u64(buffer_) + address % vector_bytes;
  }

  /// Sends a chunk of this size. What does not fill a register waits for the next chunk.
  SF_INLINE void send(u64 bytes, WritePolicy policy) {
    u64 address = end_ / vector_bytes * vector_bytes;
    end_ += bytes;
    const u64 stop = end_ / vector_bytes * vector_bytes;
    if (address == stop) return;
    const Words* next = buffer_;
    if (SF_RARELY(begin_ != address)) {
      address += vector_bytes;
      write_part(address - begin_);
      ++next;
    }
    SF_ROLLED for (; address < stop; address += vector_bytes) write(address, *next++, policy);
    buffer_[0] = *next;
    begin_ = stop;
  }

  /// Writes what is still waiting.
  SF_INLINE void drain() {
    if (begin_ != end_) write_part(end_ - begin_);
  }

 private:
  SF_INLINE void write_part(int bytes) const {
    write_first(begin_, read<Words>(u64(buffer_) + begin_ % vector_bytes), bytes);
  }

  // The addresses of the bytes that wait in the first register.
  u64 begin_;
  u64 end_;
  Words buffer_[tuning::write_combiner_bytes / vector_bytes - 1];
};

template <class Access, class Problem>
SF_INLINE WriteCombiner& combiner_of(const Task<Problem>& task) {
  return reinterpret_cast<WriteCombiner*>(
      task.combiners())[Addresses<Problem>::template index_of<Access>];
}

/// Runs a task that may use write combiners.
template <class Problem, class Work>
SF_INLINE void with_combiners(const Task<Problem>& task, Work work) {
  const auto for_all = [&](auto f) SF_LAMBDA {
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      Phase::outputs([&]<class Access>(Access) SF_LAMBDA {
        if (is_combinable<Problem, Access> && task.write_policy().bypasses())
          f(combiner_of<Access>(task));
      });
    });
  };
  for_all([](WriteCombiner& combiner) SF_LAMBDA { combiner.reset(); });
  work();
  for_all([](WriteCombiner& combiner) SF_LAMBDA { combiner.drain(); });
}

/// The outputs of one chunk, whose lanes run `along` an axis. With `spans_segments`, only packed
/// ones are adjacent in memory.
template <class Phase, Along along = Along::elements, bool spans_segments = false>
struct ChunkOutputs {
  WritePolicy policy;
  bool is_combined;

  /// Redirects the outputs until `send`, unless they are written in rows of `row_length` that are
  /// whole, aligned registers, which is 10% faster. That is 0 if the chunk has gaps.
  template <class Problem>
  SF_INLINE ChunkOutputs(const Task<Problem>& task, Addresses<Problem>& at, int row_length) {
    bool is_aligned = true;
    for_each_adjacent(task, [&]<class Access>(Access access, auto&) SF_LAMBDA {
      is_aligned &= row_length > 0 && Access::bytes % 4 == 0 &&
                    (at(access) | row_length * Access::bytes) % vector_bytes == 0;
    });
    policy = is_aligned ? task.write_policy() : WritePolicy{};
    is_combined = task.write_policy().bypasses() && !is_aligned && row_length > 0;
    if (!is_combined) return;
    for_each_adjacent(task, [&](auto access, auto& combiner)
                                SF_LAMBDA { at(access) = combiner.open(at(access)); });
  }

  template <class Problem>
  SF_INLINE void send(const Task<Problem>& task, i64 elements) const {
    if (!is_combined) return;
    for_each_adjacent(task, [&](auto access, auto& combiner) SF_LAMBDA {
      combiner.send(elements * access.bytes, task.write_policy());
    });
  }

 private:
  template <class Problem, class F>
  static SF_INLINE void for_each_adjacent(const Task<Problem>& task, F f) {
    Phase::outputs([&]<class Access>(Access access) SF_LAMBDA {
      if constexpr (is_combinable<Problem, Access> && step_along<Access, along> == Step::unit &&
                    (Access::packed || !spans_segments))
        f(access, combiner_of<Access>(task));
    });
  }
};

}  // namespace sf
