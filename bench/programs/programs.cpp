// Lets contenders.py call the jobs in C++, one at a time. An error ends the process.
#include <algorithm>
#include <deque>
#include <optional>

#include "bench/programs/jobs.hpp"

namespace {

using namespace segfold;

/// `type` is the name of one, or "offsets". A scalar is an i64.
struct Operand {
  char type[8];
  const void* data;
  std::int64_t rank;
  std::int64_t extents[2];
};

struct Bound {
  dynamic::Program program;
  std::deque<dynamic::View> views = {};
  dynamic::Segments segments = {};
  std::vector<dynamic::Argument> arguments = {};
  std::vector<dynamic::Buffer> results = {};
};

std::optional<Bound> bound;

Type type_named(std::string_view name) {
  const auto types = {Type::u8, Type::i32, Type::i64, Type::f32, Type::f64};
  const auto* found = std::ranges::find(types, name, [](Type type) { return name_of(type); });
  return found == types.end() ? Type::i32 : *found;
}

}  // namespace

extern "C" void bind_job(const char* name, const Operand* operands, int count) {
  Bound& job = bound.emplace(Bound{bench::program_jobs().at(name)()});
  for (const Operand& operand : std::span(operands, count)) {
    const dynamic::View& view = job.views.emplace_back(dynamic::Device::cpu().view(
        type_named(operand.type), operand.data, std::span(operand.extents, operand.rank), false));
    if (std::string_view(operand.type) == "offsets") {
      job.arguments.emplace_back(job.segments = dynamic::Segments::from_offsets(view));
    } else if (operand.rank == 0) {
      job.arguments.emplace_back(Literal::of(*static_cast<const std::int64_t*>(operand.data)));
    } else {
      job.arguments.emplace_back(view);
    }
  }
}

extern "C" void run_job() {
  Bound& job = bound.value();
  job.results.clear();
  job.results = job.program(job.arguments);
}

/// As doubles. It writes nothing unless the result has so many elements.
extern "C" void copy_result(int number, double* destination, std::int64_t count) {
  const dynamic::View& view = bound.value().results.at(number).view;
  dynamic::Builder builder;
  builder.result(builder.cast(builder.parameter(view.element.type, view.rank), Type::f64));
  if (view.size() == count)
    dynamic::Program(builder.finish())({view})[0].view.download(destination);
}
