#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "backend/cpu/cpu.hpp"
#include "topology/placement.hpp"
#include "util/units.hpp"

namespace linkmeter {

/// The real CPU back end with fault injection. Every `run_on_all_threads` call reports 10 ms.
class FaultyCpu : public Cpu {
public:
    explicit FaultyCpu(Cpu& real_cpu) : real_cpu_(&real_cpu) {}

    double get_time_seconds() override { return 0; }
    std::string get_instruction_set() override { return real_cpu_->get_instruction_set(); }
    std::unique_ptr<ThreadTeam> make_team(const CpuSet& cpus) override {
        return std::make_unique<FixedTimeTeam>(real_cpu_->make_team(cpus), can_bind_threads);
    }
    void fill_block(MemoryBlock block, DataPattern pattern, StoreMode store_mode) override {
        block.width -= store_mode == faulty_store_mode ? 8 : 0;
        real_cpu_->fill_block(block, pattern, store_mode);
    }
    std::optional<std::size_t> verify_block(MemoryBlock block, DataPattern pattern) override {
        return real_cpu_->verify_block(block, pattern);
    }
    void copy_bytes(std::byte* destination, const std::byte* source, std::size_t bytes,
                    StoreMode store_mode) override {
        real_cpu_->copy_bytes(destination, source,
                              bytes - (store_mode == faulty_store_mode ? 8 : 0), store_mode);
    }
    void write_pointer_chain(std::byte* data,
                             std::span<const std::uint64_t> word_indices) override {
        real_cpu_->write_pointer_chain(data, word_indices);
    }
    void evict_cache_lines(const std::byte* data,
                           std::span<const std::uint64_t> word_indices) override {
        ++eviction_count;
        real_cpu_->evict_cache_lines(data, word_indices);
    }
    std::uint64_t chase_pointers(const std::byte* data, std::uint64_t start_index,
                                 std::size_t step_count) override {
        return faulty_store_mode ? start_index
                                 : real_cpu_->chase_pointers(data, start_index, step_count);
    }
    bool run_ping_pong(std::byte* /*cache_line*/, int /*thread_index*/,
                       int /*round_count*/) override {
        return !faulty_store_mode;
    }

    /// If set, fills and copies with this store mode omit their last word, and every pointer chase
    /// and ping-pong fails.
    std::optional<StoreMode> faulty_store_mode;
    bool can_bind_threads = true;
    int eviction_count = 0;

private:
    struct FixedTimeTeam : ThreadTeam {
        FixedTimeTeam(std::unique_ptr<ThreadTeam> thread_team, bool should_report_bound)
            : real_team(std::move(thread_team)), is_reported_as_bound(should_report_bound) {}
        double run_on_all_threads(const std::function<void(int)>& work) override {
            real_team->run_on_all_threads(work);
            return 0.01;
        }
        [[nodiscard]] bool are_threads_bound() const override { return is_reported_as_bound; }

        std::unique_ptr<ThreadTeam> real_team;
        bool is_reported_as_bound;
    };

    Cpu* real_cpu_;
};

/// Real memory with a configurable amount reported as available.
struct LimitedPlacement : Placement {
    explicit LimitedPlacement(Placement& placement) : real_placement(&placement) {}
    HostMemory allocate_memory(std::size_t bytes, const NumaNode& numa_node,
                               PageKind page_kind) override {
        ++allocation_count;
        ++live_allocation_count;
        const std::shared_ptr<std::byte> memory =
            real_placement->allocate_memory(bytes, numa_node, page_kind);
        return {memory.get(), [this, memory](std::byte*) { --live_allocation_count; }};
    }
    std::string verify_page_placement(const std::byte*, std::size_t, const NumaNode&) override {
        return "confirmed";
    }
    std::size_t get_available_bytes(const NumaNode&) override { return available_byte_count; }
    bool bind_thread(const CpuSet& cpus) override { return real_placement->bind_thread(cpus); }

    Placement* real_placement;
    std::size_t available_byte_count = 32 * MiB;
    int allocation_count = 0;
    int live_allocation_count = 0;
};

}  // namespace linkmeter
