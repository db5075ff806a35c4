// Odd row lengths, a misaligned pointer, and narrow and wide types.
#include "bench/suite/typed.hpp"
#include "bench/workloads/axes.hpp"

namespace segfold::bench {
namespace {

/// Every type reads the same number of bytes.
template <class T>
void add_awkward_rows(const Family& family, const std::vector<std::int64_t>& lengths,
                      int skip = 0) {
  static const auto sum_workload = lazily([] { return workloads::along<T, 2>(axes(1), sum); });
  static const auto argmax_workload =
      lazily([] { return workloads::along<T, 2>(axes(1), argmax); });
  static const auto variance_workload =
      lazily([] { return workloads::along<T, 2>(axes(1), variance); });

  constexpr Type type = type_of<T>;
  const auto add_rows = [&](Operator op, const auto& workload, const Source& source, Type result,
                            Tolerance tolerance) {
    for (const std::int64_t length : lengths) {
      Case item = row_case(op, workload, type, source, result, family.elements() * 4 / sizeof(T),
                           family.draw(length));
      item.inputs[0].skip = skip;
      item.tolerance = tolerance;
      family.add(item, std::string(name_of(type)) + (skip == 0 ? "/" : "-misaligned/") +
                           shape_name(item.inputs[0].extents));
    }
  };
  add_rows(Operator::sum, sum_workload, summable(type), is_float(type) ? type : Type::u64, {});
  add_rows(Operator::argmax, argmax_workload, distinct(type), Type::i64, {});
  add_rows(Operator::variance, variance_workload, distinct(type), is_float(type) ? type : Type::f64,
           type == Type::f64 ? Tolerance{1e-9, 1e-15} : Tolerance{2e-3, 1e-6});
}

}  // namespace

void add_awkward(const Family& family) {
  add_awkward_rows<float>(family, {3, 5, 7, 17, 33, 100, 129, 702, 1000, 4097, 1'000'000});
  add_awkward_rows<float>(family, {16, 128, 4096}, 1);
  add_awkward_rows<std::uint8_t>(family, {17, 702, 1'000'000});
  add_awkward_rows<Half>(family, {17, 702, 1'000'000});
  add_awkward_rows<double>(family, {3, 17, 702, 1'000'000});
}

}  // namespace segfold::bench
