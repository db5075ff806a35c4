#include "tests/property/resize.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <set>

namespace segfold::test {
namespace {

void resize_array(Input& input, std::int64_t from, std::int64_t to, Elements elements) {
  dynamic::View& view = input.view;
  std::vector<int> order(view.rank);
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(order, {}, [&](int axis) { return std::abs(view.strides[axis]); });
  std::int64_t old_span = 1;
  std::int64_t span = 1;
  std::int64_t start = 0;
  for (const int axis : order) {
    std::int64_t& extent = view.extents[axis];
    std::int64_t& stride = view.strides[axis];
    const std::int64_t step =
        stride == 0 ? 0 : span + std::max<std::int64_t>(std::abs(stride) - old_span, 0);
    old_span += std::abs(stride) * std::max<std::int64_t>(extent - 1, 0);
    if (extent == from) extent = to;
    const std::int64_t reach = step * std::max<std::int64_t>(extent - 1, 0);
    span += reach;
    start += stride < 0 ? reach : 0;
    stride = stride < 0 ? -step : step;
  }
  if (elements == Elements::none) return;
  // Sixteen elements more or less leave the alignment as it is.
  start += (input.start / view.element.bytes - start) & 15;
  input.start = start * view.element.bytes;
  const std::vector<std::byte> old = input.bytes;
  input.bytes.resize((span + 15) * view.element.bytes);
  for (std::size_t at = old.size(); at < input.bytes.size(); ++at)
    input.bytes[at] = old[at % old.size()];
}

void resize_segments(Input& input, std::int64_t from, std::int64_t to) {
  const int bytes = input.view.element.bytes;
  const auto replaced = [&](std::int64_t size) { return size == from ? to : size; };
  const std::int64_t count = replaced(input.view.extents[0] - 1);
  const std::int64_t last = replaced(input.scalar.as<std::int64_t>());
  std::int64_t first = 0;
  std::memcpy(&first, input.bytes.data(), bytes);
  first = std::min(first, last);
  input.view.extents[0] = count + 1;
  input.scalar = Literal::of(last);
  input.bytes.resize((count + 1) * bytes);
  for (std::int64_t at = 0; at <= count; ++at) {
    // Each is longer than the one before.
    const double share = at == count ? 1 : double(at) / double(count);
    const auto offset = first + static_cast<std::int64_t>(double(last - first) * share * share);
    std::memcpy(&input.bytes[at * bytes], &offset, bytes);
  }
}

}  // namespace

std::vector<std::int64_t> sizes_in(const std::vector<Input>& inputs) {
  std::set<std::int64_t> sizes;
  for (const Input& input : inputs) {
    if (input.kind == Input::Kind::array) {
      sizes.insert(input.view.extents.begin(), input.view.extents.begin() + input.view.rank);
      continue;
    }
    sizes.insert(input.scalar.as<std::int64_t>());
    if (input.kind != Input::Kind::scalar) sizes.insert(input.view.extents[0] - 1);
  }
  return {sizes.begin(), sizes.end()};
}

std::vector<Input> resized(std::vector<Input> inputs, std::int64_t from, std::int64_t to,
                           Elements elements) {
  for (Input& input : inputs) {
    if (input.kind == Input::Kind::array) {
      resize_array(input, from, to, elements);
    } else if (input.kind != Input::Kind::scalar) {
      resize_segments(input, from, to);
    } else if (input.scalar.as<std::int64_t>() == from) {
      input.scalar = Literal::of(to);
    }
  }
  return inputs;
}

}  // namespace segfold::test
