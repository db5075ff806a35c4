#include "src/toolchain/recipe.hpp"

#include <sys/stat.h>

#include <filesystem>

#include "ir/fail.hpp"
#include "src/cache/cache.hpp"
#include "src/cache/file.hpp"

namespace segfold::runtime {

std::string digest_and_dump(const Recipe& recipe, const std::string& extension) {
  std::vector<std::string_view> parts = {recipe.source, recipe.target};
  parts.insert(parts.end(), recipe.options.begin(), recipe.options.end());
  std::string name = digest(parts);

  if (const std::string folder = environment("SEGFOLD_DUMP_DIR"); !folder.empty()) {
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(folder, reported_by_the_write);
    const std::string path = fmt::format("{}/{}{}", folder, name, extension);
    const std::string text =
        fmt::format("// Compiled with {}\n{}", fmt::join(recipe.options, " "), recipe.source);
    if (!write_file(path, text)) {
      fail("cannot write {}: {}; set SEGFOLD_DUMP_DIR to a writable folder, or unset it", path,
           last_error());
    }
  }
  return name;
}

std::string compiler_digest(const std::string& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return digest({std::to_string(status.st_size), std::to_string(status.st_mtime)});
}

void fail_to_compile(const std::string& compiler, const std::string& log) {
  constexpr std::size_t log_bytes_shown = 4000;  // about a screenful
  fail("{} could not compile a kernel (set SEGFOLD_DUMP_DIR to a folder to get its source):\n{}",
       compiler, log.substr(0, log_bytes_shown));
}

}  // namespace segfold::runtime
