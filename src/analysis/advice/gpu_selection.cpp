#include "analysis/advice/gpu_selection.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>

namespace linkmeter {
namespace {

using GpuIndexSet = std::vector<std::size_t>;
/// Scores are compared lexicographically, and higher is better. Element 0 is reserved for
/// select_gpus, which sets it to the negated number of busy GPUs.
using SelectionScore = std::array<double, 6>;
using ScoreFunction = std::function<SelectionScore(const GpuIndexSet&)>;

/// Makes sums of the same rates compare equal regardless of summation order.
double quantize_rate(double rate) {
    return std::round(rate * 100);
}

bool can_search_exhaustively(std::size_t candidate_count, std::size_t gpu_count) {
    constexpr double max_subset_count = 50'000;  // choosing 8 of 16 GPUs gives 12,870 subsets
    double subset_count = 1;
    for (std::size_t i = 0; i < gpu_count; ++i) {
        subset_count *= static_cast<double>(candidate_count - i) / static_cast<double>(i + 1);
    }
    return subset_count <= max_subset_count;
}

std::vector<GpuIndexSet> enumerate_subsets(std::size_t candidate_count, std::size_t gpu_count) {
    std::vector<GpuIndexSet> subsets;
    std::vector<char> is_selected(candidate_count);
    std::fill_n(is_selected.begin(), gpu_count, 1);
    do {
        auto& subset = subsets.emplace_back();
        for (std::size_t gpu_index = 0; gpu_index < candidate_count; ++gpu_index) {
            if (is_selected[gpu_index] != 0) {
                subset.push_back(gpu_index);
            }
        }
    } while (std::ranges::prev_permutation(is_selected).found);
    return subsets;
}

/// Returns the first subset with the highest score.
GpuIndexSet find_best_subset(const std::vector<GpuIndexSet>& subsets,
                             const ScoreFunction& compute_score) {
    std::vector<SelectionScore> scores(subsets.size());
    std::ranges::transform(subsets, scores.begin(), compute_score);
    return subsets[std::ranges::max_element(scores) - scores.begin()];
}

/// Builds one subset from each starting GPU by repeatedly adding the GPU that scores best.
std::vector<GpuIndexSet> build_greedy_subsets(std::size_t candidate_count, std::size_t gpu_count,
                                              const ScoreFunction& compute_score) {
    auto subsets = enumerate_subsets(candidate_count, 1);
    for (auto& subset : subsets) {
        while (subset.size() < gpu_count) {
            std::vector<GpuIndexSet> extended_subsets;
            for (std::size_t gpu_index = 0; gpu_index < candidate_count; ++gpu_index) {
                if (std::ranges::count(subset, gpu_index) == 0) {
                    extended_subsets.emplace_back(subset).push_back(gpu_index);
                }
            }
            subset = find_best_subset(extended_subsets, compute_score);
        }
        std::ranges::sort(subset);
    }
    return subsets;
}

GpuSelection select_gpus(const GpuList& gpus, std::size_t gpu_count,
                         const ScoreFunction& score_subset,
                         const std::function<double(const GpuIndexSet&)>& compute_rate) {
    const auto count_busy_gpus = [&](const GpuIndexSet& subset) {
        return std::ranges::count(subset, GpuState::busy,
                                  [&](std::size_t gpu_index) { return gpus[gpu_index]->state; });
    };
    const ScoreFunction compute_score = [&](const GpuIndexSet& subset) {
        auto score = score_subset(subset);
        score.front() = -static_cast<double>(count_busy_gpus(subset));
        return score;
    };
    GpuSelection selection{.is_exhaustive = can_search_exhaustively(gpus.size(), gpu_count)};
    const auto subsets = selection.is_exhaustive
                             ? enumerate_subsets(gpus.size(), gpu_count)
                             : build_greedy_subsets(gpus.size(), gpu_count, compute_score);
    const auto best_subset = find_best_subset(subsets, compute_score);
    for (const auto gpu_index : best_subset) {
        selection.gpus.push_back(gpus[gpu_index]);
    }
    double min_rate = compute_rate(best_subset);
    if (min_rate > 0 && count_busy_gpus(best_subset) == 0) {
        selection.rate = min_rate;
    }
    for (const auto& subset : subsets) {
        min_rate =
            count_busy_gpus(subset) == 0 ? std::min(min_rate, compute_rate(subset)) : min_rate;
    }
    if (selection.is_exhaustive && min_rate > 0) {
        selection.worst_selection_rate = min_rate;
    }
    return selection;
}

template <class Visitor>
void visit_gpu_pairs(const GpuIndexSet& subset, const Visitor& visitor) {
    for (std::size_t a = 0; a < subset.size(); ++a) {
        for (std::size_t b = 0; b < a; ++b) {
            visitor(subset[a], subset[b]);
        }
    }
}

double find_min_pair_rate(const PeerRates& rates, const GpuIndexSet& subset,
                          double PeerPath::* rate_field) {
    double min_rate = subset.size() > 1 ? std::numeric_limits<double>::infinity() : 0;
    visit_gpu_pairs(subset, [&](std::size_t a, std::size_t b) {
        min_rate = std::min(min_rate, rates.paths[a][b].*rate_field);
    });
    return min_rate;
}

std::vector<char> make_membership_mask(const GpuIndexSet& subset, std::size_t candidate_count) {
    std::vector<char> is_member(candidate_count);
    for (const auto gpu_index : subset) {
        is_member[gpu_index] = 1;
    }
    return is_member;
}

/// Returns the total H2D bandwidth of `subset`, capped by the capacity of each bottleneck.
/// `rates.bottlenecks` must be sorted by ascending GPU count: bottlenecks nest as a tree, so
/// applying the innermost first gives the highest feasible total.
double compute_total_rate(const HostRates& rates, const GpuIndexSet& subset) {
    std::vector<double> gpu_rates(rates.standalone_rates.size());
    for (const auto gpu_index : subset) {
        gpu_rates[gpu_index] = rates.standalone_rates[gpu_index];
    }
    const auto sum_rates = [&](const GpuIndexSet& gpus) {
        double sum = 0;
        for (const auto gpu_index : gpus) {
            sum += gpu_rates[gpu_index];
        }
        return sum;
    };
    for (const auto& [kind, gpu_indices, capacity] : rates.bottlenecks) {
        if (const double demand = sum_rates(gpu_indices); capacity && demand > *capacity) {
            for (const auto gpu_index : gpu_indices) {
                gpu_rates[gpu_index] *= *capacity / demand;
            }
        }
    }
    return sum_rates(subset);
}

HostRates merge_similar_host_rates(HostRates rates) {
    std::vector<double*> rate_pointers;
    rate_pointers.reserve(rates.standalone_rates.size() + rates.bottlenecks.size());
    for (auto& rate : rates.standalone_rates) {
        rate_pointers.push_back(&rate);
    }
    for (auto& bottleneck : rates.bottlenecks) {
        if (bottleneck.capacity) {
            rate_pointers.push_back(&*bottleneck.capacity);
        }
    }
    merge_similar_rates(rate_pointers);
    return rates;
}

}  // namespace

GpuSelection select_gpus_for_peer_traffic(const Run& run, const GpuList& gpus,
                                          std::size_t gpu_count) {
    const auto rates = compute_peer_rates(run, gpus);
    std::vector<const Package*> packages;
    packages.reserve(gpus.size());
    for (const auto* gpu : gpus) {
        const auto* numa_node = gpu->numa_node_ids.empty()
                                    ? nullptr
                                    : run.machine.find_numa_node(gpu->numa_node_ids.front());
        packages.push_back(numa_node != nullptr ? run.machine.find_package(numa_node->package_id)
                                                : nullptr);
    }
    const auto score_subset = [&](const GpuIndexSet& subset) {
        double socket_link_count = 0;
        double rate_sum = 0;
        double link_count = 0;
        double cross_socket_pair_count = 0;
        visit_gpu_pairs(subset, [&](std::size_t a, std::size_t b) {
            socket_link_count += rates.paths[a][b].socket_link_count;
            rate_sum += rates.paths[a][b].merged_rate;
            link_count += rates.paths[a][b].link_count;
            cross_socket_pair_count += packages[a] != packages[b] ? 1 : 0;
        });
        return SelectionScore{0,
                              find_min_pair_rate(rates, subset, &PeerPath::merged_rate),
                              -socket_link_count,
                              quantize_rate(rate_sum),
                              -link_count,
                              -cross_socket_pair_count};
    };
    auto selection = select_gpus(gpus, gpu_count, score_subset, [&](const GpuIndexSet& subset) {
        return find_min_pair_rate(rates, subset, &PeerPath::rate);
    });
    selection.is_measured = rates.is_measured;
    return selection;
}

GpuSelection select_gpus_for_host_traffic(const Run& run, const GpuList& gpus,
                                          std::size_t gpu_count) {
    auto rates = compute_host_rates(run, gpus);
    std::ranges::sort(rates.bottlenecks, {},
                      [](const Bottleneck& bottleneck) { return bottleneck.gpu_indices.size(); });
    const auto merged_rates = merge_similar_host_rates(rates);
    const auto score_subset = [&](const GpuIndexSet& subset) {
        SelectionScore score{0, quantize_rate(compute_total_rate(merged_rates, subset))};
        const auto is_member = make_membership_mask(subset, gpus.size());
        for (const auto& bottleneck : merged_rates.bottlenecks) {
            const auto sharing_gpu_count = std::ranges::count_if(
                bottleneck.gpu_indices,
                [&](std::size_t gpu_index) { return is_member[gpu_index] != 0; });
            score.at(2 + static_cast<std::size_t>(bottleneck.kind)) -=
                static_cast<double>(sharing_gpu_count * (sharing_gpu_count - 1));
        }
        return score;
    };
    auto selection = select_gpus(gpus, gpu_count, score_subset, [&](const GpuIndexSet& subset) {
        return compute_total_rate(rates, subset);
    });
    selection.is_measured = rates.is_measured;
    return selection;
}

}  // namespace linkmeter
