#include "codegen/print/record.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/print/function.hpp"

namespace segfold::codegen {

std::string Record::add(Type type, std::string name) {
  members_.push_back({type, name.empty() ? fmt::format("m{}", size()) : std::move(name)});
  return members_.back().name;
}

Names Record::members_of(std::string_view object, std::size_t first, std::size_t count) const {
  Names names;
  for (std::size_t member = first; member < first + count; ++member) {
    names.push_back(fmt::format("{}.{}", object, members_[member].name));
  }
  return names;
}

bool Record::is_huge() const {
  constexpr int register_file_bytes = 1024;  // of a GPU thread
  int bytes = 0;
  for (const Member& member : members_) bytes += size_of(member.type);
  return bytes > register_file_bytes;
}

std::string Record::print(std::string_view name) const {
  std::vector<Member> widest_first = members_;
  std::ranges::stable_sort(widest_first, std::greater(),
                           [](const Member& member) { return size_of(member.type); });
  std::string text = fmt::format("template <int W> struct {} {{\n", name);
  if (is_huge()) text += fmt::format("  SF_HUGE_RECORD({})\n", name);
  for (const Member& member : widest_first)
    text += fmt::format("  Value<{}, W> {};\n", type_name(member.type), member.name);
  Names visits;
  for (const Member& member : members_) visits.push_back(fmt::format("records.{}...", member.name));
  return fmt::format("{}static constexpr int size = {};\n{}}};\n", text, size(),
                     print_visitor("each", visits));
}

std::string print_visitor(std::string_view name, const Names& arguments) {
  std::string text = fmt::format(
      "template <class F, class... R> SF_INLINE static void {}(F f, R&&... records) {{\n", name);
  for (const std::string& call : arguments) text += fmt::format("  f({});\n", call);
  return text + "}\n";
}

}  // namespace segfold::codegen
