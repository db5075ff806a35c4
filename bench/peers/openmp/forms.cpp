// The jobs of the forms family, each as a plain loop over rows.
#include "bench/peers/openmp/loops.hpp"

namespace segfold::bench::openmp {
namespace {

/// The sum is a double, so that it stays right over half of the data.
template <class Term>
double total(Index begin, Index end, Term term) {
  return sum_over(std::true_type{}, begin, end, [=](Index i) { return double(term(i)); });
}

float greatest(const float* x, Index begin, Index end) {
  return begin < end ? *std::max_element(x + begin, x + end) : 0;
}

void attend(const Call& call, Index row, Index begin, Index end) {
  const Index width = call.item.inputs[0].extents[1];
  const float* query = call.input<float>(2) + row * width;
  float* out = call.output<float>() + row * width;
  thread_local std::vector<float> scores;
  scores.resize(end - begin);
  for (Index i = begin; i < end; ++i) {
    const float* key = call.input<float>(0) + i * width;
    scores[i - begin] =
        sum_over(std::true_type{}, 0, width, [=](Index j) { return key[j] * query[j]; });
  }
  const float most = greatest(scores.data(), 0, end - begin);
  double sum = 0;
  for (float& score : scores) sum += score = std::exp(score - most);
  std::fill_n(out, width, 0);
  for (Index i = begin; i < end; ++i) {
    const float* value = call.input<float>(1) + i * width;
    const float weight = scores[i - begin] / sum;
    for (Index j = 0; j < width; ++j) out[j] += weight * value[j];
  }
}

}  // namespace

Variants job(const Call& call) {
  const auto* x = call.input<float>();
  auto* y = call.output<float>();
  const auto each_row = [&](auto body) {
    return each_schedule(
        call, [=, rows = rows_of(call)](Schedule schedule) { for_rows(rows, schedule, body); });
  };
  switch (call.item.job) {
    case Job::cut: return masked_sum(call);
    case Job::drawdown: return drawdown(call);
    case Job::softmax: return softmax(call);
    case Job::tail_sum:
      return each_row([=](Index row, Index begin, Index end) {
        y[row] = total(begin + 1, end, [=](Index i) { return x[i]; });
      });
    case Job::variation:
      return each_row([=](Index row, Index begin, Index end) {
        y[row] = total(begin + 1, end, [=](Index i) { return std::abs(x[i] - x[i - 1]); });
      });
    case Job::cross_entropy:
      return each_row([=](Index row, Index begin, Index end) {
        const float most = greatest(x, begin, end);
        const double sum = total(begin, end, [=](Index i) { return std::exp(x[i] - most); });
        y[row] = begin < end ? most + std::log(float(sum)) - x[begin + (end - begin) / 2] : 0;
      });
    case Job::layer_norm:
      return each_row([=](Index, Index begin, Index end) {
        const auto count = double(end - begin);
        const float mean = total(begin, end, [=](Index i) { return x[i]; }) / count;
        const float variance =
            total(begin, end, [=](Index i) { return (x[i] - mean) * (x[i] - mean); }) / count;
        const float scale = 1 / std::sqrt(variance + 0.01f);
        for (Index i = begin; i < end; ++i) y[i] = (x[i] - mean) * scale;
      });
    case Job::forward_fill:
      return each_row([=](Index, Index begin, Index end) {
        float last = 0;
        for (Index i = begin; i < end; ++i) y[i] = last = is_kept(x[i]) ? x[i] : last;
      });
    case Job::moving_average:
      return each_row([=](Index, Index begin, Index end) {
        for (Index i = begin; i < end; ++i) {
          const Index first = std::max(i + 1 - workloads::window, begin);
          y[i] = sum_over(std::false_type{}, first, i + 1, [=](Index j) { return x[j]; }) /
                 float(i + 1 - first);
        }
      });
    case Job::histogram:
      return each_row([=, counts = call.output<int>()](Index row, Index begin, Index end) {
        constexpr int bins = workloads::histogram_bins;
        std::fill_n(counts + row * bins, bins, 0);
        for (Index i = begin; i < end; ++i) ++counts[row * bins + int((x[i] + 1) * (bins / 2.f))];
      });
    case Job::attention:
      return each_row([call](Index row, Index begin, Index end) { attend(call, row, begin, end); });
    case Job::embedding_bag:
      return each_row([y, indices = call.input<int>(0), table = call.input<float>(1),
                       width = call.item.outputs[0].extents[1]](Index row, Index begin, Index end) {
        float* out = y + row * width;
        std::fill_n(out, width, 0);
        for (Index i = begin; i < end; ++i) {
          const float* word = table + indices[i] * width;
#pragma omp simd
          for (Index j = 0; j < width; ++j) out[j] += word[j];
        }
      });
  }
  return {};
}

}  // namespace segfold::bench::openmp
