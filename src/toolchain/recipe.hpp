// What the two compilers have in common.
#pragma once

#include <string>
#include <vector>

namespace segfold::runtime {

/// Everything but the compiler that decides a kernel's machine code.
struct Recipe {
  std::string source;  // self-contained
  std::vector<std::string> options;
  std::string target;
};

/// Also writes the source to SEGFOLD_DUMP_DIR, if that is set, as `<digest><extension>`.
std::string digest_and_dump(const Recipe& recipe, const std::string& extension);

/// Changes when the file at `path` is replaced by another version, and is quick to find.
std::string compiler_digest(const std::string& path);

[[noreturn]] void fail_to_compile(const std::string& compiler, const std::string& log);

}  // namespace segfold::runtime
