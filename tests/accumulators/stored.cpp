// Saving and loading.
#include "src/accumulator/stored.hpp"

#include "tests/accumulators/sample.hpp"
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

std::string resealed(std::string bytes) {
  bytes.resize(bytes.size() - sizeof(std::int64_t));
  runtime::seal(bytes);
  return bytes;
}

TEST_CASE("any device goes on from saved bytes") {
  ON_EACH(devices());
  const std::string bytes = sample_bytes();
  Sample total = sample_program().accumulator({0, 1});
  const std::string nothing = total.save();
  total.load(bytes, device);
  CHECK(total.save() == bytes);
  CHECK(std::get<1>(total.result()).to_vector() == std::vector{80.F, 400.F});
  check_goes_on(total, device);
  total.load(nothing);
  CHECK(total.save() == nothing);
}

TEST_CASE("a program is known by what it computes, and not by how it was traced") {
  auto plain = jit([](Array<int, 1> xs) { return sum(xs); }).accumulator({0});
  auto wasteful =
      jit([](Array<int, 1> xs) { return get<1>(tuple(max(xs * 2), sum(xs))); }).accumulator({0});
  plain.add(Device::cpu().upload({1, 2}));
  std::string bytes = plain.save();
  bytes.insert(bytes.rfind("end\n"), "# printed otherwise\n");
  wasteful.load(resealed(bytes));
  wasteful.merge(plain);
  CHECK(wasteful.result().item() == 6);
}

TEST_CASE("damaged, truncated and foreign bytes are refused, and change nothing") {
  const std::string bytes = sample_bytes();
  Sample total = sample_program().accumulator({0, 1});
  total.load(bytes);
  const auto is_refused = [&](const std::string& bad) {
    try {
      total.load(bad);
      return false;
    } catch (const Error&) {
      return true;
    }
  };
  std::size_t refusals = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string flipped = bytes;
    flipped[at] = char(flipped[at] ^ 1 << at % 8);
    refusals += int(is_refused(flipped)) + int(is_refused(bytes.substr(0, at)));
  }
  CHECK(refusals == 2 * bytes.size());
  CHECK_THROWS_WITH(total.load(bytes + '\n'), mentions("damaged"));
  CHECK_THROWS_WITH(total.load(sample_program().text()), mentions("not those of a saved"));
  CHECK_THROWS_WITH(
      total.load(jit([](Array<int, 1> xs) { return sum(xs); }).accumulator({0}).save()),
      mentions("another program"));

  // With a right checksum, and one word changed.
  const auto with_word = [&](std::size_t word, char value) {
    std::string changed = bytes;
    changed[changed.find('\n') + 1 + word * sizeof(std::int64_t)] = value;
    return resealed(changed);
  };
  CHECK_THROWS_WITH(total.load(with_word(0, 2)), mentions("version 2"));
  CHECK_THROWS_WITH(total.load(with_word(3, 2)), mentions("other parameters chunked"));
  CHECK_THROWS_WITH(total.load(with_word(6, 3)), mentions("does not fit"));  // the prices' extent
  CHECK_THROWS_WITH(total.load(with_word(8, 3)), mentions("does not fit"));  // the bins
  CHECK(total.save() == bytes);
}

}  // namespace
}  // namespace segfold::test
