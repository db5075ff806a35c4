#include "src/accumulator/stored.hpp"

#include <bit>
#include <climits>

#include "ir/fail.hpp"
#include "ir/sizes.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace segfold::runtime {
namespace {

static_assert(std::endian::native == std::endian::little, "words are stored as they lie in memory");

constexpr std::string_view magic = "segfold accumulator\n";
constexpr std::int64_t version = 1;
constexpr std::size_t word_bytes = sizeof(std::int64_t);

std::int64_t checksum(std::string_view bytes) {
  return static_cast<std::int64_t>(XXH3_64bits(bytes.data(), bytes.size()));
}

void append(std::string& bytes, std::int64_t word) {
  bytes.append(reinterpret_cast<const char*>(&word), word_bytes);
}

[[noreturn]] void refuse_damage() { fail("load: the bytes are damaged or cut short"); }

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(std::size_t count, std::size_t size = 1) {
    if (count > rest_.size() / size) refuse_damage();
    const std::string_view taken = rest_.substr(0, count * size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::int64_t word() {
    std::int64_t value = 0;
    std::memcpy(&value, take(word_bytes).data(), word_bytes);
    return value;
  }
  std::int64_t up_to(std::int64_t most) {
    const std::int64_t value = word();
    if (value < 0 || value > most) refuse_damage();
    return value;
  }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

Stored::Array read_array(Reader& reader) {
  Stored::Array array;
  array.type = static_cast<Type>(reader.up_to(static_cast<int>(Type::f64)));
  array.extents.resize(reader.up_to(max_rank));
  for (std::int64_t& extent : array.extents) extent = reader.up_to(INT64_MAX);
  array.bytes = reader.take(ir::checked_product(array.extents), size_of(array.type));
  return array;
}

}  // namespace

void seal(std::string& bytes) { append(bytes, checksum(bytes)); }

std::string write_stored(const SplitProgram& program, const AccumulatorState& state) {
  std::vector<dynamic::Buffer> arrays = state.kept;
  arrays.insert(arrays.end(), state.arrays.begin(), state.arrays.end());

  // One allocation, since the state may be large.
  std::size_t words = 5 + program.chunked.size() + 2 * state.settings.size();
  std::size_t others = magic.size() + program.text.size();
  for (const dynamic::Buffer& array : arrays) {
    words += 2 + array.view.rank;
    others += array.view.size() * array.view.element.bytes;
  }
  std::string bytes(magic);
  bytes.reserve(words * word_bytes + others);

  append(bytes, version);
  append(bytes, std::ssize(program.chunked));
  for (const int parameter : program.chunked) append(bytes, parameter);
  append(bytes, std::ssize(state.settings));
  for (const std::optional<std::int64_t>& setting : state.settings) {
    append(bytes, setting ? 1 : 0);
    append(bytes, setting.value_or(0));
  }
  append(bytes, std::ssize(arrays));
  for (const auto& [view, owner] : arrays) {
    append(bytes, static_cast<int>(view.element.type));
    append(bytes, view.rank);
    for (int axis = 0; axis < view.rank; ++axis) append(bytes, view.extents[axis]);
    const std::size_t start = bytes.size();
    bytes.resize(start + view.size() * view.element.bytes);
    view.download(bytes.data() + start);
  }
  bytes += program.text;
  seal(bytes);
  return bytes;
}

Stored read_stored(std::string_view bytes) {
  if (!bytes.starts_with(magic)) fail("load: the bytes are not those of a saved accumulator");
  if (bytes.size() < magic.size() + word_bytes) refuse_damage();
  const std::string_view sealed = bytes.substr(0, bytes.size() - word_bytes);
  if (Reader(bytes.substr(sealed.size())).word() != checksum(sealed)) refuse_damage();

  Reader reader(sealed.substr(magic.size()));
  if (const std::int64_t found = reader.word(); found != version)
    fail("load: the format has version {}, and this release reads version {}", found, version);
  // Each list grows only as its bytes are read, whatever its count says.
  Stored stored;
  for (std::int64_t left = reader.up_to(INT_MAX); left > 0; --left)
    stored.chunked.push_back(static_cast<int>(reader.up_to(INT_MAX)));
  for (std::int64_t left = reader.up_to(INT_MAX); left > 0; --left) {
    const bool is_known = reader.up_to(1) != 0;
    const std::int64_t value = reader.word();
    stored.settings.push_back(is_known ? std::optional(value) : std::nullopt);
  }
  for (std::int64_t left = reader.up_to(INT_MAX); left > 0; --left)
    stored.arrays.push_back(read_array(reader));
  stored.text = reader.rest();
  return stored;
}

}  // namespace segfold::runtime
