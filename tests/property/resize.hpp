// The arguments of a random program, with other sizes.
#pragma once

#include "tests/property/random_program.hpp"

namespace segfold::test {

/// The distinct extents, counts of segments, last offsets and scalars, in rising order.
std::vector<std::int64_t> sizes_in(const std::vector<Input>& inputs);

enum class Elements : std::uint8_t { none, repeated };

/// With `to` wherever a size was `from`. Arrays keep their order in memory, their gaps and their
/// alignment. The program may refuse the new sizes. Without elements, they can only be planned for.
std::vector<Input> resized(std::vector<Input> inputs, std::int64_t from, std::int64_t to,
                           Elements elements);

}  // namespace segfold::test
