#pragma once

#include <span>
#include <string>
#include <string_view>

namespace segfold::codegen {

struct EmbeddedFile {
  std::string_view path;  // from the repository's root
  std::string_view text;
};

/// Every file in a `kernels` folder.
std::span<const EmbeddedFile> embedded_files();

/// `source` with each `#include "path"` replaced by that embedded file, once.
std::string self_contained(std::string_view source);

}  // namespace segfold::codegen
