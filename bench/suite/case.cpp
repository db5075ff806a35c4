#include "bench/suite/case.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace segfold::bench {
namespace {

std::int64_t bytes_of(const std::vector<Operand>& operands) {
  std::int64_t bytes = 0;
  for (const Operand& operand : operands) bytes += operand.bytes();
  return bytes;
}

}  // namespace

std::int64_t Operand::size() const {
  return std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies());
}

std::int64_t Case::read_bytes() const {
  return bytes_of(inputs) + (offsets ? offsets->bytes() : 0);
}

std::int64_t Case::written_bytes() const {
  return bytes_of(outputs) - (op == Operator::filter ? outputs[0].bytes() / 2 : 0);
}

Nest nest_of(const Case& item) {
  const auto& extents = item.inputs[0].extents;
  int axis = static_cast<int>(extents.size()) - 1;
  const auto merge_run = [&](bool reduced) {
    std::int64_t extent = 1;
    while (axis >= 0 && (std::count(item.axes.begin(), item.axes.end(), axis) > 0) == reduced) {
      extent *= extents[axis--];
    }
    return extent;
  };
  Nest nest;
  nest.inner = merge_run(true);
  nest.columns = merge_run(false);
  nest.rows = merge_run(true);
  nest.outer = merge_run(false);
  if (nest.rows == 1) nest.columns *= std::exchange(nest.outer, 1);
  return nest;
}

}  // namespace segfold::bench
