// groups: a keyed stage whose bins are the distinct keys, in rising order.
//
// Each range of elements is folded into a hash table. If that fills, the rest of the range is
// partitioned by hash, in tiles. Each bucket then folds its part of every table and tile, in order.
// Only the distinct keys are sorted. This is the adaptive aggregation of Müller et al.,
// "Cache-Efficient Aggregation: Hashing Is Sorting" (SIGMOD 2015), with one level.
//
// What is combined with what depends only on the keys, and not on their hashes. So the hash can be
// seeded by an address, which keeps any fixed set of keys from colliding.
#pragma once

#include "codegen/cpu/groups/arguments.hpp"
#include "codegen/cpu/keyed/bins.hpp"

namespace sf {

template <class Problem>
class GroupsTask : Bins<Problem, 1> {
  using Base = Bins<Problem, 1>;
  using Base::W;
  using typename Base::Cell, typename Base::Item;
  using Key = decltype(lane(Item().key, 0));

 public:
  SF_INLINE GroupsTask(const Task<Problem>& task, const GroupsArguments<i64>& given)
      : Base(task, given.strips, 0), given_(given) {}

  SF_INLINE void run() const {
    const auto pass = GroupsPass(given_.pass);
    if (pass == GroupsPass::summarise) return summarise();
    if (pass == GroupsPass::merge) return merge(0, 0);
    finish();
  }

 private:
  struct Group {
    Cell state;
    Key key;
  };
  static_assert(sizeof(Group) <= Problem::Config::group_bytes &&
                sizeof(Cell) <= Problem::Config::cell_bytes &&
                sizeof(Item) <= Problem::Config::item_bytes);

  /// One to one, for a u64 or a register of them.
  template <class Bits>
  static SF_INLINE Bits hash(Bits key, u64 seed) {
    key = (key ^ seed) * 0x9e3779b97f4a7c15;
    return (key ^ key >> 32) * 0xd6e8feb86659fd93;
  }

  SF_INLINE Value<u64, W> hashes(const Value<Key, W>& keys) const {
    auto all = cast<u64>(keys);
    SF_UNROLL for (auto& part : all.part) part = hash(part, this->scratch());
    return all;
  }

  /// Open addressing. A slot holds the number of a group, from 1, so a sparse table is small and
  /// few probes are mispredicted.
  struct Table {
    u32* slots;
    Group* groups;
    u64 seed;
    u32 mask = 0;
    u32 count = 0;

    SF_INLINE u32 slot_of(u64 hashed) const { return hashed >> 20 & mask; }

    SF_INLINE void add(const Base& bins, Key key, u64 hashed, const Cell& state) {
      for (u32 slot = slot_of(hashed);; slot = (slot + 1) & mask) {
        const u32 number = slots[slot];
        if (SF_RARELY(number == 0)) {
          groups[slots[slot] = ++count] = {state, key};
          return;
        }
        if (!SF_RARELY(groups[number].key != key)) return bins.add_to(groups[number].state, state);
      }
    }

    /// Makes room for so many more groups.
    SF_INLINE void reserve(i64 more, i64 most_slots) {
      const i64 wanted =
          lesser<i64>(16 * (count + more), tuning::sparse_slots + 3 * (count + more));
      if (wanted <= mask || mask + 1 == most_slots) return;
      mask =
          lesser(i64(2) << (63 - __builtin_clzll(count == 0 ? wanted : 2 * wanted)), most_slots) -
          1;
      rehash(*this);
    }

    static SF_OUTLINED void rehash(Table table) {
      for (u32 slot = 0; slot <= table.mask; slot += lanes) write(u64(table.slots + slot), Words{});
      for (u32 number = 1; number <= table.count; ++number) {
        u32 slot = table.slot_of(hash(u64(table.groups[number].key), table.seed));
        while (table.slots[slot] != 0) slot = (slot + 1) & table.mask;
        table.slots[slot] = number;
      }
    }
  };

  SF_INLINE Table new_table() const {
    u32* const slots = reinterpret_cast<u32*>(this->workspace);
    return {slots, reinterpret_cast<Group*>(slots + given_.most_slots), this->scratch()};
  }

