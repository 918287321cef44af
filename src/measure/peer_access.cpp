#include "measure/peer_access.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "measure/measurement_context.hpp"
#include "util/errors.hpp"

namespace linkmeter {
namespace {

void disable_peer_access(GpuContext& a, GpuContext& b) {
    a.set_peer_access(b, false);
    b.set_peer_access(a, false);
}

void force_staging(GpuContext& a, GpuContext& b) {
    if (a.get_gpu().vendor != b.get_gpu().vendor) {
        throw Unavailable(
            fmt::format("{} and {} use different GPU runtimes", a.get_id(), b.get_id()));
    }
    if (!a.get_device().is_copy_staged_without_peer_access(b.get_device())) {
        throw Unavailable(
            "staged copies are not supported: the runtime copies directly even with P2P access "
            "disabled");
    }
    disable_peer_access(a, b);
}

}  // namespace

void PeerAccess::enable_access(const std::string& gpu_id, const std::string& peer_id) {
    auto& gpu_context = context_->get_gpu(gpu_id);
    auto& peer_context = context_->get_gpu(peer_id);
    if (!gpu_context.can_access_peer(peer_context)) {
        throw Unavailable(ReasonCode::no_peer_access,
                          "the driver does not support P2P access between these GPUs");
    }
    pairs_in_use_.insert(std::minmax(gpu_id, peer_id));
    // Enable both directions, because the runtime chooses which GPU's engine performs a copy.
    const auto enable_both_directions = [&] {
        return gpu_context.set_peer_access(peer_context, true) &&
               peer_context.set_peer_access(gpu_context, peer_context.can_access_peer(gpu_context));
    };
    if (enable_both_directions()) {
        return;
    }
    disable_unused_access(gpu_id);
    disable_unused_access(peer_id);
    if (!enable_both_directions()) {
        throw Unavailable("the driver's limit on P2P peers per GPU is reached");
    }
}

void PeerAccess::disable_unused_access(const std::string& gpu_id) {
    for (const auto& peer_id : context_->get_gpu(gpu_id).get_accessible_peer_ids()) {
        if (!pairs_in_use_.contains(std::minmax(gpu_id, peer_id))) {
            disable_peer_access(context_->get_gpu(gpu_id), context_->get_gpu(peer_id));
        }
    }
}

void PeerAccess::configure_for_transfer(const Transfer& transfer) {
    auto& executor = context_->get_gpu(transfer.executor);
    for (const auto& endpoint_id : {transfer.source, transfer.destination}) {
        if (context_->find_gpu(endpoint_id) == nullptr || endpoint_id == transfer.executor) {
            continue;
        }
        if (transfer.memory_kind == MemoryKind::staged) {
            force_staging(executor, context_->get_gpu(endpoint_id));
        } else if (transfer.engine == Engine::copy_engine && endpoint_id == transfer.source &&
                   !executor.get_device().can_copy_engine_pull()) {
            throw Unavailable(
                "copy engine pull is not supported: the runtime always uses the source GPU's copy "
                "engine");
        } else {
            enable_access(transfer.executor, endpoint_id);
        }
    }
}

}  // namespace linkmeter
