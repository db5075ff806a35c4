// PTX instructions at the edges of their definitions, on the simulator and on a GPU if there is
// one.
#include <fmt/format.h>

#include "tests/simulator/hand_written.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

/// PTX that leaves its answer in the 32-bit `d`. It may use the 32-bit `a`, `b` and `c`, which
/// start as given, the 64-bit `w` and `v`, the 16-bit `h` and `g`, and the predicate `p`.
struct Example {
  std::string code;
  std::array<std::uint32_t, 3> operands;
  std::uint32_t expected;
};

constexpr std::uint32_t one = 0x3f800000, minus = 0x80000000, nan = 0x7fffffff;

const std::vector<Example> examples = {
    {"shl.b32 d, a, b", {1, 32}, 0},
    {"shr.u32 d, a, b", {minus, 32}, 0},
    {"shr.s32 d, a, b", {minus, 99}, ~0U},
    {"shf.l.wrap.b32 d, a, b, c", {0xab000000, 0x12, 40}, 0x12ab},
    {"shf.l.clamp.b32 d, a, b, c", {0xab000000, 0x12, 40}, 0xab000000},
    {"shf.r.wrap.b32 d, a, b, c", {0xab00, 0x12, 40}, 0x120000ab},
    {"shf.r.clamp.b32 d, a, b, c", {0xab00, 0x12, 40}, 0x12},
    {"bfe.u32 d, a, b, c", {0xabcd1234, 24, 16}, 0xab},
    {"bfe.s32 d, a, b, c", {0x0f0, 4, 4}, ~0U},
    {"bfe.s32 d, a, b, c", {0xabcd1234, 24, 16}, 0xffffffab},
    {"bfe.s32 d, a, b, c", {~0U, 4, 0}, 0},
    {"bfi.b32 d, a, b, c, 8", {0xabc, 0x11111111, 28}, 0xc1111111},
    {"bfind.u32 d, a", {0}, ~0U},
    {"bfind.s32 d, a", {0xfffffe00}, 8},
    {"bfind.shiftamt.u32 d, a", {0x100}, 23},
    {"brev.b32 d, a", {0x13}, 0xc8000000},
    {"mov.b64 w, {a, b}; clz.b64 d, w", {1, 0}, 63},
    {"mov.b64 w, {a, b}; popc.b64 d, w", {7, minus}, 4},
    {"prmt.b32 d, a, b, c", {0x44332211, 0x88776655, 0xf407}, 0xff551188},
    {"mov.b32 {h, g}, a; mov.b32 d, {g, h}", {0x12345678}, 0x56781234},
    {"mov.b32 {h, g}, a; mov.b64 w, {h, h, g, h}; mov.b64 {_, _, h, _}, w; cvt.u32.u16 d, h",
     {0x12345678},
     0x1234},
    {"dp4a.u32.s32 d, a, b, c", {0xff020304, 0xff010101, 1000}, 1000 + 9 - 255},
    {"dp2a.lo.s32.u32 d, a, b, c", {0xffff0100, 0x0000ff02, 0}, 512 - 255},
    {"dp2a.hi.u32.u32 d, a, b, c", {0xffff0100, 0x0102ffff, 1}, 1 + 512 + 65535},
    {"mul.hi.s32 d, a, b", {minus, 4}, -2U},
    {"mad.hi.u32 d, a, b, c", {minus, 4, 5}, 7},
    {"mul.wide.s32 w, a, b; mul.hi.s64 v, w, w; cvt.u32.u64 d, v", {minus, 8}, 16},
    {"add.cc.u32 a, a, b; addc.u32 d, c, 0", {~0U, 1, 5}, 6},
    {"sub.cc.u32 a, a, b; subc.cc.u32 a, 0, 0; subc.u32 d, c, 0", {0, 1, 5}, 4},
    {"mad.lo.cc.u32 c, a, b, c; madc.hi.u32 d, a, b, 0", {~0U, ~0U, ~0U}, ~0U},
    {"abs.s32 d, a", {minus}, minus},
    {"rem.s32 d, a, b", {-7U, 2}, -1U},
    {"cvt.s32.s8 d, a", {0x180}, -128U},
    {"cvt.rz.f32.u32 d, a", {~0U}, 0x4f7fffff},
    {"cvt.rni.s32.f32 d, a", {0x40200000}, 2},
    {"cvt.rmi.s32.f32 d, a", {minus | 1}, -1U},
    {"cvt.rzi.u32.f32 d, a", {minus | one}, 0},
    {"cvt.rzi.s32.f32 d, a", {nan}, 0},
    {"cvt.rzi.s32.f32 d, a", {0x4f000000}, nan},
    {"cvt.sat.f32.f32 d, a", {nan}, 0},
    {"add.rn.f32 d, a, b", {1, 1}, 2},
    {"add.rn.ftz.f32 d, a, b", {minus | 1, minus | 1}, minus},
    {"add.rn.f32 d, a, b", {0xffc00001, one}, nan},
    {"add.rp.f32 d, a, b", {one, 1}, one + 1},
    {"fma.rm.f32 d, a, b, c", {one, one, minus | 1}, one - 1},
    {"min.f32 d, a, b", {nan, one}, one},
    {"min.f32 d, a, b", {0, minus}, minus},
    {"max.f32 d, a, b", {minus, 0}, 0},
    {"copysign.f32 d, a, b", {minus, one}, minus | one},
    {"setp.ne.f32 p, a, b; selp.u32 d, 1, 0, p", {nan, one}, 0},
    {"setp.neu.f32 p, a, b; selp.u32 d, 1, 0, p", {nan, one}, 1},
    {"setp.eq.u32 p, a, b; mov.u32 d, 3; @!p mov.u32 d, 4", {1, 1}, 3},
    {"setp.eq.u32 p, a, b; vote.sync.any.pred p, p, 1; selp.u32 d, 1, 0, p", {1, 1}, 1},
    {"setp.eq.u32 p, a, b; vote.sync.all.pred p, p, 1; selp.u32 d, 1, 0, p", {1, 2}, 0},
    {"shfl.sync.bfly.b32 d|p, a, 1, 0, 1; @p mov.u32 d, 0", {9}, 9},
    {"table: .branchtargets first, second; brx.idx a, table; first: mov.u32 b, 1; second: "
     "mov.u32 d, b",
     {1, 2},
     2}};

