#include "tests/property/random_source.hpp"

#include <algorithm>
#include <numeric>

#include "ir/primitives.hpp"

namespace segfold::test {

using dynamic::Monoid;
using dynamic::Primitive;
using dynamic::Reduction;
using dynamic::Value;
using dynamic::Values;

std::int64_t RandomSource::extent(std::int64_t most) {
  const std::int64_t power = std::int64_t{1} << below(std::bit_width(std::uint64_t(most)) + 1);
  const std::int64_t drawn = one_in(2) ? power + below(3) - 1 : 1 + below(power);
  return one_in(40) ? 0 : std::clamp<std::int64_t>(drawn, 1, std::max<std::int64_t>(most, 1));
}

Type RandomSource::integer_type() { return static_cast<Type>(int(Type::i8) + below(8)); }

Value RandomSource::number(std::int64_t value, Type type) {
  return builder.constant(Literal::of(value), type);
}

Value RandomSource::size(std::int64_t value) {
  if (one_in(2)) return number(value, Type::i64);
  inputs.push_back({Input::Kind::scalar, {}, 0, {}, Literal::of(value)});
  return builder.parameter(Type::i64, 0);
}

Input& RandomSource::add_array(ElementType element, const Shape& shape) {
  Input& input = inputs.emplace_back();
  input.view = dynamic::Device().view(element, nullptr, shape, false);
  std::vector<int> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (one_in(4)) std::shuffle(order.begin(), order.end(), engine_);
  std::int64_t span = 1;
  for (const int axis : order) {
    const std::int64_t stride =
        one_in(4) ? one_of<std::int64_t>({0, -span, span + 1, 2 * span, span + 3}) : span;
    const std::int64_t steps = std::max<std::int64_t>(shape[axis] - 1, 0);
    input.view.strides[axis] = stride;
    input.start += stride < 0 ? -stride * steps : 0;
    span += std::abs(stride) * steps;
  }
  const std::int64_t skipped = one_in(3) ? below(5) : 0;
  input.start = (input.start + skipped) * element.bytes;
  input.bytes.resize((span + skipped) * element.bytes);
  return input;
}

Value RandomSource::array(const Shape& shape) {
  const auto rank = static_cast<int>(shape.size());
  if (one_in(8)) {
    const dynamic::Record record{12, {{Type::i32, 0}, {Type::u8, 5}, {Type::i16, 8}}};
    for (std::byte& byte : add_array({Type::record, record.bytes}, shape).bytes)
      byte = std::byte(engine_());
    const Values fields = builder.parameter(record, rank);
    return mix(fields[0], builder.cast(fields[1 + below(2)], Type::i32));
  }
  const Type type = one_in(3) ? Type::i32 : static_cast<Type>(below(int(Type::record)));
  std::vector<std::byte>& bytes = add_array(type, shape).bytes;
  for (std::size_t at = 0; at < bytes.size(); at += size_of(type)) {
    const Literal drawn = Literal::of(type == Type::boolean ? below(2) : below(201) - 100);
    const Literal value = ir::evaluate(Primitive::cast, type, {&drawn, 1});
    std::memcpy(&bytes[at], &value.bits, size_of(type));
  }
  return builder.cast(builder.parameter(type, rank), Type::i32);
}

Value RandomSource::segments(std::int64_t count, std::int64_t total, std::int64_t& last) {
  const bool checked = !one_in(4);
  const std::int64_t first = one_in(3) ? below(9) : 0;
  last = first + total;
  // Cuts fall anywhere, on the edges of tiles, or so as to leave one giant among empty runs.
  const std::int64_t grid = one_of<std::int64_t>({1, 1, 32, 256, total + 1});
  Shape offsets{first, last};
  while (std::ssize(offsets) <= count)
    offsets.push_back(std::clamp(below(last + grid) / grid * grid, first, last));
  std::ranges::sort(offsets);
  offsets.resize(count + 1);

  const Type type = one_of({Type::i32, Type::i64});
  Input& input = inputs.emplace_back();
  input.kind = checked ? Input::Kind::segments : Input::Kind::unchecked_segments;
  input.view = dynamic::Device().view(type, nullptr, Shape{count + 1}, false);
  input.scalar = Literal::of(last);
  input.bytes.resize(offsets.size() * size_of(type));
  for (std::size_t at = 0; at < offsets.size(); ++at)
    std::memcpy(&input.bytes[at * size_of(type)], &offsets[at], size_of(type));
  return builder.segments_parameter();
}

Value RandomSource::wrapped(const Value& x, std::int64_t limit) {
  const Value rest =
      builder.apply(Primitive::remainder, {builder.cast(x, Type::u32), number(limit, Type::u32)});
  return builder.cast(rest, one_of({Type::i32, Type::i64, Type::u32}));
}

Value RandomSource::mix(const Value& a, const Value& b) {
  if (one_in(3)) return mix_floats(a, b);
  const auto primitive = static_cast<Primitive>(below(int(Primitive::select) + 1));
  const Type type = one_in(2) ? Type::i32 : integer_type();
  Values operands{builder.cast(a, type), builder.cast(b, type)};
  operands.resize(std::min(ir::info(primitive).arity, 2));
  if (primitive == Primitive::select)
    operands.insert(operands.begin(), builder.apply(Primitive::less, {b, number(3)}));
  // Adding both operands back keeps every value alive, however little the primitive keeps.
  const Value result = builder.cast(builder.apply(primitive, operands), Type::i32);
  return builder.apply(Primitive::add, {builder.apply(Primitive::add, {result, a}), b});
}

Value RandomSource::mix_floats(const Value& a, const Value& b) {
  const Type type = one_of({Type::f32, Type::f32, Type::f64});
  const auto real = [&](double value) { return builder.constant(Literal::of(value), type); };
  // So few inputs give results that lie nowhere near the steps of the cast at the end.
  const Value x = builder.apply(Primitive::add, {builder.cast(wrapped(a, 4), type), real(0.25)});
  const auto primitive = static_cast<Primitive>(int(Primitive::fma) +
                                                below(int(Primitive::cast) - int(Primitive::fma)));
  const Value y = builder.apply(primitive, Values(ir::info(primitive).arity, x));
  const Value bits = builder.bit_cast(builder.cast(x, Type::f32), Type::i32);
  const Value stepped =
      builder.cast(builder.apply(Primitive::fma, {y, real(8), real(0.37)}), Type::i32);
  return builder.apply(Primitive::add, {builder.apply(Primitive::bit_xor, {stepped, b}),
                                        builder.apply(Primitive::shift_right, {bits, number(21)})});
}

Value RandomSource::costly(Value x, std::int64_t rounds) {
  for (; rounds > 0; --rounds) {
    // Roots and quotients are exactly rounded, so every device has the same bits to cast back.
    const Type type = one_of({Type::f32, Type::f32, Type::f64});
    const Value size =
        builder.cast(builder.cast(x, one_of({Type::u8, Type::u16, Type::u32})), type);
    const Value root = builder.apply(Primitive::sqrt, {size});
    const Value part =
        builder.apply(Primitive::divide, {root, builder.constant(Literal::of(0.03), type)});
    x = builder.apply(Primitive::add, {x, builder.cast(builder.cast(part, Type::u32), Type::i32)});
  }
  return x;
}

Monoid RandomSource::affine_maps() {
  return {{number(1), number(0)}, [this](const Values& f, const Values& g) {
            return Values{builder.apply(Primitive::multiply, {f[0], g[0]}),
                          builder.apply(Primitive::add,
                                        {builder.apply(Primitive::multiply, {f[1], g[0]}), g[1]})};
          }};
}

Value RandomSource::reduction(const Value& xs,
                              const std::function<Values(const Values&, const Monoid&)>& reduce) {
  const auto run = [&](const Value& elements, auto kind) {
    return builder.cast(reduce({elements}, builder.monoid(kind, {elements.type()}))[0], Type::i32);
  };
  const Value odd = builder.apply(Primitive::bit_or, {xs, number(1)});
  switch (below(6)) {
    case 0: return reduce({odd, xs}, affine_maps())[1];
    case 1:
      return run(builder.cast(wrapped(xs, 8), one_of({Type::f32, Type::f64})), Primitive::add);
    case 2:
      return run(builder.cast(xs, one_of({Type::i32, Type::u8, Type::f32})),
                 one_of({Reduction::argmin, Reduction::argmax}));
    case 3:
      return run(builder.cast(xs, integer_type()),
                 one_of({Reduction::sum, Reduction::min, Reduction::max, Reduction::any}));
    case 4:
      return run(odd, one_of({Primitive::multiply, Primitive::bit_xor, Primitive::bit_and,
                              Primitive::maximum}));
    default: return run(xs, Primitive::add);
  }
}

DeviceInputs::DeviceInputs(const dynamic::Device& device, const std::vector<Input>& inputs) {
  for (const Input& input : inputs) {
    if (input.kind == Input::Kind::scalar) {
      arguments_.emplace_back(input.scalar);
      continue;
    }
    const std::int64_t size = std::ssize(input.bytes);
    dynamic::Buffer& buffer =
        buffers_.emplace_back(device.upload(Type::u8, input.bytes.data(), size, {&size, 1}));
    std::byte* const first = static_cast<std::byte*>(buffer.view.data) + input.start;
    buffer.view = input.view;
    buffer.view.device = device;
    buffer.view.data = first;
    if (input.kind == Input::Kind::array) {
      arguments_.emplace_back(buffer);
    } else {
      arguments_.emplace_back(segments_.emplace_back(
          input.kind == Input::Kind::segments
              ? dynamic::Segments::from_offsets(buffer.view)
              : dynamic::Segments::unchecked(buffer.view, input.scalar.as<std::int64_t>())));
    }
  }
}

}  // namespace segfold::test
