// The members of the problem type, as C++ text.
#pragma once

#include <initializer_list>

#include "codegen/print/function.hpp"

namespace segfold::codegen {

/// A static function. One with a `result` type declares and returns a variable of that name.
std::string function(std::string_view signature, const FunctionPrinter& body,
                     std::string_view result = {}, bool is_huge = false);
/// A template over the number of lanes, whose first parameter is the context.
std::string lane_function(std::string_view result, std::string_view name,
                          std::string_view parameters, const FunctionPrinter& body,
                          bool is_huge = false);
std::string flags(std::initializer_list<std::pair<std::string_view, bool>> values);

}  // namespace segfold::codegen
