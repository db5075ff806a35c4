// The CUDA back end's tuning constants, for planners and kernels alike. None was timed on a card.
// They follow from an H100's published figures, from machine code, or from the simulator's counts.
// A *modelled* gain, here or beside a special case, is from a cycle-level model of an H100.
#pragma once

namespace sf::tuning {

// A thread's budget.

/// Eight warps: enough to share a block's fixed costs, and four blocks still fit at 64 registers.
inline constexpr int block_threads = 256;
/// Loads in flight per thread. With the 1,024 threads that 64 registers allow, that is twice the
/// 32 KiB per multiprocessor that an H100's bandwidth and latency ask for.
inline constexpr int bytes_in_flight = 64;
/// Where single records are loaded, this many of the usual 4-byte ones make `bytes_in_flight`.
inline constexpr int max_unroll = 16;
/// The most that let 4, 3 and 2 blocks be resident, and the most that a thread can have.
inline constexpr int register_caps[] = {64, 80, 128, 256};
inline constexpr int base_registers = register_caps[0];
/// For addresses, indices and loads, read from the machine code of a plain sum.
inline constexpr int loop_registers = 40;
/// For the temporaries of double-precision math functions, read from Black-Scholes.
inline constexpr int math_registers = 16;
/// For the divisions and the outer loop of several runs, read from the heat equation.
inline constexpr int run_registers = 20;
/// What an H100 issues in the time that it reads one byte.
inline constexpr int instructions_per_byte = 11;
/// Work this small is unrolled even if it reads nothing, to hide the loop around it.
inline constexpr int trivial_cost = 16;
/// Instructions in an unrolled loop. Unrolling only hides memory latency, so arithmetic gets less
/// of it and compiles faster.
inline constexpr int memory_bound_body = 2048, compute_bound_body = 128;
/// More would spill when bytes are unpacked, as in their argmax.
inline constexpr int max_unrolled_elements = 64;
/// Of one vector over all inputs: half of the base registers.
inline constexpr int max_vector_bytes = 128;
/// Such a `combine`, with its `close`, takes as long as several elements, so a chunk spans tiles.
inline constexpr int min_joined_combine_cost = 48;
/// Short last waves even out multiprocessors that get less bandwidth. Six waves at 4 resident
/// blocks are also whole waves at the 6 or 8 that a kernel of few registers gets.
inline constexpr int max_waves = 6;
/// Of partial results that a thread reads at once, up to 4 of them. Modelled: 21% for 2^18 rows of
/// 4 floats.
inline constexpr int partial_bytes_in_flight = 32;
/// Records that a thread may hold at once in an arena. Every kernel's tests pass with 12.
inline constexpr int arena_slots = 20;
/// A small part of any recent card's memory.
inline constexpr int max_arena_bytes = 1 << 30;

// The choice of a strategy.

/// Threads per multiprocessor that hide the latency of shared memory, and that of arithmetic.
inline constexpr int threads_for_staging = 128, threads_for_arithmetic = 1024;
/// Instructions that take about as long as one load from memory.
inline constexpr int latency_cost = 256;
/// Instructions that one block runs in about the time that another takes to hand over its result.
inline constexpr int handover_cost = 1 << 17;
/// Rows that the narrowest panel of columns reads in a few microseconds.
inline constexpr int short_column = 1 << 10;

// Loop peeling.

/// Their vectors fill two sectors, and leave each at most 4 elements of a prologue or an epilogue.
inline constexpr int peel_lanes = 4;
/// A run of fewer vectors would be mostly peeled. Where a segment has several runs, a warp takes
/// them one at a time, so each must fill half a tile.
inline constexpr int min_peeled_vectors = 4, min_peeled_vectors_of_run = 64;

// Scans.

/// Of the inputs that a thread reduces and then scans. Those of 1,024 threads stay in L1 meanwhile.
inline constexpr int cached_bytes = 128;
/// A lane stores what it keeps of a vector one element at a time, so a sector is written about once
/// for each. A vector of one float would cost a modelled 10% in warp scans.
inline constexpr int filtered_vector_bytes = 8;
/// The warp scan of a larger state is a loop, which compiles its operator once.
inline constexpr int max_unrolled_scan_bytes = 16;
/// Of a look-back's nodes. Partitions grow past `cached_bytes` to keep within it.
inline constexpr int max_look_back_bytes = 256 << 20;

// Large-segment.

/// A block loads nothing for about half a tile while it hands over its result. With this many
/// tiles, that uses a small part of the margin in `bytes_in_flight`.
inline constexpr int min_block_tiles = 4;
/// Atomics spare the last block a second reduction, but each member costs it a round trip to L2.
inline constexpr int max_atomic_state_bytes = 8;

// Small-segment.

/// Their vectors are the 64 bytes that memory delivers at a time.
inline constexpr int coalesced_lanes = 4;
/// What a lane spends outside its elements, read from the machine code: instructions to find its
/// range, and rounds of the reduction across lanes, each a combine, a shuffle per word and a
/// branch.
inline constexpr int setup_cost = 80, typical_rounds = 6, branch_cost = 3;
/// Where arithmetic is the limit, this many elements outweigh those.
inline constexpr int compute_bound_elements = 16;
/// Half of a thread's registers may hold elements from phase to phase.
inline constexpr int held_bytes_per_register = 2;
/// A larger block has its multiprocessor to itself, which then loads nothing while it reduces.
inline constexpr int max_unclustered_threads = 512;
/// A longer loop would make blocks too coarse to end together.
inline constexpr int max_group_tiles = 4;
/// With fewer threads per multiprocessor, latency counts for more than reductions across lanes.
inline constexpr int busy_threads = 512;
/// What a block moves of its own segments for each byte that all blocks read. Without that, the
/// simulator counts 45% more sectors for the RMS norm of 4,096 floats.
inline constexpr int own_per_shared_byte = 32;

// Many-segment.

/// Small blocks, so that many are resident and some load while others compute.
inline constexpr int staging_threads = 128;
/// A segment per thread then takes 32 KiB, and six blocks fit in an H100's multiprocessor.
inline constexpr int max_staged_segment_bytes = 256;
/// A dozen resident blocks of this size keep several times the needed 32 KiB in flight.
inline constexpr int staged_block_bytes = 16 << 10;
/// A thread reads its segments' own inputs one after another.
inline constexpr int max_segments_per_thread = 16;
/// Up to here a loop costs as much as its body, so the length is compiled in. Modelled: 43% for
/// segments of 3 bytes.
inline constexpr int max_compiled_length = 8;

// Columns.

/// For a block's accumulators: four such blocks fit on any card that has 128 KiB.
inline constexpr int max_panel_bytes = 32 << 10;
/// For one thread's accumulators: half of 128 registers.
inline constexpr int max_accumulator_bytes = 256;
/// Threads side by side where rows cannot be split over blocks: their vectors fill a cache line.
inline constexpr int line_lanes = 8;
/// A block takes about two tiles' time to combine its accumulators and hand them over.
inline constexpr int min_column_tiles = 16;
/// What an accumulator takes at each level of the tree over blocks: one round of loads.
inline constexpr int partials_per_accumulator = 4;
/// In a narrower matrix, the consecutive rows of a scanning thread share lines with few others.
inline constexpr int max_staged_columns = 7;
/// Of a scan whose rows start anywhere in a sector.
inline constexpr int misaligned_panel_columns = 128;

// Ragged.

/// A segment's end counts as this many elements: it reads an offset and, unless its stage only
/// scans, writes a result.
constexpr int segment_weight(bool only_scans) { return only_scans ? 1 : 2; }
/// Rounds of 32 offsets that are loaded together. Modelled: 12% at a mean length of 1.
inline constexpr int offset_rounds = 4;
/// Rows that a thread holds at once. Each has its own copy of the code that ends a segment.
inline constexpr int max_tile_rows = 8;
/// The largest state for a warp per partition. Those of 32 warps take 132 KiB of shared memory,
/// which leaves L1 room for the loads in flight.
inline constexpr int max_warp_state_bytes = 128;
/// Of a lane's running values. With half the elements, the variance of floats would take a third
/// more instructions.
inline constexpr int max_lane_local_bytes = 160;
/// The shortest partitions that repay their search, which waits for memory several times.
inline constexpr int min_partition_tiles = 4, min_partition_rows = 64;
/// Another wave is added once partitions are this long, and their search a small share of the time.
inline constexpr int tiles_per_wave = 24;
/// Carries stay in the L2 of any recent card. Only very large states reach this.
inline constexpr int max_carry_bytes = 32 << 20;

/// Of a short segment, for each lane; and more where a whole warp takes it. With more, too few
/// lanes share a sector.
inline constexpr int short_elements = 8, max_short_elements = 16;
/// Lanes may hold so many places for each element, before the merge path is faster.
inline constexpr int max_short_waste = 4;

// Keyed.

/// A block clears and empties its bins once, so it takes this many elements for each.
inline constexpr int elements_per_bin = 4;
/// Of an element, over all passes. With more, atomics in global memory are as fast.
inline constexpr int max_bytes_in_passes = 12;
/// Of shared memory, for frequent keys. A thousand or two entries catch every key that has more
/// than a thousandth of a block's elements.
inline constexpr int key_cache_bytes = 16 << 10;
/// The last block finishes this many results in about the time of a launch.
inline constexpr int results_of_last_block = 4 * block_threads;
/// From this many columns, one column of a row is a small part of what a load fetches.
inline constexpr int wide_row = 8;
/// Of the radix sort. A block then has a thread for each value of a digit.
inline constexpr int digit_bits = 8;
/// Per thread and tile. The keys with one digit then fill two sectors on average.
inline constexpr int keys_per_thread = 16;
/// Per multiprocessor. With three, a tile of keys, payloads and ranks spills from its registers.
inline constexpr int sort_blocks = 2;

// Sort.
/// In networks and merges. With their positions, 64-bit keys then take 32 registers.
inline constexpr int sort_keys_per_thread = 8;
/// A block has little to do for a short run, so blocks are small.
inline constexpr int merge_threads = 128;
inline constexpr int merge_blocks = 8;
/// For the top few. A lane then spends most of its time on its own keys, and not on its
/// neighbours'.
inline constexpr int top_keys_per_lane = 32;
/// A longer row, against the number of rows, is better spread over blocks.
inline constexpr int top_keys_per_row = 256;
/// One row of this length takes as many launches to merge as to sort by radix.
inline constexpr int longest_merged = 1 << 13;

}  // namespace sf::tuning
