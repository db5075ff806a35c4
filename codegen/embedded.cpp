#include "codegen/embedded.hpp"

#include <algorithm>
#include <set>

#include "ir/fail.hpp"

namespace segfold::codegen {
namespace {

void expand(std::string_view text, std::set<std::string_view>& included, std::string& out) {
  constexpr std::string_view directive = "#include \"";
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.starts_with(directive)) {
      const std::string_view path =
          line.substr(directive.size(), line.find('"', directive.size()) - directive.size());
      const auto files = embedded_files();
      const auto file = std::ranges::find(files, path, &EmbeddedFile::path);
      if (file == files.end()) fail("internal error: the kernel header {} is not embedded", path);
      if (included.insert(path).second) expand(file->text, included, out);
    } else if (line != "#pragma once") {
      out.append(line).push_back('\n');
    }
  }
}

}  // namespace

std::string self_contained(std::string_view source) {
  std::set<std::string_view> included;
  std::string out;
  expand(source, included, out);
  return out;
}

}  // namespace segfold::codegen
