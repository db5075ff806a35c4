// The kernels that make `Segments`. Their sources depend on a type alone.
#pragma once

#include <vector>

#include "codegen/cuda/segments/config.hpp"
#include "codegen/launch.hpp"
#include "segfold/types.hpp"

namespace segfold::codegen::cuda {

Launch make_segments_launch(sf::MadeFrom from, Type type,
                            const sf::MakeSegmentsArguments& arguments);

/// One launch for each source, to compile ahead of time.
std::vector<Launch> make_segments_kernels();

}  // namespace segfold::codegen::cuda
