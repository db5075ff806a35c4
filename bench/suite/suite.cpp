#include "bench/suite/suite.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "bench/suite/family.hpp"

namespace segfold::bench {

std::int64_t Family::draw(std::int64_t listed) const {
  if (options.seed == 0) return listed;
  const std::int64_t drawn =
      std::llround(listed * std::exp2(random_unit(options.seed, listed) - 0.5));
  return std::max(drawn, std::min<std::int64_t>(listed, 2));  // an axis of 1 is no axis
}

std::string Family::cut(Case& item, const Distribution& distribution) const {
  const std::int64_t count = item.inputs[0].extents[0];
  item.length = distribution.mean;
  // Drawn as a multiple, since the mean need not be whole.
  item.segments = std::max<std::int64_t>(count * 64 / draw(64 * distribution.mean), 1);
  item.offsets = {Type::i32,
                  {item.segments + 1},
                  offsets(distribution.lengths, item.segments, count, options.seed % 1024)};
  return std::string(distribution.name) + "/" + std::to_string(count);
}

void Family::add(Case item, const std::string& detail) const {
  item.family = name;
  item.size = size;
  item.name = item.family + "/" + std::string(name_of(item.op)) + "/" + detail;
  const auto same_name = [&](const Case& other) { return other.name == item.name; };
  if (std::none_of(cases.begin(), cases.end(), same_name)) cases.push_back(std::move(item));
}

std::function<const Workload&()> once(std::function<Workload()> trace) {
  struct State {
    std::mutex mutex;
    std::optional<Workload> workload;
  };
  return [trace = std::move(trace), state = std::make_shared<State>()]() -> const Workload& {
    const std::lock_guard lock(state->mutex);
    if (!state->workload) state->workload = trace();
    return *state->workload;
  };
}

std::string shape_name(const std::vector<std::int64_t>& extents) {
  std::string name;
  for (const std::int64_t extent : extents)
    name += (name.empty() ? "" : "x") + std::to_string(extent);
  return name;
}

Case row_case(Operator op, std::function<const Workload&()> workload, Type type, Source source,
              Type result, std::int64_t elements, std::int64_t length) {
  length = std::min(length, elements);
  const std::int64_t rows = elements / length;
  return {.op = op,
          .workload = std::move(workload),
          .inputs = {{type, {rows, length}, std::move(source)}},
          .outputs = {{result, {rows}}},
          .segments = rows,
          .length = length,
          .axes = {1}};
}

std::vector<Case> suite(const SuiteOptions& options) {
  std::vector<Case> cases;
  const auto add = [&](std::string_view name, void (*add_cases)(const Family&),
                       const std::vector<int>& sizes) {
    for (const int size : sizes) add_cases({name, size, options, cases});
  };
  const auto chosen_or = [&](const std::vector<int>& own) {
    return options.sizes.empty() ? own : options.sizes;
  };
  add("regular", add_regular, chosen_or({usual_size, 28}));
  add("awkward", add_awkward, chosen_or({usual_size}));
  add("axes", add_axes, chosen_or({usual_size}));
  add("fused", add_fused, chosen_or({usual_size}));
  add("ragged", add_ragged, chosen_or({usual_size}));
  add("keyed", add_keyed, chosen_or({usual_size}));
  add("scan", add_scan, chosen_or({usual_size}));
  add("filter", add_filter, chosen_or({usual_size}));
  add("order", add_order, chosen_or({25}));
  add("groups", add_groups, chosen_or({25}));
  add("forms", add_forms, chosen_or({24}));

  constexpr int largest_small_size = 18;
  std::vector<int> small_sizes = chosen_or({10, largest_small_size});
  std::erase_if(small_sizes, [](int size) { return size > largest_small_size; });
  add("small", add_regular, small_sizes);
  for (Case& item : cases) item.memory_bound &= item.family != "small";
  return cases;
}

}  // namespace segfold::bench
