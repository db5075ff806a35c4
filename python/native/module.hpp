// The parts of the module segfold._core. python/segfold/_core.pyi describes it.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string_view>

#include "segfold/types.hpp"

namespace segfold::python {

namespace nb = nanobind;

/// From the name that `name_of` gives.
Type type_named(std::string_view name);
/// For exactly a `bool`, an `int` or a `float`.
std::optional<Literal> literal_of(nb::handle number);

void bind_builder(nb::module_& module);
void bind_memory(nb::module_& module);
void bind_calls(nb::module_& module);
void bind_accumulators(nb::module_& module);

}  // namespace segfold::python
