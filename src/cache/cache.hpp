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
  std::string recipe;                   // stands for the source, the options and the target
  std::optional<std::string> compiler;  // stands for the installed one, if any, and has no '-'
};

/// Whether it is an error if a new entry cannot be stored.
enum class Storing { if_possible, required };

/// The entry for `key`, or else the result of `compile`, which is then stored. `compile` is told
/// why the entry is missing, in a clause that can start its own error.
std::string cached(const CacheKey& key,
                   const std::function<std::string(const std::string& why_missing)>& compile,
                   Storing storing = Storing::if_possible);

/// The compiler of each entry whose recipe starts with `prefix`.
std::vector<std::string> cached_compilers(std::string_view prefix);
/// Why there is none, as `cached` words it.
std::string why_none_is_cached();

}  // namespace segfold::runtime
