// segfold as the back end of a query engine: the program is built at run time, from text.
//
//   segfold-query sales.csv --by city "sum(units * [unit price])" "max(units - mean(units))"
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <iostream>
#include <set>

#include "examples/query/expression.hpp"
#include "examples/query/table.hpp"
#include "segfold/dynamic/program.hpp"

namespace {

namespace dynamic = segfold::dynamic;
using Strings = std::vector<std::string>;

struct Request {
  std::string path;
  Strings expressions;
  std::string key;
  std::string separator = ",";
  bool explain = false;
};

Strings columns_read(const Strings& expressions) {
  std::set<std::string> names;
  for (const std::string& expression : expressions) {
    for (const std::string& name : query::columns_in(expression)) names.insert(name);
  }
  if (names.empty()) throw std::runtime_error("no expression reads a column");
  return {names.begin(), names.end()};
}

/// Its parameters are the columns and then, if there is a key, the groups.
dynamic::Definition define(const Request& request, const Strings& names) {
  dynamic::Builder builder;
  dynamic::Values columns;
  for (const auto& name : names) columns.push_back(builder.parameter(segfold::Type::f64, 1, name));

  const auto aggregate = [&](const dynamic::Values& rows) {
    query::Columns named;
    for (std::size_t i = 0; i < names.size(); ++i) named[names[i]] = rows[i];
    dynamic::Values results;
    for (const std::string& expression : request.expressions) {
      results.push_back(query::build_expression(builder, expression, named));
    }
    return results;
  };

  if (!request.key.empty()) {
    const dynamic::Value groups = builder.segments_parameter(request.key);
    for (dynamic::Value& column : columns) column = builder.split(column, groups);
  }
  const auto results = request.key.empty() ? aggregate(columns) : builder.map(columns, aggregate);
  for (const dynamic::Value& result : results) builder.result(result);
  return builder.finish();
}

template <class T>
dynamic::Buffer upload(const std::vector<T>& values) {
  const std::array<std::int64_t, 1> extents = {std::ssize(values)};
  return dynamic::Device::best().upload(segfold::type_of<T>, values.data(), extents[0], extents);
}

/// Each column starts with its heading.
void print_columns(const std::vector<Strings>& columns) {
  Strings lines(columns.front().size());
  for (const Strings& column : columns) {
    const std::size_t width = std::ranges::max(column, {}, &std::string::size).size();
    for (std::size_t i = 0; i < lines.size(); ++i) {
      lines[i] += fmt::format("  {:>{}}", column[i], width);
    }
  }
  fmt::print("{}\n", fmt::join(lines, "\n"));
}

void run(const Request& request) {
  const Strings names = columns_read(request.expressions);
  const dynamic::Program program(define(request, names));
  const query::Table table =
      query::read_table(request.path, request.separator[0], names, request.key);

  std::vector<dynamic::Buffer> buffers;
  buffers.reserve(names.size());
  for (const std::vector<double>& column : table.columns) buffers.push_back(upload(column));
  std::vector<dynamic::Argument> arguments(buffers.begin(), buffers.end());
  dynamic::Segments groups;
  std::vector<Strings> report;
  if (!request.key.empty()) {
    groups = dynamic::Segments::from_offsets(upload(table.offsets).view);
    arguments.emplace_back(groups);
    report.push_back(table.groups);
    report[0].insert(report[0].begin(), request.key);
  }
  if (request.explain) std::cout << program.definition().text() << program.explain(arguments);

  const std::vector<dynamic::Buffer> results = program(arguments);
  for (std::size_t i = 0; i < results.size(); ++i) {
    std::vector<double> values(results[i].view.size());
    results[i].view.download(values.data());
    Strings& column = report.emplace_back(1, request.expressions[i]);
    for (const double value : values) column.push_back(fmt::format("{}", value));
  }
  print_columns(report);
}

}  // namespace

int main(int argc, char** argv) try {
  Request request;
  CLI::App app("Aggregates the numeric columns of a CSV file that starts with a header.");
  app.add_option("file", request.path, "The CSV file")->required()->check(CLI::ExistingFile);
  app.add_option("expressions", request.expressions, "What to compute")->required();
  app.add_option("--by", request.key, "Give one result for each value of this column");
  app.add_option("--separator", request.separator, "The character between cells, or the word tab")
      ->transform([](const std::string& name) -> std::string {
        if (name == "tab") return "\t";
        if (name.size() == 1 && name.find_first_of("\"\r\n") == std::string::npos) return name;
        throw CLI::ValidationError("give one character other than a quote, or the word tab");
      })
      ->capture_default_str();
  app.add_flag("--explain", request.explain, "Print the program and its plan");
  app.footer(
      "Aggregates: sum product min max mean variance count; they nest.\n"
      "Functions: abs sqrt exp log. Operators: + - * / and comparisons, which give 0 or 1.\n"
      "Write a column with spaces in its name as [unit price]. Its letter case does not matter.");
  CLI11_PARSE(app, argc, argv);
  run(request);
} catch (const std::exception& error) {
  fmt::print(stderr, "segfold-query: {}\n", error.what());
  return 1;
}