TEST_CASE("PTX instructions give the answers that NVIDIA defines") {
  // The operands come from memory, so that the assembler cannot fold them.
  std::string body;
  std::vector<std::uint32_t> words;
  for (const Example& example : examples) {
    body += fmt::format(R"({{
      const Quad in = load_coherent<Quad>(data + {0});
      u32 out;
      asm volatile("{{ .reg .b32 a, b, c, d; .reg .b64 w, v; .reg .b16 h, g; .reg .pred p;"
                   "mov.b32 a, %1; mov.b32 b, %2; mov.b32 c, %3; {1}; mov.b32 %0, d; }}"
                   : "=r"(out) : "r"(in.word[0]), "r"(in.word[1]), "r"(in.word[2]));
      store(data + {0}, out);
    }})",
                        4 * words.size(), example.code);
    words.insert(words.end(), example.operands.begin(), example.operands.end());
    words.push_back(0);
  }
  const auto kernel = executable_of({hand_written(body, 1, 1)});
  for (runtime::Backend* backend : cuda_backends()) {
    const Numbers numbers(*backend, words.size());
    backend->upload(numbers.data(), words.data(), 4 * words.size(), nullptr);
    enqueue(*backend->load(kernel), numbers.data());
    const std::vector<std::uint32_t> answers = numbers.read();
    for (std::size_t i = 0; i < examples.size(); ++i) {
      CAPTURE(examples[i].code);
      CHECK(answers[4 * i] == examples[i].expected);
    }
  }
}

}  // namespace
}  // namespace segfold::test
