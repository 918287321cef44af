#include "run/driver_manager.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <mutex>
#include <ranges>
#include <thread>

#include "topology/gpu_descriptions.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {

namespace {

using Kind = WorkerMessage::Kind;

/// If true, the runtime cannot be restricted by ordinal, because NVIDIA does not document which MIG
/// instance an ordinal in a device list selects.
bool has_visible_mig_instances(const Machine& machine, Vendor vendor) {
    return std::ranges::any_of(machine.gpus, [&](const Gpu& gpu) {
        return gpu.vendor == vendor && gpu.ordinal && has_mig_instances(gpu);
    });
}

}  // namespace

std::vector<Vendor> DriverManager::list_vendors(const Machine& machine) const {
    std::vector<Vendor> vendors;
    for (const auto& runtime : list_runtimes()) {
        const auto vendor = runtime.vendor;
        const bool is_on_bus = std::ranges::any_of(machine.gpus, [&](const Gpu& gpu) {
            return gpu.vendor == vendor && gpu.state != GpuState::unsupported &&
                   gpu.state != GpuState::display;
        });
        if (is_on_bus || platform_->has_device_files(vendor)) {
            vendors.push_back(vendor);
        }
    }
    return vendors;
}

DriverManager::TelemetrySnapshot DriverManager::query_telemetry(Vendor vendor) {
    if (const auto failed_driver = config_->failed_drivers.find(vendor);
        failed_driver != config_->failed_drivers.end()) {
        return {.error = failed_driver->second.message};
    }
    try {
        const std::shared_ptr telemetry = platform_->open_telemetry(vendor);
        return {.driver_version = telemetry->get_driver_version(),
                .gpu_descriptions = telemetry->read_gpu_descriptions(),
                .telemetry = telemetry};
    } catch (const std::exception& error) {
        return {.error = error.what()};
    }
}

void DriverManager::add_snapshot(Run& run, Vendor vendor, const TelemetrySnapshot& snapshot) {
    if (!snapshot.error.empty()) {
        run.notes.push_back(fmt::format(
            "{} telemetry is unavailable, so GPU links and other GPU processes are unknown: {}",
            get_runtime(vendor).vendor_name, snapshot.error));
        return;
    }
    snapshots_[vendor] = snapshot;
    run.versions[get_name(vendor) + "_driver"] = snapshot.driver_version;
    std::ranges::move(merge_gpu_descriptions(run.machine, snapshot.gpu_descriptions),
                      std::back_inserter(run.notes));
}

void DriverManager::collect_telemetry(Run& run) {
    for (const auto vendor : list_vendors(run.machine)) {
        (*send_message_)({Kind::driver_start, get_name(vendor)});
        add_snapshot(run, vendor, query_telemetry(vendor));
    }
}

void DriverManager::configure_runtimes(const Machine& machine,
                                       const std::vector<std::string>& gpu_ids,
                                       const BackendOptions& requested_options) {
    accessible_gpu_ids_ = gpu_ids;
    // HIP also reads CUDA_VISIBLE_DEVICES, so the device lists of all vendors are read before any
    // variable is rewritten, and the second loop configures AMD before NVIDIA.
    const auto& visible_devices = config_->job.isolated_devices;
    for (const auto vendor : list_vendors(machine)) {
        // In an isolated pass `job_device_list` stays unset: the job's list includes the pass's
        // GPUs, so it cannot be the reason why the runtime omits one of them.
        runtimes_[vendor].status = {
            .vendor = vendor,
            .job_device_list =
                visible_devices.empty() ? platform_->get_visible_device_list(vendor) : std::nullopt,
            .isolated_devices = visible_devices};
    }
    for (const auto vendor : runtimes_ | std::views::keys | std::views::reverse) {
        auto options = requested_options;
        if (get_runtime(vendor).capabilities.has_mig) {
            options.visible_devices = visible_devices;
        }
        if (config_->planned_machine && !has_visible_mig_instances(machine, vendor)) {
            options.selected_ordinals.emplace();
            for (const auto& gpu_id : gpu_ids) {
                if (const auto& gpu = *machine.find_gpu(gpu_id); gpu.vendor == vendor) {
                    options.selected_ordinals->push_back(gpu.ordinal.value());
                }
            }
        }
        platform_->configure_runtime(vendor, options);
    }
}

DriverManager::LoadedRuntime& DriverManager::start_runtime(Vendor vendor) {
    auto& runtime = runtimes_.at(vendor);
    if (const auto failed_driver = config_->failed_drivers.find(vendor);
        failed_driver != config_->failed_drivers.end()) {
        runtime.status.error = failed_driver->second;
        return runtime;
    }
    try {
        runtime.backend = platform_->load_backend(vendor);
        runtime.status.devices = runtime.backend->list_devices();
    } catch (const std::exception& error) {
        runtime.status.error = to_reason(error);
    }
    return runtime;
}

