#include <optional>

#include "measure/measurement_context.hpp"
#include "measure/staged_copier.hpp"
#include "measure/transfer_timer.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

class HostTimer final : public TransferTimer {
public:
    HostTimer(MeasurementContext& context, BufferedTransfer& buffered_transfer, const CpuSet& cores)
        : context_(&context),
          transfer_(&buffered_transfer),
          is_d2h_(context.find_gpu(buffered_transfer.get_transfer().destination) == nullptr) {
        const auto& transfer = buffered_transfer.get_transfer();
        const auto& host_endpoint_id = is_d2h_ ? transfer.destination : transfer.source;
        if (transfer.memory_kind == MemoryKind::staged &&
            context.find_gpu(host_endpoint_id) == nullptr) {
            staged_copier_.emplace(context, buffered_transfer.get_executor(), host_endpoint_id,
                                   cores);
        }
        repeat_count_ = compute_repeat_count(
            buffered_transfer, measure_copy_seconds(buffered_transfer.get_warmup_copy()));
    }

    std::vector<double> measure_rates() override {
        BufferedTransfer::refresh_data(*context_, {transfer_});
        double seconds = 0;
        for (int slice_index = 0; slice_index < repeat_count_; ++slice_index) {
            seconds += measure_copy_seconds(transfer_->get_timed_copy(slice_index));
        }
        const auto written_block = transfer_->get_written_blocks(repeat_count_, false).front();
        BufferedTransfer::verify_blocks(*context_, {{transfer_, written_block}});
        return {to_gigabytes_per_second(written_block.get_byte_count(), seconds)};
    }

    [[nodiscard]] int get_thread_count() const override {
        return staged_copier_ ? staged_copier_->get_thread_count() : 0;
    }

private:
    double measure_copy_seconds(const CopyOperation& copy) {
        if (staged_copier_) {
            return is_d2h_ ? staged_copier_->copy_from_gpu(copy)
                           : staged_copier_->copy_to_gpu(copy);
        }
        auto& stream = transfer_->get_executor().get_stream();
        const double start_time = context_->get_time_seconds();
        enqueue_copy(stream, *transfer_, copy);
        stream.synchronize();
        return context_->get_time_seconds() - start_time;
    }

    MeasurementContext* context_;
    BufferedTransfer* transfer_;
    bool is_d2h_;
    std::optional<StagedCopier> staged_copier_;
    int repeat_count_ = 1;
};

}  // namespace

std::unique_ptr<TransferTimer> make_host_timer(MeasurementContext& context,
                                               BufferedTransfer& buffered_transfer,
                                               const CpuSet& cores) {
    return std::make_unique<HostTimer>(context, buffered_transfer, cores);
}

}  // namespace linkmeter
