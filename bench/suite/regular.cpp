// The published operators at every power-of-two row length: the regular and small families.
#include <algorithm>

#include "bench/suite/typed.hpp"
#include "bench/workloads/published.hpp"

namespace segfold::bench {
namespace {

/// From one row to rows of one element.
template <class MakeCase>
void add_every_length(const Family& family, std::int64_t elements, const MakeCase& make_case) {
  for (std::int64_t length = elements; length >= 1; length /= 2) {
    const Case item = make_case(std::min(family.draw(length), elements));
    family.add(item, std::string(name_of(item.inputs[0].element.type)) + "/" +
                         shape_name({item.segments, item.length}));
  }
}

}  // namespace

void add_regular(const Family& family) {
  static const auto sum_workload = lazily(workloads::row_sum);
  static const auto argmax_workload = lazily(workloads::row_argmax<int>);
  static const auto mss_workload = lazily(workloads::row_mss);
  static const auto options_workload = lazily(workloads::black_scholes);

  const auto add_rows = [&](Operator op, const auto& workload, const Source& source, Type result) {
    add_every_length(family, family.elements(), [&](std::int64_t length) {
      return row_case(op, workload, Type::i32, source, result, family.elements(), length);
    });
  };
  add_rows(Operator::sum, sum_workload, summable(Type::i32), Type::i32);
  add_rows(Operator::mss, mss_workload, summable(Type::i32), Type::i32);
  add_rows(Operator::argmax, argmax_workload, distinct(Type::i32), Type::i64);

  Family priced = family;
  if (family.options.shrink_compute_bound) {
    priced.size = std::max(family.size - 6, std::min(family.size, 20));
  }
  add_every_length(priced, priced.elements(), [&](std::int64_t days) {
    const std::int64_t rows = priced.elements() / days;
    return Case{.op = Operator::black_scholes,
                .workload = options_workload,
                .inputs = {{Type::f64, {rows}, levels(Type::f64, 0.01, 1e-5, 9000)},
                           {Type::f64, {rows}, levels(Type::f64, 0.1, 1e-4, 4000, 1)}},
                .outputs = {{Type::f64, {rows}}},
                .segments = rows,
                .length = days,
                .count = days,
                .tolerance = {1e-8, 1e-8},
                .memory_bound = false};
  });
}

}  // namespace segfold::bench
