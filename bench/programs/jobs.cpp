#include "bench/programs/jobs.hpp"

#include "bench/workloads/forms.hpp"

namespace segfold::bench {
namespace {

using Floats = const Array<float, 1>&;
using Matrix = const Array<float, 2>&;
using Doubles = const Array<double, 1>&;
using Ints = const Array<int, 1>&;
using Longs = const Array<std::int64_t, 1>&;
using Count = const Scalar<std::int64_t>&;
using Rows = const Segments&;

struct Jobs {
  decltype(program_jobs()) all;

  void add(const char* name, auto function) {
    all.emplace(name, [=] { return jit(function).handle(); });
  }
  void add_series(const char* name, auto of_row) {
    add(name, [=](Rows rows, Floats x) { return concat(map(split(x, rows), of_row)); });
  }
  void add_summary(const char* name, auto of_row) {
    add(name, [=](Rows rows, Floats x) { return map(split(x, rows), of_row); });
  }
};

auto histogram(Floats x) { return reduce_by_index(cast<int>(x * 0.5), 1, 100, sum); }

void add_physics(Jobs& jobs) {
  jobs.add("histogram", [](Floats x) { return histogram(x); });
  jobs.add("central_jets", [](Floats pt, Floats eta) { return histogram(pt[abs(eta) < 1]); });
  jobs.add("events_with_two_jets", [](Rows events, Floats pt, Floats met) {
    return histogram(met[sum(pt > 140, events) >= 2]);
  });
  jobs.add("leading_jet", [](Rows events, Floats pt, Floats eta) {
    return map(split(pt, events), split(eta, events),
               [](Floats a, Floats b) { return max_by(a, b); });
  });
  jobs.add("best_pair", [](Rows events, Floats all_pt, Floats all_eta) {
    return map(split(all_pt, events), split(all_eta, events), [](Floats pt, Floats eta) {
      const auto with_earlier = [&](Count i) {
        const auto gaps = slice(eta, 0, i) - eta[i];
        return reduce(abs(slice(pt, 0, i) * pt[i] * (gaps * gaps) - 8315), min, 1e9);
      };
      return reduce(map(iota(length(pt)), with_earlier), min, 1e9);
    });
  });
  jobs.add("uneven_histogram", [](Floats edges, Floats x) {
    return reduce_by_index(upper_bound(edges, x), 1, length(edges) + 1, sum);
  });
}

void add_graphs(Jobs& jobs) {
  jobs.add("embedding_bag",
           [](Rows bags, Ints indices, Matrix table) { return sum(table[indices], bags); });
  jobs.add("pagerank_step", [](Rows edges, Ints sources, Floats shares) {
    return 0.15 + 0.85 * sum(shares[sources], edges);
  });
  jobs.add_series("edge_softmax", [](Floats row) { return workloads::softmax(row); });
  jobs.add("scatter_messages", [](Ints targets, Matrix messages, Count nodes) {
    return reduce_by_index(targets, messages, nodes, sum);
  });
  jobs.add("degrees",
           [](Ints targets, Count nodes) { return reduce_by_index(targets, 1, nodes, sum); });
}

void add_tables(Jobs& jobs) {
  jobs.add("tpch_q1", [](Ints shipped, Doubles quantity, Doubles price, Doubles discount,
                         Doubles tax, const Array<std::uint8_t, 1>& all_keys) {
    const auto due = shipped <= 2450;
    const auto keys = all_keys[due];
    const auto net = price * (1 - discount);
    return tuple(reduce_by_index(keys, tuple(quantity, price, net, net * (1 + tax))[due], 6, sum),
                 reduce_by_index(keys, tuple(quantity, price, discount)[due], 6, mean),
                 reduce_by_index(keys, 1, 6, sum));
  });
  jobs.add("tpch_q6", [](Ints shipped, Doubles quantity, Doubles price, Doubles discount) {
    return sum((price * discount)[shipped >= 730 && shipped < 1095 && discount >= 0.05 &&
                                  discount <= 0.07 && quantity < 24]);
  });
  for (const char* name :
       {"sum_and_count_by_100", "sum_and_count_by_million", "sum_and_count_by_ten_million"}) {
    jobs.add(name, [](Ints keys, Floats x, Count bins) {
      return reduce_by_index(keys, tuple(x, 1), bins, sum);
    });
  }
  jobs.add("range_by_key", [](Ints keys, Floats x, Count bins) {
    return reduce_by_index(keys, x, bins, max) - reduce_by_index(keys, x, bins, min);
  });
  jobs.add("variance_by_key", [](Ints keys, Floats x, Count bins) {
    return reduce_by_index(keys, x, bins, variance);
  });
  jobs.add("sum_by_customer", [](Longs customers, Floats x) {
    const auto [ids, groups] = group_by(customers, x);
    return tuple(ids, map(groups, sum));
  });
}

void add_series(Jobs& jobs) {
  jobs.add_series("running_sum", [](Floats x) { return scan(x, sum); });
  jobs.add_series("exponential_average", [](Floats x) {
    const auto decay = monoid(tuple(1, 0), [](auto a, auto b) {
      return tuple(get<0>(a) * get<0>(b), get<1>(a) * get<0>(b) + get<1>(b));
    });
    return get<1>(scan(tuple(0.9F, 0.1 * x), decay));
  });
  jobs.add_summary("drawdown", [](Floats x) { return max(scan(x, max) - x); });
  jobs.add_series("moving_average", [](Floats x) {
    return map(iota(length(x)), [&](Count i) { return mean(slice(x, maximum(i - 19, 0), i + 1)); });
  });
  jobs.add_series("forward_fill", [](Floats x) {
    const auto latest = monoid(-1.F, [](auto a, auto b) { return select(b >= 0, b, a); });
    return scan(select(x >= 0, x, -1), latest);
  });
  jobs.add_summary("statistics",
                   [](Floats x) { return tuple(sum(x), max(x), mean(x), variance(x)); });
  jobs.add_summary("median", median);
  jobs.add_summary("top_two", [](Floats x) { return sum(get<0>(top_k(x, 2))); });
}

void add_models(Jobs& jobs) {
  jobs.add("layer_norm", [](Matrix rows, Floats gain, Floats bias) {
    return map(rows,
               [&](Floats x) { return (x - mean(x)) / sqrt(variance(x) + 1e-5) * gain + bias; });
  });
  jobs.add("cross_entropy", [](Matrix logits, Longs labels) {
    return map(logits, labels, [](Floats row, Count label) { return logsumexp(row) - row[label]; });
  });
  jobs.add("top_50", [](Matrix logits) { return get<0>(top_k(logits, 50, axes(1))); });
  jobs.add("ragged_attention", [](Rows rows, Matrix keys, Matrix values, Matrix queries) {
    return map(split(keys, rows), split(values, rows), queries, workloads::attend);
  });
  jobs.add("cosine_similarity", [](Matrix vectors, Floats query) {
    return map(vectors, [&](Floats x) { return sum(x * query) / sqrt(sum(x * x)); });
  });
}

/// For each row of `a` and column of `b`.
auto for_pairs(Matrix a, Matrix b, auto function) {
  return map(a, [&](Floats row) {
    return map(transpose(b), [&](Floats column) { return function(row, column); });
  });
}

void add_arithmetic(Jobs& jobs) {
  jobs.add("matrix_product", [](Matrix a, Matrix b) {
    return for_pairs(a, b, [](Floats row, Floats column) { return sum(row * column); });
  });
  jobs.add("shortest_paths_step", [](Matrix a, Matrix b) {
    return for_pairs(a, b, [](Floats row, Floats column) { return min(row + column); });
  });
  jobs.add("nearest_centre", [](Matrix points, Matrix centres) {
    return map(points, [&](Floats point) {
      return argmin(map(centres, [&](Floats at) { return sum((point - at) * (point - at)); }));
    });
  });
  jobs.add("potential", [](Floats x, Floats y, Floats z, Floats mass) {
    return map(x, y, z, [&](auto a, auto b, auto c) {
      return sum(mass / sqrt((a - x) * (a - x) + (b - y) * (b - y) + (c - z) * (c - z) + 0.01));
    });
  });
  jobs.add("mandelbrot", [](Floats cx, Floats cy) {
    const auto steps = [](auto x0, auto y0) {
      const auto goes_on = [](auto state) {
        const auto [count, x, y] = state;
        return count < 100 && x * x + y * y < 4;
      };
      return get<0>(loop(tuple(0, x0, y0), goes_on, [&](auto state) {
        const auto [count, x, y] = state;
        return tuple(count + 1, x * x - y * y + x0, 2 * x * y + y0);
      }));
    };
    return map(cy, [&](auto y0) { return map(cx, [&](auto x0) { return steps(x0, y0); }); });
  });
  jobs.add("bisection", [](Floats ys) {
    return map(ys, [](auto y) {
      const auto is_wide = [](auto ends) { return get<1>(ends) - get<0>(ends) > 1e-6; };
      return get<0>(loop(tuple(0.F, 1.F), is_wide, [&](auto ends) {
        const auto [low, high] = ends;
        const auto middle = (low + high) * 0.5;
        const auto is_below = middle * middle * middle + middle < y;
        return tuple(select(is_below, middle, low), select(is_below, high, middle));
      }));
    });
  });
}

}  // namespace

std::map<std::string, std::function<dynamic::Program()>> program_jobs() {
  Jobs jobs;
  for (const auto add :
       {add_physics, add_graphs, add_tables, add_series, add_models, add_arithmetic})
    add(jobs);
  return jobs.all;
}

}  // namespace segfold::bench
