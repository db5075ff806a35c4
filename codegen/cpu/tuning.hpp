// The CPU's tuning constants, for planners and kernels alike. None affects whether a result is
// right. "Swept" ones were chosen with segfold-sweep on a Zen 5; the others give their reasoning.
#pragma once

namespace sf::tuning {

// Memory.
/// The prefetch distance of every kernel. Swept.
constexpr int prefetch_bytes = 5 << 10;
/// The same where a whole group is read at once. Swept: swapping the two costs up to 10%.
constexpr int burst_prefetch_bytes = 12 << 10;
/// In rows that are gathered: about as many lines as miss at once.
constexpr int gather_prefetch_rows = 32;
/// Of the columns that follow, in registers.
constexpr int gather_prefetch_lines = 64;
/// For what a filter stores.
constexpr int scatter_prefetch_bytes = 2 << 10;
/// That of one Zen 5 die.
constexpr double last_level_cache_bytes = 32 << 20;
/// Results of half of that would not stay there until they are read.
constexpr double uncached_output_bytes = last_level_cache_bytes / 2;
/// A write combiner holds a chunk (128 steps of 16 lanes) of the largest records that use one.
constexpr int most_combined_records = 128 * 16;
constexpr int most_combined_record_bytes = 8;
constexpr int write_combiner_bytes = most_combined_records * most_combined_record_bytes + 256;

// Registers and code size.
/// A wider state gains nothing from registers, and takes long to compile for them.
constexpr int most_vector_state_bytes = 512;
/// Accumulators that are in use together should take at most half of 32 registers.
constexpr int most_local_bytes = 64;
/// Instructions in an unrolled loop. More would only add to the compile time.
constexpr int most_unrolled_cost = 320;
/// A map that costs this much more than its item's bytes does not feel a call.
constexpr int least_outlined_cost = 96;
/// Maps in this range are too long for the processor to overlap one with the next by itself, yet
/// short enough to compile twice. Wider items would not fit the registers.
constexpr int least_paired_cost = 64;
constexpr int most_paired_cost = 512;
constexpr int most_paired_item_bytes = 16;

// Regular tasks are weighed in bytes read from the cache, of which a core takes about 32 a cycle.
/// A vector instruction takes a third of a cycle.
constexpr double instruction_weight = 11;
/// About 2 µs: long enough to hide a task's set-up, short enough to balance.
constexpr int task_weight = 256 << 10;
/// Less than this is done before a second thread has woken.
constexpr double least_parallel_weight = 768 << 10;
/// Enough tasks to keep memory busy.
constexpr int enough_tasks = 16;
/// Enough to keep a large machine busy to the end, and few enough partial results to fold.
constexpr int most_tasks_with_partials = 512;
/// Passing on so many bytes of partial results is a small part of a task. Swept.
constexpr int light_partial_bytes = 192;
/// Phases share a kernel if one thread would do all anyway, or if there are segments to go round.
constexpr int one_thread_elements = 1 << 16;
constexpr int least_fused_segments = 8;

// Where one strategy overtakes another, in registers per run. Swept.
/// Transposing this many costs as much as combining the lanes of a sum.
constexpr int longest_transposed = 4;
/// Transposing one more costs as much as this many instructions of `combine`.
constexpr int combine_cost_per_register = 6;
constexpr int longest_transposed_in_order = 16;
/// If the lanes shared a run of no whole number of registers, its end would be a chunk by itself.
constexpr int longest_uneven_in_order = 48;
constexpr int longest_transposed_from_memory = 3;
/// A `combine` this cheap, of one word, is done while a register comes from memory.
constexpr int hidden_combine_cost = 3;
constexpr int longest_small = 256;
/// With several phases, a group should stay in the first-level cache.
constexpr int longest_small_in_phases = 16;
/// Combining a group's lanes together costs as much as doing so for this part of it one by one.
constexpr int group_combine_share = 5;
constexpr int group_combine_share_in_order = 3;
/// Of runs that lie side by side: many-segment takes short ones, and long ones need no blocking.
constexpr int short_run_bytes = 1024;
constexpr int long_run_bytes = 128 << 10;
/// With so few rows, the accumulators of columns never need to leave the registers.
constexpr int most_unblocked_rows = 4;

// Several accumulators per lane. Swept.
/// Runs of so many registers repay closing two, and four.
constexpr int two_accumulators_from = 24;
constexpr int four_accumulators_from = 256;
/// The processor overlaps a longer round of steps with the next by itself.
constexpr int most_round_cost = 96;
/// Whole registers come from memory no faster than one accumulator takes such steps.
constexpr int most_waiting_cost = 4;

/// Longer runs fill several registers each, so that compiling their length in saves little.
constexpr int longest_fixed_length = 48;
constexpr int most_fixed_bytes = 192;
/// The steps of a map's chunk: few, so that reading and write combining overlap.
constexpr int elementwise_steps = 32;

// Cache blocking. Swept.
/// A narrow strip's accumulators fit the first-level cache. A wide one's fit the second, and memory
/// delivers its longer rows 15% faster.
constexpr int narrow_strip_bytes = 16 << 10;
constexpr int wide_strip_bytes = 256 << 10;
/// With its segments and totals, of which the inner loop touches little.
constexpr int most_strip_workspace_bytes = 16 * wide_strip_bytes;
/// Short rows, and runs, are taken so many bytes at a time. More would stray from address order.
constexpr int rows_at_once_bytes = 256;
constexpr int runs_at_once_bytes = 2048;
/// Accumulators wider than this, as the variance's, gain 15% from twice the rows at a time.
constexpr int narrow_local_bytes = 16;
/// So many distant runs come from memory side by side at full speed.
constexpr int most_memory_streams = 4;
/// With so many rows, or elements of a segment, writing a tile's partial results costs about 1%.
constexpr int least_tile_rows = 256;
constexpr int least_blocked_tile = 2048;
/// A strip that spans more memory would come no faster, and leave fewer tasks.
constexpr int most_strip_span = 1 << 20;

// Register tiling.
/// Of the registers hold accumulators, which leaves enough for a line of inputs.
constexpr int tiled_eighths = 5;
/// Each row has its addresses in general registers.
constexpr int most_block_rows = 8;
/// Fewer rows would not repay packing their columns.
constexpr int least_tiled_rows = 8;
/// The rows of a task: enough that packing takes little, and their totals stay in the cache.
constexpr int least_band_rows = 64;
constexpr int most_band_rows = 256;

// Scans.
/// Tiles cost a second pass over the cache, which so many segments or strips do without.
constexpr int enough_scans = 64;
/// What a tile reads and writes takes this part of the second-level cache. Swept.
constexpr int scanned_cache_share = 2;
/// About 20 µs of waiting for a tile's total: twice what reducing a tile from memory takes.
constexpr int most_polls = 1024;
/// The part of a row that a strip of columns takes, if there are enough strips. Swept.
constexpr int least_scanned_strip_bytes = 1024;
constexpr int most_scanned_strip_bytes = 4096;
/// With fewer, a tile's totals would be much of what it writes.
constexpr int least_scanned_rows = 32;
/// Whole rows go through a write combiner so many bytes at a time.
constexpr int scanned_block_bytes = 2048;
/// The lines at a strip's edges are prefetched so many rows ahead.
constexpr int edge_prefetch_rows = 4;
/// A ragged tile stays there too.
constexpr int most_scanned_tile_floats = 1 << 17;

// Ragged and keyed tasks are weighed in floats that are only summed.
/// A core runs this many vector instructions while memory delivers a byte for each lane.
constexpr double instructions_per_byte = 10;

// Ragged.
/// The smallest tile is done before a second thread has woken. The largest hides the cache misses
/// of its binary searches.
constexpr int least_tile_floats = 1 << 15;
constexpr int most_tile_floats = 1 << 19;
/// Keeps a tile's partial results a small part of what it reads.
constexpr int least_tile_size = 256;
/// Within those bounds, enough tiles to balance any number of threads.
constexpr int wanted_tiles = 256;
/// Past this many, tiles grow instead, which bounds the scratch memory.
constexpr int most_tiles = 1 << 14;
/// The registers of columns in a strip, and their instructions, which are unrolled.
constexpr int most_strip_registers = 8;
constexpr int most_strip_cost = 256;
/// A map of fewer instructions takes less time than memory does.
constexpr int light_map_cost = 12;
/// With so many registers of segments, and of elements, a batch fits the first-level cache.
constexpr int batch_groups = 64;
constexpr int batch_registers = 128;
/// Its outputs are sent on after so many.
constexpr int piece_registers = 32;
/// More saved values would push it out.
constexpr int most_saved_bytes = 32;
/// Its entered segments are on the stack, and should leave most of a small one free.
constexpr int batch_stack_bytes = 32 << 10;
/// The saved values of a segment of so many registers stay in the second-level cache.
constexpr int most_saved_registers = 2048;
/// If operators commute, the lanes share a segment of more registers than the first, and among long
/// neighbours one of more than the second is not staged. Swept.
constexpr int longest_short_registers = 4;
constexpr int longest_batched_registers = 8;

// Keyed.
/// About 20 µs of work.
constexpr int keyed_tile_floats = 1 << 16;
/// Clearing and merging a bin costs about as much as folding an element. So a private table takes
/// many elements per bin, or a few while there are not yet enough tasks.
constexpr int elements_per_bin = 64;
constexpr int least_elements_per_bin = 8;
/// Such a `combine` costs more than keeping an open chunk for each bin. Swept.
constexpr int least_open_combine_cost = 16;
/// With fewer columns, the idle lanes of a row would waste most of a large table.
constexpr int least_row_columns = 4;
/// Wider rows are cut into strips. This is about a page of each row.
constexpr int most_bin_bytes = 8 << 10;
/// A tile's entries, and a bucket's table, take this part of the second-level cache. Swept.
constexpr int cache_share = 4;
/// Each round of partitioning reads and writes all totals, so its entries take several times their
/// bytes.
constexpr int most_rounds = 8;
constexpr int round_entries_per_total = 4;
/// Items wait in a buffer of this size, so that their stores have ended before lanes are read back.
constexpr int item_buffer_bytes = 2048;
/// Among scattered keys, searching one register in so many for equal neighbours costs little.
constexpr int search_interval = 8;
/// A bucket's rows are scattered, so they are prefetched by entry: about as many as miss at once.
constexpr int prefetch_entries = 8;

// Groups.
/// Enough tasks for many threads. Each leaves a table to be merged, and touches a huge page.
constexpr int most_group_ranges = 32;
/// A range's table is judged once it has so many groups, and takes at most so many.
constexpr int trial_groups = 1 << 14;
constexpr int most_range_groups = 1 << 17;
/// Up to so many slots, which fit the first-level cache, a table stays very sparse.
constexpr int sparse_slots = 1 << 12;
/// The table of a bucket of so many distinct keys fits the second-level cache.
constexpr int bucket_elements = 1 << 15;
constexpr int most_bucket_groups = 1 << 22;
/// With more buckets, or fewer elements for each, a tile would leave the cache or be read in
/// scraps.
constexpr int most_group_buckets = 1 << 11;
constexpr int tile_elements_per_bucket = 32;

// Sort.
/// A task's keys: at least about 10 µs of work.
constexpr int least_sort_tile = 1 << 13;
constexpr int most_sort_tiles = 512;
/// The two buffers of a piece fit the second-level cache, unless that would take more pieces.
constexpr int least_piece = 1 << 15;
constexpr int most_pieces = 256;
/// Fewer than one bucket in a million then has twice the mean, which a task has room for.
constexpr int samples_per_bucket = 32;
/// Of sampled pivots, on the way to one place and for one bucket.
constexpr int pivot_tries = 48;
constexpr int bucket_pivot_tries = 8;
/// A selection partitions until so many registers are left. Swept.
constexpr int selecting_registers = 4;
/// For the top k of a long row: the registers of a block, and the groups for each of the k. Swept.
constexpr int sifted_registers = 4;
constexpr int groups_per_place = 4;
constexpr int least_sifted = 512;
/// Short rows are sorted side by side in so many registers. Swept.
constexpr int network_registers = 4;

}  // namespace sf::tuning
