#include <fmt/format.h>

#include <algorithm>

#include "measure/measurement_context.hpp"
#include "measure/peer_access.hpp"
#include "measure/sampling.hpp"
#include "measure/timeline.hpp"
#include "model/component_id.hpp"
#include "probes/unified_memory/unified_cases.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

constexpr SamplingRule migration_sampling_rule{
    .min_samples = 3, .max_samples = 9, .max_seconds = 0.08, .tolerance = 0.03};

/// The buffer for one direction of a migration.
class MigrationBuffer {
public:
    MigrationBuffer(MeasurementContext& context, const MigrationConfig& migration,
                    const Result& result, std::size_t stream_index)
        : context_(&context),
          paging_mode_(migration.paging_mode),
          source_id_(result.source),
          destination_id_(result.destination),
          stream_index_(stream_index),
          // Migration is detected by a change of residency on this GPU.
          reference_gpu_(context.find_gpu(destination_id_) != nullptr
                             ? context.find_gpu(destination_id_)
                             : context.find_gpu(source_id_)),
          buffer_(context, *reference_gpu_, migration.backing, migration.bytes) {
        reference_gpu_->get_stream(stream_index);
        if (migration.advice) {
            reference_gpu_->get_device().set_memory_advice(buffer_.get_block(), *migration.advice);
        }
        reset_pages();
        was_resident_ = buffer_.is_resident_on(*reference_gpu_);
    }

    UnifiedBuffer& get_buffer() { return buffer_; }
    void reset_pages() { buffer_.reset_pages_on(source_id_); }

    void migrate_block(MemoryBlock block) {
        if (block.width == 0) {
            return;
        }
        if (paging_mode_ == PagingMode::prefetch) {
            buffer_.prefetch_block_to(block, destination_id_, stream_index_);
        } else {
            buffer_.read_block_on(block, destination_id_, stream_index_);
        }
    }

    /// Verifies the migrated data after the timed interval. Demand paging has already compared
    /// every byte; after a prefetch, the destination reads the buffer here.
    void verify_data() {
        buffer_.verify_gpu_reads(destination_id_, stream_index_);
        if (reference_gpu_->get_id() == destination_id_) {
            is_resident_ = buffer_.is_resident_on(*reference_gpu_);
        } else if (paging_mode_ == PagingMode::prefetch) {
            buffer_.read_block_on(buffer_.get_block(), destination_id_);
        }
    }

    void record_result(Result& result, const Estimate& estimate) {
        if (reference_gpu_->get_id() != destination_id_) {
            if (paging_mode_ == PagingMode::prefetch) {
                // The CPU's read in `verify_data` faulted in any pages that the prefetch skipped.
                // Repeat the prefetch, so that the residency check shows its effect alone.
                reset_pages();
                migrate_block(buffer_.get_block());
            }
            is_resident_ = buffer_.is_resident_on(*reference_gpu_);
        }
        record_estimate(result, estimate);
        result.is_verified = true;
        result.timer = host_timer;
        result.page_migration = !is_resident_                   ? ""
                                : is_resident_ == was_resident_ ? pages_stayed
                                                                : pages_moved;
        context_->send_heartbeat();
    }

private:
    MeasurementContext* context_;
    PagingMode paging_mode_;
    std::string source_id_;
    std::string destination_id_;
    std::size_t stream_index_;
    GpuContext* reference_gpu_;
    UnifiedBuffer buffer_;
    std::optional<bool> was_resident_;
    std::optional<bool> is_resident_;
};

std::unique_ptr<ThreadTeam> make_migration_team(MeasurementContext& context,
                                                const std::string& gpu_id, int thread_count) {
    const auto cores = context.bind_thread_near(gpu_id);
    if (cores.size() < thread_count) {
        throw Unavailable(fmt::format("requires {}, but the job has {} near {}",
                                      format_count(thread_count, "CPU core"), cores.size(),
                                      gpu_id));
    }
    return context.get_cpu().make_team(cores.take_first(thread_count));
}

void measure_unidirectional_migration(MeasurementContext& context, const MigrationConfig& migration,
                                      std::vector<Result>& results) {
    const auto thread_team =
        make_migration_team(context, migration.endpoints.gpu_id, migration.thread_count);
    MigrationBuffer migration_buffer(context, migration, results.front(), 0);
    auto& buffer = migration_buffer.get_buffer();
    const bool has_host_reread = results.size() > 1;
    const auto estimates = collect_sample_series(context, migration_sampling_rule, [&] {
        migration_buffer.reset_pages();
        std::vector sample_values{thread_team->run_on_all_threads([&](int thread_index) {
            migration_buffer.migrate_block(
                buffer.get_partition(thread_index, migration.thread_count));
        })};
        migration_buffer.verify_data();
        if (has_host_reread) {
            sample_values.push_back(thread_team->run_on_all_threads(
                [&](int) { buffer.read_block_on(buffer.get_block(), results.front().source); }));
        }
        std::ranges::transform(sample_values, sample_values.begin(), [&](double elapsed_seconds) {
            return to_gigabytes_per_second(migration.bytes, elapsed_seconds);
        });
        return sample_values;
    });
    migration_buffer.record_result(results.front(), estimates.front());
    if (has_host_reread) {
        record_estimate(results.back(), estimates.back());
        results.back().is_verified = true;
        results.back().timer = host_timer;
    }
}

