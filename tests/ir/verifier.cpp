#include "ir/primitives.hpp"
#include "ir/program.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

using ir::Op;

TEST_CASE("equal nodes are shared, and constants are compared by their bits") {
  ir::Program program;
  const auto constant = [&](float value) {
    return program.add({Op::constant, Type::f32, {}, 0, Literal::of(value).bits});
  };
  CHECK(constant(1) == constant(1));
  CHECK(constant(0.0F) != constant(-0.0F));
}

TEST_CASE("the verifier names what is wrong with a node") {
  ir::Program program;
  const ir::Id real = program.add({Op::constant, Type::f32});
  const ir::Id whole = program.add({Op::constant, Type::i64});
  const auto refuses = [&](const ir::Node& node, const std::string& cause) {
    CHECK_THROWS_WITH(program.add(node), mentions(cause));
  };
  refuses({Op::primitive, Type::f32, {real, whole}, int(ir::Primitive::add)},
          "add: the operands are f32 and i64");
  refuses({Op::primitive, Type::i64, {whole}, int(ir::Primitive::exp)}, "exp does not take i64");
  refuses({Op::primitive, Type::f64, {real}, int(ir::Primitive::sqrt)},
          "the result is f32, not f64");
  refuses({Op::primitive, Type::f32, {real}, int(ir::Primitive::fma)},
          "fma takes 3 operands, not 1");
  refuses({Op::at, Type::f32, {real, whole}}, "a scalar cannot be indexed");
  refuses({Op::generate, Type::f32, {whole, whole, real}}, "operand 2 must be a variable");
  refuses({Op::constant, Type::u8, {}, 0, 256}, "the bits do not fit");
  refuses({Op::parameter, Type::f32}, "no such parameter");
  refuses({Op::tuple, Type::record, {99}}, "not defined");
  refuses({Op::load, Type::f32}, "lowered operation");
}

TEST_CASE("the builder refuses monoids, records and values that do not fit") {
  dynamic::Builder builder;
  const dynamic::Value xs = builder.parameter(Type::i32, 1);
  const dynamic::Monoid compares{
      {builder.constant(Literal::of(0))}, [&](const auto& a, const auto& b) {
        return dynamic::Values{builder.apply(ir::Primitive::less, {a[0], b[0]})};
      }};
  CHECK_THROWS_WITH(builder.reduce({xs}, compares),
                    mentions("combine returns (bool), but the identity is (i32)"));
  CHECK_THROWS_WITH(builder.reduce({xs}, builder.monoid(ir::Primitive::add, {Type::f32})),
                    mentions("other element types"));
  CHECK_THROWS_WITH(builder.parameter({8, {{Type::i32, 2}}}, 1), mentions("misaligned"));
  CHECK_THROWS_WITH(builder.parameter(Type::i32, 7), mentions("rank 7"));
  CHECK_THROWS_WITH(builder.constant(Literal::of(300), Type::u8),
                    mentions("300 does not fit in u8"));
  CHECK_THROWS_WITH(dynamic::Builder().result(xs), mentions("other than its own"));
  CHECK_THROWS_WITH(builder.finish(), mentions("at least one result"));
}

TEST_CASE("halves round to nearest, ties to even") {
  CHECK(Half(1.0).bits == 0x3c00);
  CHECK(Half(-0.0).bits == 0x8000);
  CHECK(Half(2049.0).bits == 0x6800);
  CHECK(Half(2051.0).bits == 0x6802);
  CHECK(Half(65519.9).bits == 0x7bff);
  CHECK(Half(65520.0).bits == 0x7c00);
  CHECK(Half(0x1p-25).bits == 0);
  CHECK(Half(0x1.1p-25).bits == 1);
  CHECK(BFloat16(1 + 0x1p-8).bits == 0x3f80);
  CHECK(BFloat16(1 + 0x1p-8 + 0x1p-40).bits == 0x3f81);
  int changed = 0;
  for (std::uint16_t bits = 0; bits <= 0x7c00; ++bits)
    changed += Half(float(Literal{Type::f16, bits}.as<Half>())).bits != bits ? 1 : 0;
  CHECK(changed == 0);
}

}  // namespace
}  // namespace segfold::test
