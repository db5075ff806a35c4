#pragma once

#include <cstdint>

#include "ir/symbolic.hpp"

namespace segfold::codegen {

using ir::Real;
using ir::Size;

constexpr std::int64_t ceil_divide(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_divide(a, b) * b; }
inline Size ceil_divide(Size a, Size b) { return (a + (b - 1)) / b; }
inline Size round_up(Size a, Size b) { return ceil_divide(a, b) * b; }

}  // namespace segfold::codegen
