// Reductions in loop nests (Xu et al., PMAM 2014), columns, and Backprop.
#include "bench/workloads/axes.hpp"

#include <algorithm>

#include "bench/suite/typed.hpp"

namespace segfold::bench {
namespace {

using Shape = std::vector<std::int64_t>;

/// A shape of 2^26 elements, brought to the family's size by its longest axes.
Shape resized(const Family& family, Shape shape) {
  for (int size = usual_size; size != family.size; size += size < family.size ? 1 : -1) {
    std::int64_t& longest = *std::max_element(shape.begin(), shape.end());
    longest = size < family.size ? longest * 2 : longest / 2;
  }
  std::int64_t others = 1;
  const auto longest = std::max_element(shape.begin(), shape.end());
  for (std::int64_t& extent : shape) {
    if (&extent != &*longest) others *= extent = family.draw(extent);
  }
  *longest = std::max<std::int64_t>(family.elements() / others, 1);
  return shape;
}

template <class T, int Rank, std::size_t Count, class Op>
void add_along(const Family& family, const std::vector<Shape>& shapes, Axes<Count> over, Op op) {
  constexpr Type type = type_of<T>;
  const bool sums = std::is_same_v<const Op, decltype(add)>;
  const auto workload = lazily([=] { return workloads::along<T, Rank>(over, op); });
  for (const Shape& shape : shapes) {
    Operand result{type, {}};
    std::string position;
    for (int axis = 0; axis < Rank; ++axis) {
      if (std::count(over.list.begin(), over.list.end(), axis) == 0) {
        result.extents.push_back(shape[axis]);
      } else {
        position += "kji"[axis];
      }
    }
    if (Rank < 3) position = Rank == 1 ? "flat" : "columns";
    const Operand input{type, shape, sums ? summable(type) : levels(type, -1, 2, 2)};
    family.add({.op = sums ? Operator::sum : Operator::product,
                .workload = workload,
                .inputs = {input},
                .outputs = {result},
                .segments = result.size(),
                .length = input.size() / result.size(),
                .axes = over.to_vector()},
               std::string(name_of(type)) + "/" + position + "/" + shape_name(shape));
  }
}

template <class T, class Op>
void add_positions(const Family& family, std::vector<Shape> shapes, Op op) {
  for (Shape& shape : shapes) shape = resized(family, shape);
  for (const int axis : {0, 1, 2}) add_along<T, 3>(family, shapes, axes(axis), op);
  for (const auto pair : {axes(0, 1), axes(1, 2), axes(0, 2)})
    add_along<T, 3>(family, shapes, pair, op);
  add_along<T, 3>(family, shapes, axes(0, 1, 2), op);
  add_along<T, 1>(family, {{family.draw(family.elements())}}, axes(0), op);
}

}  // namespace

void add_axes(const Family& family) {
  const Shape cube = {1024, 1024, 64};
  add_positions<float>(
      family, {{1 << 20, 2, 32}, {2, 1 << 20, 32}, {2, 32, 1 << 20}, cube, {64, 1024, 1024}}, add);

  std::vector<Shape> matrices;
  for (const std::int64_t listed : {2, 3, 16, 100, 4096}) {
    const std::int64_t width = std::min(family.draw(listed), family.elements() / 2);
    matrices.push_back({family.elements() / width, width});
  }
  add_along<float, 2>(family, matrices, axes(0), add);

  constexpr std::int64_t hidden = 16;
  const std::int64_t inputs = family.draw(family.elements() / hidden);
  family.add({.op = Operator::backprop,
              .workload = lazily(workloads::backprop),
              .inputs = {{Type::f32, {inputs + 1, hidden}, summable(Type::f32)},
                         {Type::f32, {inputs}, levels(Type::f32, -0x1p-10, 0x1p-14, 33, 1)}},
              .outputs = {{Type::f32, {hidden}}},
              .segments = hidden,
              .length = inputs,
              .tolerance = {1e-5}},
             "f32/" + shape_name({inputs, hidden}));

  add_positions<float>(family, {cube}, multiply);
  add_positions<int>(family, {cube}, add);
  add_positions<int>(family, {cube}, multiply);
  add_positions<double>(family, {cube}, add);
  add_positions<double>(family, {cube}, multiply);
}

}  // namespace segfold::bench
