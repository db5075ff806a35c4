// How wide a stage's loads and stores can be. A *vector* is adjacent records that move together.
#pragma once

#include "codegen/cuda/budget.hpp"

namespace segfold::codegen::cuda {

/// How many records along an axis give every access whole 16-byte instructions, within what a
/// thread can hold and unroll. A power of two.
int widest_vector(const Layout& layout, const Budget& budget, Along axis);

/// The largest power of two, up to 16, that divides the address of each of an access's vectors, if
/// one starts at the element `first` of every segment.
int vector_alignment(const Layout& layout, const Access& access, Along axis, int vector,
                     int first = 0);

/// The first position, below `vector`, at which the largest access is aligned, or else 0.
int aligned_position(const Layout& layout, int vector);

}  // namespace segfold::codegen::cuda
