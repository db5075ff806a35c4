#include "codegen/cuda/segments/make_segments.hpp"

#include <fmt/format.h>

#include "codegen/cuda/planner.hpp"

namespace segfold::codegen::cuda {

Launch make_segments_launch(sf::MadeFrom from, Type type,
                            const sf::MakeSegmentsArguments& arguments) {
  constexpr int threads = sf::make_segments_threads;
  Launch launch;
  launch.entry = "segfold_make_segments";
  launch.source = fmt::format(
      "#include \"codegen/cuda/segments/make_segments.cuh\"\n\n"
      "SF_KERNEL({}, {}, 1)(const sf::MakeSegmentsArguments arguments) {{\n"
      "  sf::MakeSegments<sf::MadeFrom({}), sf::{}{}>(arguments).run();\n}}\n",
      launch.entry, threads, static_cast<int>(from), is_signed(type) ? 'i' : 'u',
      8 * size_of(type));
  using Values = std::array<std::int64_t, sizeof(arguments) / sizeof(std::int64_t)>;
  for (const std::int64_t value : std::bit_cast<Values>(arguments)) {
    launch.words.push_back(number(value));
  }
  launch.blocks = arguments.size == 0 ? 1 : ceil_divide(arguments.size, arguments.share);
  launch.threads = threads;
  // A sum per warp, and the first bad position.
  launch.shared_bytes = (threads / warp_size + 1) * sizeof(std::int64_t);
  return launch;
}

std::vector<Launch> make_segments_kernels() {
  std::vector<Launch> launches;
  for (const Type type :
       {Type::i8, Type::i16, Type::i32, Type::i64, Type::u8, Type::u16, Type::u32, Type::u64}) {
    for (const auto from :
         {sf::MadeFrom::offsets, sf::MadeFrom::lengths, sf::MadeFrom::sorted_keys})
      launches.push_back(make_segments_launch(from, type, {}));
  }
  return launches;
}

}  // namespace segfold::codegen::cuda
