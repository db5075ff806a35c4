#pragma once

#include <map>
#include <string>
#include <vector>

#include "segfold/dynamic/builder.hpp"

namespace query {

using Columns = std::map<std::string, segfold::dynamic::Value>;

/// The names of the columns that `expression` reads.
std::vector<std::string> columns_in(const std::string& expression);

/// Adds `expression` to the builder's program, as one f64 computed from arrays of f64.
segfold::dynamic::Value build_expression(segfold::dynamic::Builder& builder,
                                         const std::string& expression, const Columns& columns);

}  // namespace query
