#include "src/data_sizes.hpp"

#include <algorithm>

#include "ir/fail.hpp"
#include "src/call.hpp"
#include "src/lazy.hpp"

namespace segfold::runtime {
namespace {

using dynamic::LazyBuffer;
using dynamic::View;

/// A bound can be far above the data, as for a filter of all pairs. Results that could take this
/// many bytes, and this many times those of the arguments, are worth a wait for their true size.
constexpr double least_measured_bytes = 1 << 26;
constexpr double least_measured_growth = 16;

std::vector<std::int64_t> download(const View& extents) {
  std::vector<std::int64_t> values(extents.extents[0]);
  extents.download(values.data());
  return values;
}

double bytes_of(const View& view) { return double(view.size()) * view.element.bytes; }

}  // namespace

/// A program with a hidden parameter for each size that must be measured, and how that is done.
class DataSizes::Bounded {
 public:
  Bounded(const ProgramState& origin, const ir::Program& program, const ir::Ids& also_measured,
          ir::Checking checking)
      : measured_(ir::with_unbounded_extents(program, also_measured, checking)),
        state(origin, ir::with_bounds(program, measured_)) {
    if (measured_.empty()) return;
    first_ =
        std::make_unique<Bounded>(origin, ir::measuring(program, measured_), ir::Ids(), checking);
  }

  Arguments measure(const dynamic::Device& device, dynamic::Arguments arguments) const {
    Arguments all(arguments);
    if (!first_) return all;
    if (device.backend->is_capturing(device.stream)) {
      fail(
          "this call must wait for a size that depends on data, and its stream is capturing a "
          "graph. Call it into outputs that are large enough, and give any other such size a "
          "bound with sf::min");
    }
    const Arguments own = first_->measure(device, arguments);
    const Prepared& prepared = first_->state.prepare(*device.backend, own, {});
    const LazyBuffer sizes = call_prepared(first_->state, prepared, device, own)[0];
    for (const std::int64_t size : download(sizes.view()))
      all.emplace_back(Literal::of(std::max<std::int64_t>(size, 0)));
    return all;
  }

  void add_runs(dynamic::Arguments arguments, bool measures, std::vector<Run>& runs) const {
    if (first_) first_->add_runs(arguments, true, runs);
    Arguments all(arguments);
    all.resize(all.size() + measured_.size(), Literal::of(guess_size(arguments)));
    runs.push_back({&state, std::move(all), measures});
  }

 private:
  ir::Ids measured_;
  std::unique_ptr<const Bounded> first_;

 public:
  mutable ProgramState state;
};

DataSizes::DataSizes(const ProgramState& origin, ir::Checking checking)
    : program_(dynamic::Access::program(origin.definition())),
      extents_(ir::data_extents_of_results(program_, checking)),
      into_(std::make_unique<Bounded>(origin, program_, ir::Ids(), checking)) {
  const ir::Program listing = ir::with_extents_as_result(program_, extents_.all);
  allocating_ = std::make_unique<Bounded>(origin, listing, extents_.fixed_by_layout, checking);
  if (extents_.all != extents_.fixed_by_layout)
    exact_ = std::make_unique<Bounded>(origin, listing, extents_.all, checking);
}

DataSizes::~DataSizes() = default;

std::vector<LazyBuffer> DataSizes::call(const dynamic::Device& device,
                                        dynamic::Arguments arguments) const {
  const Bounded* chosen = allocating_.get();
  Arguments all = chosen->measure(device, arguments);
  const Prepared* prepared = &chosen->state.prepare(*device.backend, all, {});
  if (exact_ && outgrows(arguments, *prepared)) {
    chosen = exact_.get();
    all = chosen->measure(device, arguments);
    prepared = &chosen->state.prepare(*device.backend, all, {});
  }
  std::vector<LazyBuffer> results = call_prepared(chosen->state, *prepared, device, all);
  if (!extents_.all.empty()) take_extents(results);
  return results;
}

void DataSizes::call_into(const dynamic::Device& device, dynamic::Outputs outputs,
                          dynamic::Arguments arguments, void* faults) const {
  runtime::call_into(into_->state, device, outputs, into_->measure(device, arguments), faults);
}

std::vector<DataSizes::Run> DataSizes::runs(dynamic::Arguments arguments, bool into) const {
  std::vector<Run> all;
  (into ? into_ : allocating_)->add_runs(arguments, false, all);
  return all;
}

bool DataSizes::outgrows(dynamic::Arguments arguments, const Prepared& prepared) const {
  double open_bytes = 0;
  for (std::size_t result = 0; result < program_.results.size(); ++result) {
    const ir::Ids& shape = program_.shape(program_.results[result].values[0]);
    if (!ir::intersects(shape, extents_.all) || ir::contains(extents_.fixed_by_layout, shape[0]))
      continue;
    open_bytes += bytes_of(dynamic::Device().view(prepared.plan->results[result].element, nullptr,
                                                  prepared.extents_of(result), true));
  }
  double given_bytes = 0;
  for (const dynamic::Argument& argument : arguments)
    given_bytes += view_of(argument) != nullptr ? bytes_of(*view_of(argument)) : 0;
  return open_bytes > std::max(least_measured_bytes, least_measured_growth * given_bytes);
}

void DataSizes::take_extents(std::vector<LazyBuffer>& results) const {
  const auto extents = std::make_shared<Lazy<std::vector<std::int64_t>>>(
      [list = results.back()] { return download(list.view()); });
  results.pop_back();
  for (std::size_t result = 0; result < results.size(); ++result) {
    LazyBuffer& buffer = results[result];
    const ir::Ids& shape = program_.shape(program_.results[result].values[0]);
    if (!ir::intersects(shape, extents_.all)) continue;
    buffer.pending = std::make_shared<Lazy<View>>(
        [extents, shape, listed = extents_.all, room = buffer.room.view] {
          View view = room;
          for (int axis = 0; axis < view.rank; ++axis) {
            const auto found = std::ranges::find(listed, shape[axis]);
            // After a fault, which has been raised, the list may hold anything.
            if (found != listed.end()) {
              view.extents[axis] = std::clamp<std::int64_t>(extents->get()[found - listed.begin()],
                                                            0, room.extents[axis]);
            }
          }
          return view;
        });
  }
}

ir::Checking checking_of(dynamic::Arguments arguments) {
  for (const dynamic::Argument& argument : arguments) {
    if (argument.segments != nullptr && !argument.segments->data().checked)
      return ir::Checking::unchecked;
  }
  return ir::Checking::checked;
}

std::int64_t guess_size(dynamic::Arguments arguments) {
  std::int64_t longest = 1;
  for (const dynamic::Argument& argument : arguments) {
    if (const View* view = view_of(argument))
      longest = std::max(longest, std::ranges::max(view->extents));
  }
  return longest;
}

}  // namespace segfold::runtime

const segfold::dynamic::View& segfold::dynamic::LazyBuffer::wait() const { return pending->get(); }