  SF_INLINE u32 bucket_of(u64 hashed) const { return hashed >> 52 & (given_.buckets - 1); }

  /// Tile 0 has the groups. Its header ends with the number of other tiles.
  SF_INLINE u64 tile_of(i64 range, i64 tile) const {
    return this->scratch() + given_.ranges_offset + range * given_.range_bytes +
           (tile == 0 ? 0 : given_.groups_bytes + (tile - 1) * given_.tile_bytes);
  }
  static SF_INLINE u32* starts(u64 tile) { return reinterpret_cast<u32*>(tile); }
  template <class Entry>
  SF_INLINE Entry* entries(u64 tile) const {
    return reinterpret_cast<Entry*>(tile + given_.header_bytes);
  }

  /// A counting sort. `each(use)` calls `use(bucket, entry)` for all, in order.
  template <class Entry, class Each>
  SF_INLINE void partition(u64 tile, Each each) const {
    const i64 buckets = given_.buckets;
    u32* const cursors = starts(tile) + 1;
    for (i64 bucket = -1; bucket < buckets; ++bucket) cursors[bucket] = 0;
    each(false, [&](u32 bucket, const Entry&) SF_LAMBDA { ++cursors[bucket]; });
    for (u32 bucket = 0, start = 0; bucket < buckets; ++bucket) {
      const u32 count = cursors[bucket];
      cursors[bucket] = start;
      start += count;
    }
    Entry* const sorted = entries<Entry>(tile);
    each(true,
         [&](u32 bucket, const Entry& entry) SF_LAMBDA { sorted[cursors[bucket]++] = entry; });
  }

  /// Calls `use(item, hash)` for each element.
  template <class Use>
  SF_INLINE void each_hashed(i64 begin, i64 end, i64 distance, Use use) const {
    struct Hashed {
      typename Base::Phase::template Item<W> items;
      Value<u64, W> hashes;
    };
    this->each_item(
        begin, end, distance,
        [&](const auto& items) SF_LAMBDA {
          return Hashed{items, hashes(items.key)};
        },
        [&](const Hashed& all, i64, auto count) SF_LAMBDA {
          each_lane(count, [&](int i) SF_LAMBDA { use(lane(all.items, i), lane(all.hashes, i)); });
        });
  }

  SF_OUTLINED void summarise() const {
    const GroupsTask own = *this;
    if (this->index == 0) write(given_.count, i64(0));
    const i64 begin = this->index * given_.range_length;
    const i64 end = lesser(begin + given_.range_length, this->space.run_length());
    Table table = new_table();
    i64 next = begin;
    // A table of keys that seldom repeat gains nothing.
    while (next < end && table.count + group_batch <= given_.range_groups &&
           (table.count < tuning::trial_groups || next - begin > table.count + table.count / 16)) {
      const i64 stop = lesser(next + group_batch, end);
      table.reserve(stop - next, given_.most_slots);
      own.each_hashed(
          next, stop, own.prefetch_distance, [&](const Item& item, u64 hashed) SF_LAMBDA {
            table.add(own, lane(item.key, 0), hashed, own.state_of(item, scalar(i64(0))));
          });
      next = stop;
    }
    const u64 first = tile_of(this->index, 0);
    partition<Group>(first, [&](bool, auto use) SF_LAMBDA {
      for (u32 number = 1; number <= table.count; ++number)
        use(bucket_of(hash(u64(table.groups[number].key), table.seed)), table.groups[number]);
    });
    u32& tiles = starts(first)[given_.buckets + 1];
    for (tiles = 0; next < end; next += given_.tile_length)
      spill(tile_of(this->index, ++tiles), next, lesser(next + given_.tile_length, end));
  }

  /// Sorts in the workspace, which is in the cache, and then copies the tile out.
  SF_OUTLINED void spill(u64 tile, i64 begin, i64 end) const {
    const GroupsTask own = *this;
    partition<Item>(own.workspace, [&](bool is_cached, auto use) SF_LAMBDA {
      own.each_hashed(begin, end, is_cached ? end - begin : own.prefetch_distance,
                      [&](const Item& item, u64 hashed)
                          SF_LAMBDA { use(own.bucket_of(hashed), item); });
    });
    const WritePolicy policy = {u64(given_.cached_bits)};
    for (u64 offset = 0, bytes = given_.header_bytes + (end - begin) * sizeof(Item); offset < bytes;
         offset += vector_bytes)
      write(tile + offset, read<Words>(own.workspace + offset), policy);
    finish_writes(policy);
  }

