// The scan and filter families.
#include "bench/workloads/series.hpp"

#include "bench/suite/typed.hpp"
#include "bench/workloads/ragged.hpp"

namespace segfold::bench {
namespace {

constexpr Distribution around_8 = {"uniform-8", Lengths::uniform, 8};
constexpr Distribution around_200 = {"uniform-200", Lengths::uniform, 200};

/// Adds the cases of one function of a series. Its results have the rank `Rank`.
template <int Rank>
struct SeriesCases {
  const Family& family;
  Operator op;
  workloads::OfSeries<Rank> function;
  Source source;
  Tolerance tolerance = {};
  workloads::OfSeries<Rank> unmasked = nullptr;

  const SeriesCases& flat() const {
    Case item = blank(workloads::on_flat<Rank>, {family.elements()});
    add(item, {}, "f32/" + std::to_string(item.length));
    return *this;
  }

  const SeriesCases& rows(std::int64_t listed) const {
    const std::int64_t length = std::min(family.draw(listed), family.elements());
    Case item = blank(workloads::on_rows<Rank>, {family.elements() / length, length});
    add(item, {item.segments}, "f32/" + shape_name(item.inputs[0].extents));
    return *this;
  }

  const SeriesCases& ragged(const Distribution& distribution) const {
    Case item = blank(workloads::on_ragged<Rank>, {family.elements()});
    const std::string detail = family.cut(item, distribution);
    add(item, {item.segments}, detail);
    return *this;
  }

  Case blank(auto layout, const std::vector<std::int64_t>& extents) const {
    Case item{.op = op,
              .workload = lazily([=, traced = function] { return layout(traced); }),
              .inputs = {{Type::f32, extents, source}},
              .outputs = {{Type::f32, extents}},
              .segments = extents.size() == 1 ? 1 : extents[0],
              .length = extents.back(),
              .axes = {static_cast<int>(extents.size()) - 1},
              .tolerance = tolerance,
              .beside_copy = Rank == 1};
    if (unmasked)
      item.yardstick = {"unmasked", lazily([=, traced = unmasked] { return layout(traced); })};
    return item;
  }

  void add(Case& item, const std::vector<std::int64_t>& reduced, const std::string& detail) const {
    if (Rank == 0) item.outputs[0].extents = reduced;
    family.add(item, detail);
  }
};

}  // namespace

void add_scan(const Family& family) {
  const Source values = summable(Type::f32);
  const SeriesCases<1> sums{family, Operator::running_sum, workloads::running_sum, values};
  sums.flat();
  for (const std::int64_t length : {2, 8, 100, 1000, 100'000}) sums.rows(length);
  for (const std::int64_t listed : {16, 1000}) {
    const std::int64_t width = std::min(family.draw(listed), family.elements());
    const std::vector extents = {family.elements() / width, width};
    family.add({.op = Operator::running_sum,
                .workload = lazily(workloads::column_running_sum),
                .inputs = {{Type::f32, extents, values}},
                .outputs = {{Type::f32, extents}},
                .segments = width,
                .length = extents[0],
                .axes = {0},
                .beside_copy = true},
               "columns/f32/" + shape_name(extents));
  }
  sums.ragged(around_8).ragged(around_200).ragged(zipf_lengths).ragged(giant_lengths);

  SeriesCases<1>{family, Operator::running_max, workloads::running_max, rising()}.flat().ragged(
      around_200);
  SeriesCases<1>{family, Operator::ema, workloads::ema, values, {0, 1e-5}}.flat().ragged(
      around_200);
  SeriesCases<0>{family, Operator::drawdown, workloads::drawdown, rising()}.flat().ragged(
      around_200);
}

void add_filter(const Family& family) {
  const std::int64_t elements = family.elements();
  const std::string flat = "f32/" + std::to_string(elements);
  // Half of these levels are kept, and their sums are exact.
  const Operand values{Type::f32, {elements}, levels(Type::f32, -31.0 / 32, 1.0 / 16, 32)};
  Case item{.op = Operator::filter,
            .workload = lazily(workloads::flat_filter),
            .inputs = {values},
            .outputs = {{Type::f32, {elements}}, {Type::i64, {}}},
            .segments = 1,
            .length = elements,
            .beside_copy = true};
  family.add(item, flat);
  item.workload = lazily(workloads::ragged_filter);
  for (const Distribution& distribution : {around_8, around_200}) {
    const std::string detail = family.cut(item, distribution);
    item.outputs[1].extents = item.offsets->extents;
    family.add(item, detail);
  }

  const SeriesCases<0> sums{family, Operator::masked_sum, workloads::masked_sum, values.source,
                            {},     workloads::plain_sum};
  sums.flat().ragged(around_200);
  const SeriesCases<0> means{family,        Operator::masked_mean, workloads::masked_mean,
                             values.source, {1e-4, 1e-7},          workloads::plain_mean};
  means.flat().rows(1000);

  const std::int64_t bins = family.draw(256);
  family.add({.op = Operator::masked_keyed_sum,
              .workload = lazily(workloads::masked_keyed_sum),
              .inputs = {{Type::i32, {elements}, keys(Keys::uniform, elements, bins)},
                         {Type::f32, {elements}, levels(Type::f32, -31.0 / 32, 1.0 / 16, 32, 1)}},
              .outputs = {{Type::f32, {bins}}},
              .segments = bins,
              .length = elements / bins,
              .count = bins,
              .yardstick = {"unmasked", lazily([] { return workloads::keyed_sum(); })}},
             flat + "/" + std::to_string(bins) + "-bins");
}

}  // namespace segfold::bench
