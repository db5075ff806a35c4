#include "tests/language/every_way.hpp"

#include <map>

namespace segfold::test {
namespace {

std::vector<Numbers> download(const std::vector<dynamic::Buffer>& buffers) {
  std::vector<Numbers> results;
  results.reserve(buffers.size());
  for (const dynamic::Buffer& buffer : buffers) results.push_back(numbers_of(buffer.view));
  return results;
}

/// Stops at the first wrong answer, since a broken kernel gives thousands.
void compare(const auto& results, const std::vector<Case>& cases) {
  for (std::size_t segment = 0; segment < cases.size(); ++segment) {
    for (const auto& [reduction, expected, tolerance] : cases[segment].expected) {
      const long double actual = results[reduction].at(segment);
      if (is_near(actual, expected, tolerance)) continue;
      FAIL_CHECK("reduction " << reduction << " of segment " << segment << " of " << cases.size()
                              << ", of length " << cases[segment].elements.size() << ", is "
                              << actual << ", not " << expected);
      return;
    }
  }
  SUCCEED();
}

Numbers joined(const std::vector<Case>& cases) {
  Numbers all;
  for (const Case& one : cases) all.insert(all.end(), one.elements.begin(), one.elements.end());
  return all;
}

/// One element from each case in turn, until all have run out.
struct Interleaved {
  Numbers elements;
  std::vector<int> keys;
  Numbers places;  // within the element's own case
};

Interleaved interleave(const std::vector<Case>& cases) {
  std::size_t longest = 0;
  for (const Case& one : cases) longest = std::max(longest, one.elements.size());
  Interleaved mixed;
  for (std::size_t place = 0; place < longest; ++place) {
    for (int key = 0; key < std::ssize(cases); ++key) {
      if (place >= cases[key].elements.size()) continue;
      mixed.elements.push_back(cases[key].elements[place]);
      mixed.keys.push_back(key);
      mixed.places.push_back(place);
    }
  }
  return mixed;
}

}  // namespace

void EveryWay::check_reference(const std::vector<Case>& cases) const {
  INFO("reference");
  for (const Case& one : cases) {
    const auto row = upload_as(type_, Device::cpu(), one.elements, {1, std::ssize(one.elements)});
    compare(Reference(rows_, std::array{dynamic::Argument(row)}), {one});
  }
}

void EveryWay::check(const Device& device, const std::vector<Case>& cases) const {
  CAPTURE(device);
  std::map<std::size_t, std::vector<Case>> by_length;
  for (const Case& one : cases) by_length[one.elements.size()].push_back(one);
  for (const auto& group : by_length) check_regular(device, group.second);
  check_ragged(device, cases);
  check_keyed(device, cases);
}

void EveryWay::check_regular(const Device& device, const std::vector<Case>& cases) const {
  const std::int64_t count = std::ssize(cases);
  const std::int64_t length = std::ssize(cases[0].elements);
  const dynamic::Buffer rows = upload_as(type_, device, joined(cases), {count, length});
  const Plan own = rows_.explain(std::array{dynamic::Argument(rows)});
  for (const Strategy strategy : strategies) {
    CAPTURE(strategy);
    const bool is_own = own.stages.size() == 1 && own.stages[0].strategy == strategy;
    if (!is_own && accepts(strategy, length))
      compare(download(rows_.with({strategy})({rows})), cases);
  }

  INFO("columns");
  dynamic::Buffer columns = upload_as(type_, device, interleave(cases).elements, {count, length});
  columns.view.strides = {1, count};
  compare(download(rows_({columns})), cases);
}

void EveryWay::check_ragged(const Device& device, const std::vector<Case>& cases) const {
  INFO("ragged");
  // The segments leave out an element at each end.
  constexpr long double stray = 99;
  Numbers elements = joined(cases);
  elements.insert(elements.begin(), stray);
  elements.push_back(stray);
  std::vector<std::int64_t> offsets{1};
  for (const Case& one : cases) offsets.push_back(offsets.back() + std::ssize(one.elements));
  const Segments runs = device.segments(device.upload(offsets));
  const dynamic::Buffer values = upload_as(type_, device, elements, {std::ssize(elements)});
  compare(download(ragged_({runs.handle(), values})), cases);
}

void EveryWay::check_keyed(const Device& device, const std::vector<Case>& cases) const {
  INFO("keyed");
  const Interleaved mixed = interleave(cases);
  const auto keys = device.upload(mixed.keys);
  const dynamic::Buffer values = upload_as(type_, device, mixed.elements, {keys.size()});
  auto results = download(keyed_({keys.handle(), values, Literal::of(std::ssize(cases))}));
  for (const int reduction : positions_) {
    for (long double& position : results[reduction]) {
      if (position >= 0) position = mixed.places.at(static_cast<std::size_t>(position));
    }
  }
  compare(results, cases);
}

}  // namespace segfold::test
