// The loops that the OpenMP peer's cases share.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "bench/peers/peer.hpp"
#include "bench/workloads/constants.hpp"

namespace segfold::bench::openmp {

using Index = std::int64_t;

enum class Schedule : std::uint8_t { fixed, serial, coarse, fine };

std::string name_of(Schedule schedule);
int thread_count();

/// `#pragma omp parallel for`, handing each chunk of the range to `body`.
void for_chunks(Index count, Schedule schedule, const std::function<void(Index, Index)>& body);

template <class Body>
void parallel_for(Index count, Schedule schedule, const Body& body) {
  const auto chunk = [&body](Index begin, Index end) __attribute__((flatten)) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
    const Body local = body;  // so that stores cannot seem to change its captures
    for (Index i = begin; i < end; ++i) local(i);
  };
  for_chunks(count, schedule, std::ref(chunk));
}

/// The schedules that could win: dynamic ones if rows are ragged, and no threads if they are small.
std::vector<Schedule> schedules_for(const Call& call);

/// `run(schedule)` for each of them.
template <class Run>
Variants each_schedule(const Call& call, Run run, const std::string& suffix = {}) {
  Variants variants;
  for (const Schedule schedule : schedules_for(call)) {
    variants.push_back({name_of(schedule) + suffix, [=] { run(schedule); }});
  }
  return variants;
}

/// `run(schedule, simd)`, where `simd` is a constant. On short rows `omp simd` may not pay.
template <class Run>
Variants each_schedule_and_simd(const Call& call, Run run) {
  constexpr Index surely_long = 256;
  Variants variants = each_schedule(
      call, [=](Schedule schedule) { run(schedule, std::true_type{}); }, " simd");
  if (call.item.length < surely_long) {
    for (Variant& plain :
         each_schedule(call, [=](Schedule schedule) { run(schedule, std::false_type{}); })) {
      variants.push_back(std::move(plain));
    }
  }
  return variants;
}

/// Runs of a flat array.
struct Rows {
  Index count = 0;
  Index length = 0;
  const std::int32_t* offsets = nullptr;
};

inline Rows rows_of(const Call& call) {
  return {call.item.segments, call.item.length, call.offsets};
}

/// `body(row, begin, end)`
template <class Body>
void for_rows(Rows rows, Schedule schedule, Body body) {
  if (rows.offsets != nullptr) {
    parallel_for(rows.count, schedule,
                 [=](Index row) { body(row, rows.offsets[row], rows.offsets[row + 1]); });
  } else {
    parallel_for(rows.count, schedule,
                 [=](Index row) { body(row, row * rows.length, (row + 1) * rows.length); });
  }
}

/// Into how many pieces to cut each of `count` tasks to keep the threads evenly busy.
inline Index pieces_for(Index count, Schedule schedule) {
  const Index threads = schedule == Schedule::serial ? 1 : thread_count();
  return count % threads == 0 || count >= 16 * threads ? 1 : threads;
}

/// `store(row, fold(row, begin, end))`, with threads sharing each row if rows are few.
template <class Fold, class Combine, class Store>
void reduce_rows(Rows rows, Schedule schedule, Fold fold, Combine combine, Store store) {
  const Index pieces = std::min(pieces_for(rows.count, schedule), rows.length);
  if (pieces <= 1 || rows.offsets != nullptr) {
    for_rows(rows, schedule,
             [=](Index row, Index begin, Index end) { store(row, fold(row, begin, end)); });
    return;
  }
  std::vector<decltype(fold(0, 0, 0))> partials(rows.count * pieces);
  parallel_for(rows.count * pieces, schedule, [=, out = partials.data()](Index i) {
    out[i] = fold(i / pieces, i * rows.length / pieces, (i + 1) * rows.length / pieces);
  });
  for (Index row = 0; row < rows.count; ++row) {
    auto state = partials[row * pieces];
    for (Index piece = 1; piece < pieces; ++piece) {
      state = combine(state, partials[row * pieces + piece]);
    }
    store(row, state);
  }
}

/// The sum of `term(i)`.
template <class Simd, class Term>
auto sum_over(Simd /*simd*/, Index begin, Index end, Term term) {
  decltype(term(0)) sum = 0;
  if constexpr (Simd::value) {
#pragma omp simd reduction(+ : sum)
    for (Index i = begin; i < end; ++i) sum += term(i);
  } else {
    for (Index i = begin; i < end; ++i) sum += term(i);
  }
  return sum;
}

/// `store(row, sum)` of `term(row, i)`, in every variant.
template <class Term, class Store>
Variants row_sums(const Call& call, Term term, Store store) {
  return each_schedule_and_simd(call, [=, rows = rows_of(call)](Schedule schedule, auto simd) {
    const auto fold = [=](Index row, Index begin, Index end) {
      return sum_over(simd, begin, end, [=](Index i) { return term(row, i); });
    };
    reduce_rows(rows, schedule, fold, std::plus(), store);
  });
}

inline bool is_kept(float x) { return std::abs(x) > workloads::threshold; }

/// `x` or 0, with no branch to mispredict.
inline float if_kept(float x) {
  return std::bit_cast<float>(std::bit_cast<int>(x) & -int{is_kept(x)});
}

// rows.cpp
Variants sum_rows(const Call& call);
Variants argmax(const Call& call);
Variants mss(const Call& call);
Variants drawdown(const Call& call);
Variants variance(const Call& call);
Variants dot(const Call& call);
Variants spmv(const Call& call);
// columns.cpp
Variants reduce_nest(const Call& call);
Variants backprop(const Call& call);
Variants kfusion(const Call& call);
Variants vector_sum(const Call& call);
Variants keyed(const Call& call);
// series.cpp
Variants running_sum(const Call& call);
Variants running_max(const Call& call);
Variants ema(const Call& call);
Variants filter(const Call& call);
Variants masked_sum(const Call& call);
Variants masked_mean(const Call& call);
// order.cpp
Variants sort(const Call& call);
Variants top_k(const Call& call);
Variants median(const Call& call);
Variants group_sum(const Call& call);
// forms.cpp
Variants job(const Call& call);
// fast_math.cpp
Variants black_scholes(const Call& call);
Variants statistics(const Call& call);
Variants nearest_centre(const Call& call);
Variants heat(const Call& call);
Variants softmax(const Call& call);
Variants rms_norm(const Call& call);

}  // namespace segfold::bench::openmp
