// The running values of a phase that scans. `Task::map` hands each register of elements to a
// prefix, in order, between loading it and mapping it.
#pragma once

#include "codegen/cpu/primitives/lane_moves.hpp"
#include "codegen/cpu/primitives/task.hpp"

namespace sf {

/// Of `width` segments side by side: lane i has an element of segment `i % width`, and higher lanes
/// have later ones. For a phase that does not scan, it does nothing.
template <class Problem, class Phase, int width, bool scans = Phase::scans>
struct Prefix {
  Prefix() = default;
  SF_INLINE explicit Prefix(const Task<Problem>&, const void* = nullptr, int = 0) {}
  SF_INLINE void resume(const Prefix&) {}
  SF_INLINE void end_chunk(const Task<Problem>&) {}
};

template <class Problem, class Phase, int width>
class Prefix<Problem, Phase, width, true> {
 public:
  static constexpr int W = Problem::Config::lanes;
  using Scan = typename Phase::Scan;
  using State = StateOf<Scan, W>;
  using Local = typename Scan::template Local<W>;

  Prefix() = default;
  /// It starts from that one of an array of states, or from nothing.
  SF_INLINE explicit Prefix(const Task<Problem>& task, const void* carries = nullptr, int index = 0)
      : carry_(carries == nullptr ? task.template identity<Scan>()
                                  : static_cast<const State*>(carries)[index]) {
    start_chunk(task);
  }

  template <class Count>
  SF_INLINE void operator()(const Task<Problem>& task, ElementOf<Problem>& element, Local own,
                            Count count) {
    const auto join = [&](const Local& left, const Local& right)
                          SF_LAMBDA { return Scan::template join<W>(task.context, left, right); };
    const auto so_far = [&]() SF_LAMBDA { return Scan::chunked ? join(base_, local_) : local_; };
    Local before = so_far();
    if constexpr (width == W) {
      local_ = join(local_, own);
      Scan::template emit<W>(task.context, element, before, so_far());
    } else if constexpr (Scan::counts && Phase::scatters && width == 1) {
      // A filter's addresses then wait for no shuffle, which halves its time on a Zen 5.
      const auto plus = [&](Value<i32, W> numbers) SF_LAMBDA {
        Local more;
        Local::each([&]<class T>(Value<T, W>& member) SF_LAMBDA { member = cast<T>(numbers); },
                    more);
        return join(local_, more);
      };
      auto counted = bit_and(element.is_counted, first_lanes<W>(count));
      before = plus(count_before(counted));
      Scan::template emit<W>(task.context, element, padded(before, count),
                             padded(join(before, own), count));
      local_ = plus(uniform<W>(__builtin_popcount(lane_bits(counted))));
    } else {
      own = scan_lanes<width>(own, join, lane_numbers<W>());
      Local after = join(before, own);
      before = select(first_lanes<W>(width), before, lanes_up(after, width));
      Scan::template emit<W>(task.context, element, padded(before, count), padded(after, count));
      // Taken from `own`, so that the next register waits for one join only.
      auto last = add(uniform<W>((count / width - 1) * width),
                      remainder(lane_numbers<W>(), uniform<W>(width)));
      local_ = join(local_, permute(own, last));
    }
  }

  /// Takes over from a copy that has gone on within the chunk.
  SF_INLINE void resume(const Prefix& copy) { local_ = copy.local_; }

  /// Call it at least every `max_chunk` registers.
  SF_INLINE void end_chunk(const Task<Problem>& task) {
    if constexpr (Scan::chunked) {
      carry_ = task.template combine<Scan>(
          carry_, Scan::template close<W>(task.context, local_, uniform<W>(1), uniform<W>(i64(0))));
      start_chunk(task);
    }
  }

  /// Passes over `count` consecutive pieces of one segment, given the state of each in a lane.
  /// Returns the prefixes that they start from. Call nothing else on this one.
  SF_INLINE auto share_out(const Task<Problem>& task, State pieces, int count) {
    const auto combine = [&](const State& left, const State& right)
                             SF_LAMBDA { return task.template combine<Scan>(left, right); };
    State after = combine(carry_, scan_lanes(pieces, combine, lane_numbers<W>()));
    State before = padded(select(first_lanes<W>(1), carry_, lanes_up(after, 1)), count);
    carry_ = permute(after, uniform<W>(count - 1));
    return Prefix<Problem, Phase, W>(task, &before);
  }

 private:
  SF_INLINE void start_chunk(const Task<Problem>& task) {
    base_ = Scan::template narrow<W>(task.context, carry_);
    local_ = Scan::chunked ? Scan::template empty<W>(task.context) : base_;
  }

  /// All before this chunk, the same narrowed, and the chunk so far. Unless the scan is chunked,
  /// `local_` has everything.
  State carry_;
  Local base_;
  Local local_;
};

}  // namespace sf