void DriverManager::start_runtimes(Run& run) {
    for (const auto vendor : list_vendors(run.machine)) {
        (*send_message_)({Kind::driver_start, get_name(vendor)});
        auto snapshot = std::async(std::launch::async, [&] { return query_telemetry(vendor); });
        const auto& runtime = start_runtime(vendor);
        add_snapshot(run, vendor, snapshot.get());
        if (runtime.backend) {
            run.versions[get_name(vendor) + "_runtime"] = runtime.backend->get_runtime_version();
        }
        assign_gpu_states(run.machine, runtime.status, [&](const Gpu& gpu) {
            return platform_->describe_access_denial(gpu, find_gpu_description(gpu));
        });
    }
}

std::vector<IsolatedGpuPass> DriverManager::list_isolated_passes(const Machine& machine) const {
    for (const auto& [vendor, runtime] : runtimes_) {
        if (get_runtime(vendor).capabilities.has_mig) {
            return plan_isolated_passes(
                machine, runtime.status.job_device_list,
                [&](const Gpu& gpu) { return platform_->get_cuda_device_names(gpu); });
        }
    }
    return {};
}

bool DriverManager::can_access_gpu(const Gpu& gpu) const {
    return !config_->planned_machine || std::ranges::count(accessible_gpu_ids_, gpu.id) > 0;
}

const GpuDescription* DriverManager::find_gpu_description(const Gpu& gpu) const {
    const auto snapshot = snapshots_.find(gpu.vendor);
    if (snapshot == snapshots_.end()) {
        return nullptr;
    }
    const auto& gpu_descriptions = snapshot->second.gpu_descriptions;
    const auto gpu_description =
        std::ranges::find(gpu_descriptions, gpu.bus_id, &GpuDescription::bus_id);
    return gpu_description != gpu_descriptions.end() ? &*gpu_description : nullptr;
}

std::unique_ptr<GpuSensors> DriverManager::open_sensors(const Gpu& gpu) const {
    const auto snapshot = snapshots_.find(gpu.vendor);
    if (snapshot == snapshots_.end() || !snapshot->second.telemetry) {
        return nullptr;
    }
    // Skip the slow NVLink error counters if no port is connected.
    const auto* gpu_description = find_gpu_description(gpu);
    const bool has_no_active_links =
        gpu_description != nullptr && gpu_description->links && gpu_description->links->empty();
    return snapshot->second.telemetry->open_sensors(
        gpu.bus_id, has_no_active_links ? 0 : gpu.nvlink_port_count);
}

void DriverManager::resume_telemetry() {
    for (const auto& [vendor, runtime] : runtimes_) {
        (*send_message_)({Kind::driver_start, get_name(vendor)});
        try {
            if (!config_->failed_drivers.contains(vendor)) {
                snapshots_[vendor].telemetry = platform_->open_telemetry(vendor);
            }
        } catch (const std::exception& error) {
            snapshots_[vendor].error = error.what();  // already reported by the first worker
        }
    }
}

std::map<std::string, Reason> DriverManager::open_gpus(MeasurementContext& context,
                                                       const std::vector<std::string>& gpu_ids) {
    for (const auto& gpu_id : gpu_ids) {
        const auto vendor = context.get_machine().find_gpu(gpu_id)->vendor;
        if (const auto& runtime = runtimes_.at(vendor); !runtime.backend && !runtime.status.error) {
            (*send_message_)({Kind::driver_start, get_name(vendor)});
            start_runtime(vendor);
        }
    }
    std::mutex mutex;
    std::vector<std::string> pending_gpu_ids;
    std::map<std::string, Reason> errors;
    const auto open_gpu = [&](const std::string& gpu_id) {
        const auto& gpu = *context.get_machine().find_gpu(gpu_id);
        const auto& [status, backend] = runtimes_.at(gpu.vendor);
        std::unique_ptr<Device> device;
        auto error = status.error.value_or(
            Reason{ReasonCode::other, "the GPU runtime no longer lists this GPU"});
        try {
            if (const auto device_info =
                    std::ranges::find(status.devices, gpu.bus_id, &DeviceInfo::bus_id);
                device_info != status.devices.end()) {
                device = backend->open_device(*device_info);
            }
        } catch (const std::exception& failure) {
            error = to_reason(failure);
        }
        const std::scoped_lock lock(mutex);
        if (device) {
            context.add_gpu(gpu_id, std::move(device));
        } else {
            errors[gpu_id] = error;
        }
        std::erase(pending_gpu_ids, gpu_id);
        (*send_message_)({Kind::context_creation, join_strings(pending_gpu_ids, ",")});
    };
    const auto batch_size = config_->should_open_gpus_sequentially ? 1 : std::ssize(gpu_ids);
    for (auto batch_begin = gpu_ids.begin(); batch_begin != gpu_ids.end();
         batch_begin += batch_size) {
        pending_gpu_ids.assign(batch_begin, batch_begin + batch_size);
        (*send_message_)({Kind::context_creation, join_strings(pending_gpu_ids, ",")});
        std::vector<std::jthread> threads;
        std::for_each(batch_begin, batch_begin + batch_size,
                      [&](const std::string& gpu_id) { threads.emplace_back(open_gpu, gpu_id); });
    }
    return errors;
}

}  // namespace linkmeter