  /// Takes the keys whose hashes have these low bits. If they are too many, it takes each half.
  SF_OUTLINED void merge(u64 mask, u64 bits) const {
    const GroupsTask own = *this;
    const i64 bucket = this->index;
    Table table = new_table();
    const auto fold = [&]<class Entry>(u64 tile, Entry*, auto add) SF_LAMBDA {
      const Entry* const all = entries<Entry>(tile);
      for (i64 next = starts(tile)[bucket], end = starts(tile)[bucket + 1]; next < end;) {
        if (table.count + group_batch > own.given_.most_groups) return false;
        const i64 stop = lesser(next + group_batch, end);
        table.reserve(stop - next, own.given_.most_slots);
        for (; next < stop; ++next) add(all[next]);
      }
      return true;
    };
    const auto add = [&](Key key, const Cell& state) SF_LAMBDA {
      const u64 hashed = hash(u64(key), table.seed);
      if ((hashed & mask) == bits) table.add(own, key, hashed, state);
    };
    bool fits = true;
    for (i64 range = 0; range < given_.ranges && fits; ++range) {
      fits = fold(tile_of(range, 0), static_cast<Group*>(nullptr),
                  [&](const Group& group) SF_LAMBDA { add(group.key, group.state); });
      const u32 tiles = starts(tile_of(range, 0))[given_.buckets + 1];
      for (u32 tile = 1; tile <= tiles && fits; ++tile) {
        prefetch(u64(starts(tile_of(range, tile + 4)) + bucket));
        if (const u64 later = tile_of(range, tile + 2); tile + 2 <= tiles) {
          const Item* const all = entries<Item>(later);
          for (u64 at = u64(all + starts(later)[bucket]) & -line_bytes;
               at < u64(all + starts(later)[bucket + 1]); at += line_bytes)
            prefetch(at);
        }
        fits = fold(tile_of(range, tile), static_cast<Item*>(nullptr),
                    [&](const Item& item)
                        SF_LAMBDA { add(lane(item.key, 0), own.state_of(item, scalar(i64(0)))); });
      }
    }
    if (!fits) {
      merge(2 * mask + 1, bits);
      return merge(2 * mask + 1, bits | (mask + 1));
    }
    const i64 first =
        __atomic_fetch_add(reinterpret_cast<i64*>(given_.count), table.count, __ATOMIC_RELAXED);
    Key* const keys = reinterpret_cast<Key*>(this->scratch() + given_.keys_offset) + first;
    Cell* const cells = states() + first;
    for (u32 number = 0; number < table.count; ++number) {
      keys[number] = table.groups[number + 1].key;
      cells[number] = table.groups[number + 1].state;
    }
  }

  SF_INLINE Cell* states() const {
    return reinterpret_cast<Cell*>(this->scratch() + given_.states_offset);
  }

  SF_OUTLINED void finish() const {
    const GroupsTask own = *this;
    const i64 count = read<i64>(given_.count);
    const i64 each = ceil_divide(count, given_.finishing_tasks);
    const i64 end = lesser((this->index + 1) * each, count);
    const i64* const positions = reinterpret_cast<const i64*>(this->scratch() + given_.keys_offset);
    const Cell* const cells = states();
    for (i64 bin = this->index * each; bin < end; ++bin) {
      prefetch(u64(cells + positions[lesser<i64>(bin + 4 * tuning::prefetch_entries, end - 1)]));
      own.finish_bin(bin, cells + positions[bin]);
    }
  }

  GroupsArguments<i64> given_;
};

template <class Problem>
SF_INLINE void groups(const Task<Problem>& task) {
  GroupsTask<Problem>(task, task.template arguments<GroupsArguments<i64>>()).run();
}

}  // namespace sf
