#include "codegen/print/record.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/print/function.hpp"
#include "codegen/rounding.hpp"

namespace segfold::codegen {

namespace {

constexpr std::string_view arena_prefix = "rows->";
/// A lane's share of a row.
constexpr int lane_bytes = 8;

}  // namespace

std::string Record::add(Type type, std::string name) {
  const bool in_arena = in_arena_ && name.empty();
  if (name.empty()) name = fmt::format("{}m{}", in_arena ? arena_prefix : "", size());
  members_.push_back({type, name, in_arena});
  return name;
}

Names Record::members_of(std::string_view object, std::size_t first, std::size_t count) const {
  Names names;
  for (std::size_t member = first; member < first + count; ++member) {
    names.push_back(fmt::format("{}.{}", object, members_[member].name));
  }
  return names;
}

/// Of the members that are in the arena, if it has one.
int Record::bytes() const {
  int bytes = 0;
  for (const Member& member : members_) {
    if (member.in_arena == in_arena_) bytes += size_of(member.type);
  }
  return bytes;
}

bool Record::is_huge() const { return bytes() > register_file_bytes; }

int Record::arena_rows() const { return in_arena_ ? int(ceil_divide(bytes(), lane_bytes)) : 0; }

std::string Record::print_rows(const std::vector<Member>& widest_first) const {
  std::string text = fmt::format("struct Rows {{\n  static constexpr int bytes = {};\n", bytes());
  for (int offset = 0; const Member& member : widest_first) {
    if (!member.in_arena) continue;
    text +=
        fmt::format("  {} {};\n", type_name(member.type), member.name.substr(arena_prefix.size()));
    offset += size_of(member.type);
    if (offset % lane_bytes == 0)
      text += fmt::format("  u8 gap{}[arena_row_bytes - {}];\n", offset, lane_bytes);
  }
  return text + "};\nInArena<Rows> rows;\n";
}

std::string Record::print(std::string_view name) const {
  std::vector<Member> widest_first = members_;
  std::ranges::stable_sort(widest_first, std::greater(),
                           [](const Member& member) { return size_of(member.type); });
  std::string text = fmt::format("template <int W> struct {} {{\n", name);
  if (arena_rows() > 0) {
    text += print_rows(widest_first);
  } else if (is_huge()) {
    text += fmt::format("  SF_HUGE_RECORD({})\n", name);
  }
  for (const Member& member : widest_first) {
    if (!member.in_arena)
      text += fmt::format("  Value<{}, W> {};\n", type_name(member.type), member.name);
  }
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
