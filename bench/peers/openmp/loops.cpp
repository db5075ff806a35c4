#include "bench/peers/openmp/loops.hpp"

#include <omp.h>

namespace segfold::bench {
namespace openmp {

std::string name_of(Schedule schedule) {
  constexpr const char* names[] = {"static", "serial", "dynamic coarse", "dynamic fine"};
  return names[static_cast<int>(schedule)];
}

int thread_count() { return omp_get_max_threads(); }

void for_chunks(Index count, Schedule schedule, const std::function<void(Index, Index)>& body) {
  if (schedule == Schedule::serial) {
    body(0, count);
  } else if (schedule == Schedule::fixed) {
    const Index chunks = thread_count();
#pragma omp parallel for schedule(static)
    for (Index i = 0; i < chunks; ++i) body(i * count / chunks, (i + 1) * count / chunks);
  } else {
    const Index chunks_per_thread = schedule == Schedule::coarse ? 32 : 2048;
    const Index chunks = std::min(count, thread_count() * chunks_per_thread);
#pragma omp parallel for schedule(dynamic)
    for (Index i = 0; i < chunks; ++i) body(i * count / chunks, (i + 1) * count / chunks);
  }
}

std::vector<Schedule> schedules_for(const Call& call) {
  constexpr int surely_parallel_size = 20;
  std::vector<Schedule> schedules = {Schedule::fixed};
  if (call.offsets != nullptr) schedules = {Schedule::coarse, Schedule::fine, Schedule::fixed};
  if (call.item.size < surely_parallel_size) schedules.push_back(Schedule::serial);
  return schedules;
}

}  // namespace openmp

Variants openmp_peer(const Call& call) {
  switch (call.item.op) {
    case Operator::sum:
      if (call.offsets != nullptr || nest_of(call.item).rows == 1) return openmp::sum_rows(call);
      return openmp::reduce_nest(call);
    case Operator::product: return openmp::reduce_nest(call);
    case Operator::argmax: return openmp::argmax(call);
    case Operator::mss: return openmp::mss(call);
    case Operator::black_scholes: return openmp::black_scholes(call);
    case Operator::variance: return openmp::variance(call);
    case Operator::backprop: return openmp::backprop(call);
    case Operator::dot: return openmp::dot(call);
    case Operator::statistics: return openmp::statistics(call);
    case Operator::kfusion: return openmp::kfusion(call);
    case Operator::nearest_centre: return openmp::nearest_centre(call);
    case Operator::heat: return openmp::heat(call);
    case Operator::softmax: return openmp::softmax(call);
    case Operator::rms_norm: return openmp::rms_norm(call);
    case Operator::spmv: return openmp::spmv(call);
    case Operator::vector_sum: return openmp::vector_sum(call);
    case Operator::count:
    case Operator::keyed_sum:
    case Operator::masked_keyed_sum: return openmp::keyed(call);
    case Operator::running_sum: return openmp::running_sum(call);
    case Operator::running_max: return openmp::running_max(call);
    case Operator::ema: return openmp::ema(call);
    case Operator::drawdown: return openmp::drawdown(call);
    case Operator::filter: return openmp::filter(call);
    case Operator::masked_sum: return openmp::masked_sum(call);
    case Operator::masked_mean: return openmp::masked_mean(call);
    case Operator::sort: return openmp::sort(call);
    case Operator::top_k: return openmp::top_k(call);
    case Operator::median: return openmp::median(call);
    case Operator::group_sum: return openmp::group_sum(call);
    case Operator::job: return openmp::job(call);
  }
  return {};
}

std::string openmp_version() {
  return std::to_string(_OPENMP) + ", " + std::to_string(openmp::thread_count()) +
         " threads, -O3 -march=" SEGFOLD_PEER_ARCH;
}

}  // namespace segfold::bench
