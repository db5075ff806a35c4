#include "tests/support/reference.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "ir/primitives.hpp"

namespace segfold::test {
namespace {

ir::HostArray download(const dynamic::View& view) {
  ir::HostArray array{{view.extents.begin(), view.extents.begin() + view.rank},
                      std::vector<std::byte>(view.size() * view.element.bytes)};
  view.download(array.bytes.data());
  return array;
}

Literal read(const ir::HostArray& array, std::size_t offset, Type type) {
  Literal literal{type};
  std::memcpy(&literal.bits, &array.bytes[offset], size_of(type));
  return literal;
}

void append(ir::HostArray& array, Literal literal) {
  const auto bytes = std::as_bytes(std::span(&literal.bits, 1)).first(size_of(literal.type));
  array.bytes.insert(array.bytes.end(), bytes.begin(), bytes.end());
}

ir::HostArray to_host(const dynamic::Argument& argument) {
  if (argument.view != nullptr) return download(*argument.view);
  ir::HostArray array;
  if (argument.segments == nullptr) {
    append(array, argument.scalar);
    return array;
  }
  const dynamic::View view = argument.segments->offsets();
  const ir::HostArray offsets = download(view);
  array.extents = offsets.extents;
  for (std::size_t at = 0; at < offsets.bytes.size(); at += view.element.bytes) {
    append(array, ir::convert(read(offsets, at, view.element.type), Type::i64));
  }
  return array;
}

Numbers unpack(const ir::HostArray& array, int stride, const std::vector<dynamic::Field>& fields) {
  Numbers numbers;
  for (std::size_t at = 0; at < array.bytes.size(); at += stride) {
    for (const dynamic::Field& field : fields) {
      numbers.push_back(ir::value_of(read(array, at + field.offset, field.type)));
    }
  }
  return numbers;
}

Literal literal_of(long double number, Type type) {
  if (is_float(type)) return ir::convert(Literal::of(static_cast<double>(number)), type);
  return ir::convert(number < 0 ? Literal::of(static_cast<std::int64_t>(number))
                                : Literal::of(static_cast<std::uint64_t>(number)),
                     type);
}

bool matches(Literal actual, Literal expected, Tolerance tolerance) {
  if (actual == expected) return true;
  if (!is_float(expected.type)) return false;
  const long double a = ir::value_of(actual);
  const long double b = ir::value_of(expected);
  if (!std::isfinite(b)) return std::isnan(a) && std::isnan(b);
  const bool is_exact = tolerance.relative == 0 && tolerance.absolute == 0;
  return !is_exact && std::abs(a - b) <= tolerance.absolute + tolerance.relative * std::abs(b);
}

}  // namespace

Numbers numbers_of(const dynamic::View& view) {
  return unpack(download(view), view.element.bytes, {{view.element.type, 0}});
}

dynamic::Buffer upload_as(Type type, const Device& device, const Numbers& numbers,
                          const std::vector<std::int64_t>& extents) {
  const std::size_t size = size_of(type);
  std::vector<std::byte> bytes(numbers.size() * size);
  std::byte* next = bytes.data();
  for (const long double number : numbers) {
    const Literal literal = literal_of(number, type);
    std::memcpy(next, &literal.bits, size);
    next += size;
  }
  return device.handle().upload(type, bytes.data(), std::ssize(numbers), extents);
}

Reference::Reference(const dynamic::Program& program, dynamic::Arguments arguments)
    : definition_(program.definition()) {
  std::vector<ir::HostArray> inputs;
  for (const dynamic::Argument& argument : arguments) inputs.push_back(to_host(argument));
  expected_ = ir::interpret(dynamic::Access::program(definition_), inputs, &operations_);
}

Numbers Reference::operator[](std::size_t result) const {
  const ir::Result& declared = dynamic::Access::program(definition_).results.at(result);
  return unpack(expected_[result], declared.element.bytes, declared.fields);
}

std::string Reference::difference(const std::vector<dynamic::Buffer>& results,
                                  Tolerance tolerance) const {
  const std::vector<ir::Result>& declared = dynamic::Access::program(definition_).results;
  for (std::size_t result = 0; result < expected_.size(); ++result) {
    const ir::HostArray actual = download(results.at(result).view);
    const ir::HostArray& expected = expected_[result];
    if (actual.extents != expected.extents) {
      return fmt::format("result {} has extents [{}], not [{}]", result,
                         fmt::join(actual.extents, ", "), fmt::join(expected.extents, ", "));
    }
    const std::size_t stride = declared[result].element.bytes;
    for (std::size_t at = 0; at < actual.bytes.size(); at += stride) {
      for (const dynamic::Field& field : declared[result].fields) {
        const Literal got = read(actual, at + field.offset, field.type);
        const Literal wanted = read(expected, at + field.offset, field.type);
        if (matches(got, wanted, tolerance)) continue;
        return fmt::format("result {}, element {}, byte {} is {}, not {}", result, at / stride,
                           field.offset, ir::value_of(got), ir::value_of(wanted));
      }
    }
  }
  return "";
}

}  // namespace segfold::test
