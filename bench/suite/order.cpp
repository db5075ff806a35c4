// The order and groups families.
#include "bench/workloads/order.hpp"

#include "bench/suite/typed.hpp"

namespace segfold::bench {

void add_order(const Family& family) {
  const std::int64_t elements = family.elements();
  const auto blank = [&](Operator op, auto trace, const std::vector<std::int64_t>& extents) {
    return Case{.op = op,
                .workload = lazily(trace),
                .inputs = {{Type::f32, extents, distinct(Type::f32)}},
                .outputs = {{Type::f32, extents}},
                .segments = extents.size() == 1 ? 1 : extents[0],
                .length = extents.back(),
                .tolerance = {op == Operator::median ? 1e-6 : 0},
                .memory_bound = false};
  };
  const auto rows_of = [&](std::int64_t listed) {
    const std::int64_t length = std::min(family.draw(listed), elements);
    return std::vector{elements / length, length};
  };

  family.add(
      blank(Operator::sort, [] { return workloads::on_flat<1>(workloads::sorted); }, {elements}),
      "f32/" + std::to_string(elements));
  family.add(
      blank(
          Operator::sort, [] { return workloads::on_rows<1>(workloads::sorted); }, rows_of(32)),
      "f32/" + shape_name(rows_of(32)));
  for (const auto& [wanted, length] : {std::pair{8, 64}, {50, 50'257}}) {
    const std::int64_t k = std::min<std::int64_t>(wanted, rows_of(length)[1] - 1);
    Case top = blank(
        Operator::top_k, [k] { return workloads::row_top(k); }, rows_of(length));
    top.outputs[0].extents[1] = k;
    top.yardstick = {"sum", lazily([k] { return workloads::row_sums_as_top(k); })};
    family.add(top, std::to_string(k) + "/f32/" + shape_name(rows_of(length)));
  }
  for (const Distribution& distribution : {Distribution{"uniform-8", Lengths::uniform, 8},
                                           {"uniform-200", Lengths::uniform, 200},
                                           zipf_lengths}) {
    Case item = blank(Operator::sort, [] { return workloads::on_ragged<1>(workloads::sorted); },
                      {elements});
    const std::string detail = family.cut(item, distribution);
    family.add(item, detail);

    item.op = Operator::top_k;
    item.workload = lazily([] { return workloads::ragged_top(4); });
    item.outputs[0].extents = {item.segments, 4};
    family.add(item, "4/" + detail);

    item.op = Operator::median;
    item.workload = lazily([] { return workloads::on_ragged<0>(workloads::middle); });
    item.outputs[0].extents = {item.segments};
    item.tolerance = {1e-6};
    family.add(item, detail);
  }
}

void add_groups(const Family& family) {
  const std::int64_t elements = family.elements();
  for (const std::int64_t listed : {10, 1'000, 100'000, 1'000'000, 10'000'000}) {
    const std::int64_t count = std::min(family.draw(listed), elements);
    family.add({.op = Operator::group_sum,
                .workload = lazily(workloads::group_sums),
                .inputs = {{Type::i64, {elements}, sparse_keys(count)},
                           {Type::f32, {elements}, summable(Type::f32, 1)}},
                .outputs = {{Type::i64, {count}}, {Type::f32, {count}}},
                .segments = count,
                .length = elements / count,
                .memory_bound = false},
               std::to_string(elements) + "/" + std::to_string(count) + "-keys");
  }
}

}  // namespace segfold::bench