/// Uses one thread per direction, because a migration can block its thread. The rates cover only
/// the interval in which both threads run.
void measure_bidirectional_migration(MeasurementContext& context, const MigrationConfig& migration,
                                     std::vector<Result>& results) {
    constexpr int partition_count = 8;
    const auto thread_team = make_migration_team(context, migration.endpoints.gpu_id, 2);
    std::array migration_buffers{MigrationBuffer(context, migration, results[0], 0),
                                 MigrationBuffer(context, migration, results[1], 1)};
    int missed_overlap_count = 0;
    const auto estimates = collect_sample_series(context, migration_sampling_rule, [&] {
        std::ranges::for_each(migration_buffers, &MigrationBuffer::reset_pages);
        std::vector<ProgressLog> progress(2);
        thread_team->run_on_all_threads([&](int direction_index) {
            auto& points = progress.at(direction_index);
            points.emplace_back(context.get_time_seconds(), 0);
            for (int partition_index = 0; partition_index < partition_count; ++partition_index) {
                if (const auto block = migration_buffers.at(direction_index)
                                           .get_buffer()
                                           .get_partition(partition_index, partition_count);
                    block.width > 0) {
                    migration_buffers.at(direction_index).migrate_block(block);
                    points.emplace_back(context.get_time_seconds(),
                                        points.back().second + static_cast<double>(block.width));
                }
            }
        });
        std::ranges::for_each(migration_buffers, &MigrationBuffer::verify_data);
        auto rates = compute_concurrent_rates(progress);
        // One direction can finish before the other direction's thread is scheduled.
        if (rates.empty() && ++missed_overlap_count > 3) {
            throw Unavailable(ReasonCode::other,
                              "the threads for the two directions were not scheduled concurrently");
        }
        return rates;
    });
    migration_buffers[0].record_result(results[0], estimates[0]);
    migration_buffers[1].record_result(results[1], estimates[1]);
}

std::vector<Result> plan_migration_results(const MigrationConfig& migration) {
    const auto& [host_or_peer_id, gpu_id, is_xnack_enabled] = migration.endpoints;
    Result to_gpu_result{
        .source = host_or_peer_id,
        .destination = gpu_id,
        .method = migration.paging_mode == PagingMode::demand ? Method::demand : Method::prefetch,
        .memory = to_memory_kind(migration.backing),
        .metric = Metric::copy,
        .bytes = migration.bytes,
        .unit = Unit::gigabytes_per_second};
    if (migration.direction == MigrationDirection::bidirectional) {
        to_gpu_result.traffic_pattern = TrafficPattern::duplex;
        to_gpu_result.concurrency_group = 1;
    }
    if (migration.advice) {
        to_gpu_result.variant = migration.advice == MemoryAdvice::read_mostly
                                    ? variants::read_mostly
                                    : variants::stay_on_host;
    }
    auto from_gpu_result = to_gpu_result;
    std::swap(from_gpu_result.source, from_gpu_result.destination);
    from_gpu_result.thread_count =
        migration.paging_mode == PagingMode::demand && !is_gpu_id(host_or_peer_id)
            ? migration.thread_count
            : 0;
    if (migration.advice == MemoryAdvice::read_mostly) {
        // With read-mostly advice, the host keeps its copy of the pages. The second result is
        // therefore a CPU read of host memory without page faults.
        from_gpu_result.source = host_or_peer_id;
        from_gpu_result.metric = Metric::read;
        return {to_gpu_result, from_gpu_result};
    }
    if (migration.direction == MigrationDirection::bidirectional) {
        return {to_gpu_result, from_gpu_result};
    }
    return {migration.direction == MigrationDirection::to_gpu ? to_gpu_result : from_gpu_result};
}

}  // namespace

Case make_migration_case(const MigrationConfig& migration) {
    const bool is_bidirectional = migration.direction == MigrationDirection::bidirectional;
    const auto& endpoints = migration.endpoints;
    return endpoints.make_case(
        plan_migration_results(migration),
        [=](MeasurementContext& context, std::vector<Result>& results) {
            const auto gpu_ids = endpoints.list_gpu_ids();
            require_unified_memory(context, gpu_ids, migration.backing,
                                   (is_bidirectional ? 2 : 1) * migration.bytes,
                                   endpoints.is_xnack_enabled);
            if (gpu_ids.size() > 1 &&
                context.get_gpu(gpu_ids[0]).can_access_peer(context.get_gpu(gpu_ids[1]))) {
                PeerAccess(context).enable_access(gpu_ids[0], gpu_ids[1]);
            }
            (is_bidirectional ? measure_bidirectional_migration : measure_unidirectional_migration)(
                context, migration, results);
        });
}

}  // namespace linkmeter
