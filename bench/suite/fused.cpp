#include "bench/workloads/fused.hpp"

#include <algorithm>
#include <cmath>

#include "bench/suite/typed.hpp"

namespace segfold::bench {
namespace {

/// `adjust` turns a reduction of one matrix into the case.
template <class Adjust>
void add_fused_rows(const Family& family, Operator op,
                    const std::function<const Workload&()>& workload, const Source& source,
                    const Adjust& adjust) {
  for (const std::int64_t length : {8, 32, 128, 1024, 4096, 1 << 15, 1 << 17}) {
    Case item = row_case(op, workload, Type::f32, source, Type::f32, family.elements(),
                         family.draw(length));
    adjust(item);
    family.add(item, "f32/" + shape_name(item.inputs[0].extents));
  }
}

void add_kfusion(const Family& family) {
  const std::int64_t pixel_count = family.elements() * 4 / sizeof(workloads::Pixel);
  const std::int64_t width = family.draw(std::llround(std::sqrt(pixel_count * 4.0 / 3)));
  const std::int64_t height = pixel_count / width;
  family.add(
      {.op = Operator::kfusion,
       .workload = lazily(workloads::kfusion),
       .inputs =
           {{element_type_of<workloads::Pixel>, {height, width}, pixels(), 0, width + width / 4}},
       .outputs = {{Type::f32, {workloads::tracking_sums}}},
       .segments = 1,
       .length = height * width,
       .tolerance = {1e-3}},
      "f32/" + shape_name({height, width}));
}

/// Whole coordinates make every distance exact, so that all agree on the nearest centre.
void add_nearest_centre(const Family& family) {
  const std::int64_t dimensions = family.draw(34);
  const std::int64_t points = std::min<std::int64_t>(494'019, family.elements() / dimensions);
  const std::int64_t centres = family.draw(5);
  family.add({.op = Operator::nearest_centre,
              .workload = lazily(workloads::nearest_centre),
              .inputs = {{Type::f32, {points, dimensions}, levels(Type::f32, 0, 1, 64)},
                         {Type::f32, {centres, dimensions}, levels(Type::f32, 0, 1, 64, 1)}},
              .outputs = {{Type::i64, {points}}},
              .segments = points,
              .length = dimensions,
              .memory_bound = false},
             "f32/" + shape_name({points, dimensions, centres}));
}

void add_heat(const Family& family) {
  const std::int64_t side = family.draw(std::llround(std::sqrt(family.elements() / 4)));
  family.add({.op = Operator::heat,
              .workload = lazily(workloads::heat_convergence),
              .inputs = {{Type::f64, {side, side}, distinct(Type::f64)},
                         {Type::f64, {side, side}, summable(Type::f64, 1)}},
              .outputs = {{Type::f64, {}}},
              .segments = 1,
              .length = side * side},
             "f64/" + shape_name({side, side}));
}

}  // namespace

void add_fused(const Family& family) {
  const Source signed_values = summable(Type::f32);
  add_fused_rows(family, Operator::dot, lazily(workloads::row_dot), signed_values, [](Case& item) {
    item.inputs.push_back({Type::f32, item.inputs[0].extents, summable(Type::f32, 1)});
  });
  add_fused_rows(family, Operator::statistics, lazily(workloads::row_statistics),
                 distinct(Type::f32), [](Case& item) {
                   item.outputs.resize(4, item.outputs[0]);
                   item.tolerance = {1e-3, 1e-6};
                 });
  add_fused_rows(family, Operator::softmax, lazily(workloads::row_softmax), distinct(Type::f32),
                 [](Case& item) {
                   item.outputs[0].extents = item.inputs[0].extents;
                   item.tolerance = {1e-3};
                   item.calls_exp = true;
                 });
  add_fused_rows(family, Operator::rms_norm, lazily(workloads::rms_norm), signed_values,
                 [](Case& item) {
                   item.inputs.push_back({Type::f32, {item.length}, summable(Type::f32, 1)});
                   item.outputs[0].extents = item.inputs[0].extents;
                   item.tolerance = {1e-3};
                 });
  add_kfusion(family);
  add_nearest_centre(family);
  add_heat(family);
}

}  // namespace segfold::bench
