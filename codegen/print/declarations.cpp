#include "codegen/print/declarations.hpp"

#include <fmt/format.h>

namespace segfold::codegen {

/// Longer functions, and those on huge records, are compiled once rather than at each use, which
/// bounds compile times.
constexpr int most_inlined_statements = 1024;

std::string function(std::string_view signature, const FunctionPrinter& body,
                     std::string_view result, bool is_huge) {
  return fmt::format(
      "{} static {} {{\n{}{}{}}}\n",
      is_huge || body.statements() > most_inlined_statements ? "SF_OUTLINED" : "SF_INLINE",
      signature, result.empty() ? "" : fmt::format("  {} result;\n", result), body.text(),
      result.empty() ? "" : "  return result;\n");
}

std::string lane_function(std::string_view result, std::string_view name,
                          std::string_view parameters, const FunctionPrinter& body, bool is_huge) {
  const std::string type = result.empty() ? "" : fmt::format("{}<W>", result);
  return "template <int W> " +
         function(fmt::format("{} {}(const Context& context{})", result.empty() ? "void" : type,
                              name, parameters),
                  body, type, is_huge);
}

std::string flags(std::initializer_list<std::pair<std::string_view, bool>> values) {
  std::string text;
  for (const auto& [name, value] : values)
    text += fmt::format("static constexpr bool {} = {};\n", name, value);
  return text;
}

}  // namespace segfold::codegen
