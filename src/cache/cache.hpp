// Compiled kernels on disk.
//
// An entry is the file `<recipe>-<compiler>.segfold-kernel`, named by two digests, and holds a
// checksum followed by the machine code. The compiler has a digest of its own so that a machine
// without one can still use a folder that was filled elsewhere: it takes any entry with the right
// recipe.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace segfold::runtime {

/// 128 bits in hexadecimal. Moving text from one part to the next changes it.
std::string digest(const std::vector<std::string_view>& parts);

struct CacheKey {
  std::string recipe;                   // digest of the source, the options and the target
  std::optional<std::string> compiler;  // digest of the installed compiler, if there is one
};

/// The entry for `key`, or else the result of `compile`, which is stored if the folder allows.
std::string cached(const CacheKey& key, const std::function<std::string()>& compile);

}  // namespace segfold::runtime
