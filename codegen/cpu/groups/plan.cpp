// The host does not know how many groups there are, so one plan serves any number. Memory for many
// is reserved, and few groups touch little of it.
#include <fmt/format.h>

#include "codegen/cpu/groups/arguments.hpp"
#include "codegen/cpu/strategies.hpp"
#include "codegen/sort_job.hpp"

namespace segfold::codegen::cpu {

StagePlan plan_groups(const CpuStage& stage) {
  const StageInfo& info = stage.info;
  const auto scaled = [&](Size amount) { return amount * (1 << (stage.options.grain + 2)) / 4; };
  const Type key = info.total.item.members.back();
  const int cell_bytes = CpuStage::bytes(info.total.state, 1);
  const int group_bytes = int(round_up(cell_bytes + size_of(key), 8));
  const int item_bytes = CpuStage::bytes(info.total.item, 1);
  const Size length = larger(stage.length, 1);

  sf::GroupsArguments<Size> given{};
  given.strips = stage.strips(1);
  given.range_length = round_up(
      larger(ceil_divide(length, tuning::most_group_ranges), scaled(tuning::keyed_tile_floats)),
      sf::group_batch);
  given.ranges = ceil_divide(length, given.range_length);
  given.buckets =
      1 << bit_width(smaller(length / tuning::bucket_elements, tuning::most_group_buckets - 1));
  given.tile_length =
      smaller(larger(given.buckets * tuning::tile_elements_per_bucket, tuning::trial_groups),
              given.range_length);
  given.range_groups =
      smaller(smaller(scaled(tuning::most_range_groups), given.range_length / 4), length) +
      sf::group_batch;
  given.most_groups = larger(
      given.range_groups, smaller(scaled(2 * length / given.buckets), tuning::most_bucket_groups) +
                              2 * sf::group_batch);
  given.most_slots = std::int64_t{2} << bit_width(given.most_groups);
  given.header_bytes = round_up(4 * (given.buckets + 2), 64);
  given.groups_bytes = given.header_bytes + round_up(given.range_groups * group_bytes, 64);
  given.tile_bytes = given.header_bytes + round_up(given.tile_length * item_bytes, 64);
  given.range_bytes =
      given.groups_bytes + ceil_divide(given.range_length, given.tile_length) * given.tile_bytes;
  given.finishing_tasks = given.ranges;
  given.cached_bits = stage.cached_bits(Real(length) * item_bytes);

  StagePlan plan;
  plan.strategy = Strategy::keyed;
  const Word count = info.group_count ? *info.group_count : plan.take_scratch(8);
  const Word keys = plan.take_scratch(length * 8);
  given.keys_offset = keys.offset;
  given.states_offset = plan.take_scratch(length * cell_bytes).offset;
  // The sort takes the memory of the ranges, which are merged by then.
  given.ranges_offset = plan.take_scratch(0).offset;

  const Problem problem = print_problem(info, {});
  const Kernel kernel{
      .header = "cpu/groups/kernel.hpp",
      .name = "groups",
      .config = {{"cell_bytes", cell_bytes},
                 {"group_bytes", group_bytes},
                 {"item_bytes", item_bytes},
                 {"open_chunk_bytes", 0}},
      .shared_bytes =
          larger(given.tile_bytes, 4 * given.most_slots + (given.most_groups + 1) * group_bytes)};
  const auto launch = [&](sf::GroupsPass pass, Size tasks) {
    given.pass = int(pass);
    Launch& added = plan.launches.emplace_back(stage.launch(problem, kernel, given));
    added.blocks = tasks;
    added.words.back() = count;
  };
  launch(sf::GroupsPass::summarise, given.ranges);
  launch(sf::GroupsPass::merge, given.buckets);
  SortJob job(key, keys, length);
  job.rows.lengths = count;
  job.rows.values = info.group_keys.value_or(Word{});
  job.rows.positions = keys;
  plan_sort(job, stage.cpu, stage.options, plan);
  launch(sf::GroupsPass::finish, given.finishing_tasks);
  plan.scratch_bytes =
      larger(plan.scratch_bytes, given.ranges_offset + given.ranges * given.range_bytes);
  plan.reason = fmt::format(
      "a hash table for each of {} ranges, merged in {} buckets; then a sort of the distinct keys",
      given.ranges, given.buckets);
  return plan;
}

}  // namespace segfold::codegen::cpu
