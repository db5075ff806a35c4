// A long ragged segment whose operator commutes. The lanes share it and fold each item as they map
// it, so nothing passes through the workspace but kept values.
#pragma once

#include "codegen/cpu/kernels/ragged_batch.hpp"

namespace sf {

template <class Problem, class Phase>
class LongFold {
 public:
  using Segment = typename Problem::template Segment<lanes>;

  /// `keeps` promises that every phase folds the same elements, one phase right after another.
  SF_INLINE LongFold(const Task<Problem>& task, const Column<Problem>& column,
                     const Segment& segment, bool keeps, u64 kept_address)
      : task_(task), column_(column), segment_(segment), keeps_(keeps), kept_{kept_address} {}

  /// The state's lanes are still to be combined. `origin` is where the segment starts.
  SF_INLINE auto run(i64 origin, i64 begin, i64 end) {
    // Later phases find their input in the cache, and fetch what follows it.
    lead_ = lead_elements + (keeps_ && !is_same<Phase, PhaseOf<Problem, 0>> ? end - begin : 0);
    auto total = Phase::template identity<lanes>(task_.context);
    for (int length = 0; begin < end; begin += length) {
      length = lesser<i64>(end - begin, batch_elements);
      auto part = fold_chunk(begin, length, begin - origin);
      total = Phase::template combine<lanes>(task_.context, total, part);
    }
    return total;
  }

 private:
  /// Covers the latency of memory at full speed. Measured on a Zen 5.
  static constexpr int lead_elements = 1280;

  SF_INLINE auto fold_chunk(i64 begin, int length, i64 first) {
    const auto& context = task_.context;
    auto local = Phase::template start<lanes>(context, map(begin, lesser(length, lanes)));
    const auto step = [&](int done, auto count) SF_LAMBDA {
      return Phase::template step<lanes>(context, local, map(begin + done, count),
                                         uniform<lanes>(done));
    };
    int done = lanes;
    SF_ROLLED for (; done + lanes <= length; done += lanes) local = step(done, Whole<lanes>{});
    if (done < length)
      local = select(first_lanes<lanes>(length - done), step(done, length - done), local);

    return close_or_identity<Phase>(context, local, interleaved_counts(length),
                                    add(uniform<lanes>(first), cast<i64>(lane_numbers<lanes>())));
  }

  template <class Count>
  SF_INLINE auto map(i64 position, Count count) {
    column_.template prefetch_accesses<lanes>(position + lead_);
    typename Problem::template Element<lanes> element;
    if (keeps_) {
      kept_.template load<Phase>(element);
    } else {
      column_.template recompute_kept<Phase>(task_, segment_, element, position, count);
    }
    auto item = column_.template map<Phase>(task_, segment_, element, position, count);
    if (keeps_) kept_.template store<Phase>(element);
    kept_.next();
    return item;
  }

  Task<Problem> task_;
  Column<Problem> column_;
  Segment segment_;
  bool keeps_;
  KeptValues<Problem, lanes> kept_;
  i64 lead_;
};

}  // namespace sf
