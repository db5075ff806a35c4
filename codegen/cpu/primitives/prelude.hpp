// What a generated problem needs on the CPU: see common/kernels/problem.hpp.
// Standard headers and immintrin.h stay out, since they would take longer to compile than a kernel.
#pragma once

#include "codegen/cpu/primitives/arithmetic.hpp"
#include "codegen/cpu/primitives/casts.hpp"
#include "codegen/cpu/primitives/gather.hpp"
#include "codegen/cpu/primitives/math.hpp"
#include "codegen/cpu/primitives/memory.hpp"
#include "codegen/cpu/primitives/scatter.hpp"
#include "codegen/cpu/primitives/value.hpp"
// These come last: they use the macros above.
#include "codegen/common/kernels/problem.hpp"
