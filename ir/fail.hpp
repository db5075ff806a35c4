#pragma once

#include <fmt/format.h>

#include <utility>

#include "segfold/error.hpp"

namespace segfold {

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace segfold
