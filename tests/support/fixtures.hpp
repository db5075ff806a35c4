// All that a test of kernels needs.
#pragma once

#include <optional>
#include <string>

#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/guarded.hpp"
#include "tests/support/programs.hpp"
#include "tests/support/reference.hpp"

/// Runs the rest of a test case once for each of a list of devices, which it calls `device`.
#define ON_EACH(...)                                                  \
  const ::segfold::Device device = GENERATE(from_range(__VA_ARGS__)); \
  CAPTURE(device)

namespace segfold::test {

using Strategies = std::vector<Strategy>;

Plan::Stage first_stage(const auto& program, const auto&... arguments) {
  return program.explain(arguments...).stages.at(0);
}

/// Without its prefix.
inline std::string last_kernel(const Plan::Stage& stage) {
  return stage.kernels.back().name.substr(std::string("segfold_").size());
}

/// Compares a program with the interpreter on `make_view(memory)`, behind each fence. With
/// `forced` it runs under each of those strategies, in place of its own options.
template <class T>
void check_guarded(const Device& device, const auto& program, const std::vector<T>& values,
                   auto make_view, int skip = 0, const Strategies& forced = {}) {
  std::optional<Reference> reference;
  for (const Fence fence : fences(device)) {
    const Guarded<T> memory(device, values, skip, fence);
    const auto view = make_view(memory);
    memory.forbid_all_but(view.handle());
    if (!reference) reference.emplace(program, view);
    if (forced.empty()) CHECK(reference->difference({}, program, view) == "");
    for (const Strategy strategy : forced) {
      CAPTURE(strategy);
      CHECK(reference->difference({}, program.with({strategy}), view) == "");
    }
  }
}

/// The same for a program of one matrix of `T`.
template <class T>
void check_shapes(const Device& device, const auto& program, const Matrices& shapes,
                  const Strategies& forced = {}) {
  for (const Matrix& shape : shapes) {
    CAPTURE(shape.rows, shape.length);
    const std::int64_t pitch = shape.length + shape.gap;
    const auto rows = [&](const Guarded<T>& memory) {
      return memory.view(shape.rows, shape.length).with_strides(pitch, 1);
    };
    check_guarded(device, program, whole_numbers<T>(shape.rows * pitch, 0, 100), rows, shape.skip,
                  forced);
  }
}

}  // namespace segfold::test
