// The forms family. Each case is ragged, and its yardstick is the same job on a regular array.
#include "bench/workloads/forms.hpp"

#include "bench/suite/typed.hpp"

namespace segfold::bench {
namespace {

using workloads::Form;
using workloads::Series;
using workloads::Vectors;

/// Stand-ins for extents.
constexpr std::int64_t per_element = -1;
constexpr std::int64_t per_row = -2;

/// `job(form, arrays...)`, whose parameters after the first are `Arrays`. Each element takes
/// `width` values of the data.
template <class... Arrays>
void add_job(const Family& family, Job job, auto function, Case pattern, std::int64_t width = 1) {
  const auto traced = [=](bool is_ragged) {
    return lazily([=] {
      return jit([&](Segments rows, Arrays... arrays) {
        return function(Form{rows, is_ragged}, arrays...);
      });
    });
  };
  pattern.op = Operator::job;
  pattern.job = job;
  pattern.workload = traced(true);
  pattern.yardstick = {"regular", traced(false)};
  pattern.memory_bound = false;
  const std::int64_t elements = std::max<std::int64_t>(family.elements() / width, 2);
  for (const bool is_skewed : {false, true}) {
    for (const std::int64_t listed : {4, 30, 1000, 0}) {
      Case item = pattern;
      // Half of the data is one row of two, or a giant among short ones.
      const bool is_half = listed == 0;
      item.length = is_half && !is_skewed ? elements / 2
                                          : std::min(family.draw(is_half ? 8 : listed), elements);
      item.segments = elements / item.length;
      const std::int64_t count = item.segments * item.length;
      const Lengths lengths = !is_skewed ? Lengths::equal
                              : is_half  ? Lengths::giant
                                         : Lengths::zipf;
      item.offsets = {Type::i32,
                      {item.segments + 1},
                      offsets(lengths, item.segments, count, family.options.seed % 1024)};
      for (auto* operands : {&item.inputs, &item.outputs}) {
        for (Operand& operand : *operands) {
          std::int64_t& extent = operand.extents[0];
          extent = extent == per_element ? count : extent == per_row ? item.segments : extent;
        }
      }
      family.add(item, std::string(job_names[static_cast<int>(job)]) +
                           (is_skewed ? "/skewed-" : "/equal-") +
                           (is_half ? "half" : std::to_string(item.length)) + "/" +
                           std::to_string(count));
    }
  }
}

Operand floats(std::vector<std::int64_t> extents, int stream = 0) {
  return {Type::f32, std::move(extents), levels(Type::f32, -31.0 / 32, 1.0 / 16, 32, stream)};
}

Case shaped(std::vector<Operand> inputs, Operand output, Tolerance tolerance = {1e-4, 1e-4}) {
  return {.workload = {},
          .inputs = std::move(inputs),
          .outputs = {std::move(output)},
          .tolerance = tolerance};
}

}  // namespace

void add_forms(const Family& family) {
  using namespace workloads;
  const auto reduces = [&](Job job, OfSeries<0> of_row) {
    add_job<Series>(
        family, job, [=](Form form, Series x) { return map(form.rows(x), of_row); },
        shaped({floats({per_element})}, floats({per_row})));
  };
  const auto maps = [&](Job job, OfSeries<1> of_row) {
    add_job<Series>(
        family, job, [=](Form form, Series x) { return concat(map(form.rows(x), of_row)); },
        shaped({floats({per_element})}, floats({per_element})));
  };
  reduces(Job::tail_sum, tail_sum);
  reduces(Job::variation, variation);
  reduces(Job::cut, masked_sum);
  reduces(Job::drawdown, drawdown);
  reduces(Job::cross_entropy, cross_entropy);
  maps(Job::softmax, [](const Series& x) -> Series { return softmax(x); });
  maps(Job::layer_norm, layer_norm);
  maps(Job::forward_fill, forward_fill);
  maps(Job::moving_average, moving_average);
  add_job<Series>(
      family, Job::histogram, [](Form form, Series x) { return map(form.rows(x), histogram); },
      shaped({floats({per_element})}, {Type::i32, {per_row, histogram_bins}}));

  constexpr std::int64_t width = 128;
  add_job<Vectors, Vectors, Vectors>(
      family, Job::attention,
      [](Form form, Vectors keys, Vectors values, Vectors queries) {
        return map(form.rows(keys), form.rows(values), queries, attend);
      },
      shaped({floats({per_element, width}), floats({per_element, width}, 1),
              floats({per_row, width}, 2)},
             floats({per_row, width}), {1e-3, 1e-3}),
      width);

  constexpr std::int64_t embedding = 64;
  const std::int64_t words = std::max<std::int64_t>(family.elements() / embedding / 2, 1);
  add_job<Array<int, 1>, Vectors>(
      family, Job::embedding_bag,
      [](Form form, Array<int, 1> indices, Vectors table) {
        return map(form.rows(indices), [&](auto bag) { return reduce(table[bag], add); });
      },
      shaped(
          {{Type::i32, {per_element}, keys(Keys::uniform, 0, words)}, floats({words, embedding})},
          floats({per_row, embedding})),
      embedding / 4);
}

}  // namespace segfold::bench
