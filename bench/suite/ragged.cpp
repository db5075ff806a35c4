// The ragged and keyed families.
#include "bench/workloads/ragged.hpp"

#include <algorithm>

#include "bench/suite/typed.hpp"

namespace segfold::bench {
namespace {

constexpr Distribution distributions[] = {{"uniform-2", Lengths::uniform, 2},
                                          {"uniform-16", Lengths::uniform, 16},
                                          {"uniform-1000", Lengths::uniform, 1000},
                                          zipf_lengths,
                                          giant_lengths,
                                          {"mostly-empty", Lengths::mostly_empty, 2}};

/// The output of `pattern` gets a first axis with one entry per segment or per element.
void add_distributions(const Family& family, const Case& pattern) {
  const std::int64_t elements = pattern.inputs[0].extents[0];
  for (const Distribution& distribution : distributions) {
    Case item = pattern;
    const std::string detail = family.cut(item, distribution);
    auto& extents = item.outputs[0].extents;
    extents.insert(extents.begin(), item.op == Operator::softmax ? elements : item.segments);
    family.add(item, detail);
  }
}

}  // namespace

void add_ragged(const Family& family) {
  const std::int64_t elements = family.elements();
  const Operand floats{Type::f32, {elements}, summable(Type::f32)};
  const Operand distinct_floats{Type::f32, {elements}, distinct(Type::f32)};
  const Operand one_float{Type::f32, {}};
  add_distributions(family,
                    {Operator::sum, lazily(workloads::ragged_sum<1>), {floats}, {one_float}});
  add_distributions(
      family,
      {Operator::argmax, lazily(workloads::ragged_argmax), {distinct_floats}, {{Type::i64, {}}}});
  add_distributions(family, {Operator::mss,
                             lazily(workloads::ragged_mss),
                             {{Type::i32, {elements}, summable(Type::i32)}},
                             {{Type::i32, {}}}});
  add_distributions(family, {.op = Operator::softmax,
                             .workload = lazily(workloads::ragged_softmax),
                             .inputs = {distinct_floats},
                             .outputs = {one_float},
                             .tolerance = {1e-3},
                             .calls_exp = true});

  const std::int64_t nonzeros = elements / 2;
  const std::int64_t columns = elements / 64;
  add_distributions(family,
                    {.op = Operator::spmv,
                     .workload = lazily(workloads::spmv),
                     .inputs = {{Type::f32, {nonzeros}, floats.source},
                                {Type::i32, {nonzeros}, keys(Keys::uniform, nonzeros, columns)},
                                {Type::f32, {columns}, summable(Type::f32, 1)}},
                     .outputs = {one_float},
                     .memory_bound = false});

  constexpr std::int64_t width = 48;
  add_distributions(family, {Operator::vector_sum,
                             lazily(workloads::ragged_sum<2>),
                             {{Type::f32, {elements / width, width}, floats.source}},
                             {{Type::f32, {width}}}});
}

void add_keyed(const Family& family) {
  static const auto counts = lazily(workloads::key_counts);
  static const auto ordered_sums = lazily([] { return workloads::keyed_sum(); });
  static const auto unordered_sums = lazily([] { return workloads::keyed_sum(any_order); });
  constexpr std::pair<const char*, Keys> orders[] = {
      {"uniform", Keys::uniform}, {"sorted", Keys::sorted}, {"equal", Keys::equal}};

  const std::int64_t elements = family.elements();
  for (const std::int64_t listed : {1 << 8, 1 << 16, 1 << 22}) {
    const std::int64_t bins = std::min(family.draw(listed), elements);
    for (const auto& [order_name, order] : orders) {
      const std::string detail = std::string(order_name) + "/" + std::to_string(elements) + "/" +
                                 std::to_string(bins) + "-bins";
      Case item{.op = Operator::count,
                .workload = counts,
                .inputs = {{Type::i32, {elements}, keys(order, elements, bins)}},
                .outputs = {{Type::i32, {bins}}},
                .segments = bins,
                .length = elements / bins,
                .count = bins,
                .memory_bound = listed == 1 << 8};
      family.add(item, detail);

      item.op = Operator::keyed_sum;
      item.workload = ordered_sums;
      item.inputs.push_back({Type::f32, {elements}, summable(Type::f32, 1)});
      item.outputs[0].element = Type::f32;
      family.add(item, detail);

      item.workload = unordered_sums;
      item.any_order = true;
      family.add(item, detail + "/any-order");
    }
  }
}

}  // namespace segfold::bench
