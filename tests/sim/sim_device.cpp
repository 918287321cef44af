#include "tests/sim/sim_device.hpp"

#include <algorithm>
#include <stdexcept>

#include "util/units.hpp"

namespace linkmeter::sim {
namespace {

// Measured on an H200 in a virtual machine. Context creation is serialized, which is the worst case
// of driver locking for concurrent threads.
constexpr double driver_start_seconds = 0.15;
constexpr double context_creation_seconds = 0.055;
constexpr double queue_creation_seconds = 0.008;
constexpr double touch_and_pin_seconds_per_byte = 0.075 / (256 * MiB);
constexpr double allocate_pinned_seconds_per_byte = 0.139 / (256 * MiB);
constexpr double peer_access_seconds = 2e-3;  // estimated

const std::string& get_device_gpu_id(const Device& device) {
    return dynamic_cast<const SimDevice&>(device).get_gpu_id();
}

/// A physical GPU or a MIG instance.
struct RuntimeDevice {
    const Gpu* gpu;
    std::string uuid;
    std::string name;
    bool has_other_process;
};

std::vector<RuntimeDevice> list_job_devices(const Simulation& simulation) {
    const auto& node = simulation.node;
    std::vector<RuntimeDevice> devices;
    for (const auto& gpu_id : node.visible_gpu_ids) {
        const auto* gpu = node.actual_topology.find_gpu(gpu_id);
        const auto& gpu_description =
            *std::ranges::find(node.gpu_descriptions, gpu->bus_id, &GpuDescription::bus_id);
        if (gpu_description.partitions.empty()) {
            devices.push_back({gpu, gpu_description.uuid, gpu->name,
                               !gpu_description.process_description.empty()});
        }
        for (const auto& instance : gpu_description.partitions) {
            devices.push_back({gpu, instance.uuid, gpu->name + " MIG " + instance.name,
                               !instance.process_description.empty()});
        }
    }
    const auto& visible_devices = simulation.options.visible_devices;
    const auto first_invalid_entry =
        std::ranges::find_if(visible_devices, [&](const std::string& name) {
            return std::ranges::count(devices, name, &RuntimeDevice::uuid) == 0;
        });
    std::erase_if(devices, [&](const RuntimeDevice& device) {
        return !visible_devices.empty() &&
               std::count(visible_devices.begin(), first_invalid_entry, device.uuid) == 0;
    });
    const auto instance = std::ranges::find_if(
        devices, [](const RuntimeDevice& device) { return device.uuid.starts_with("MIG-"); });
    return node.has_single_mig_instance_limit && instance != devices.end() ? std::vector{*instance}
                                                                           : devices;
}

class SimBackend final : public Backend {
public:
    explicit SimBackend(Simulation& simulation) : simulation_(&simulation) {}

    std::string get_runtime_version() override { return "simulated runtime"; }

    std::vector<DeviceInfo> list_devices() override {
        const auto& node = simulation_->node;
        if (node.faults.has_driver_hang) {
            block_thread();
        }
        if (node.faults.has_driver_failure) {
            throw std::runtime_error("starting the simulated runtime: the driver is too old");
        }
        const auto lock = simulation_->acquire_lock();
        simulation_->get_clock() += driver_start_seconds;
        const auto& selected_ordinals = simulation_->options.selected_ordinals;
        std::vector<DeviceInfo> listed_devices;
        for (int ordinal = 0; const auto& device : list_job_devices(*simulation_)) {
            if (!selected_ordinals || std::ranges::count(*selected_ordinals, ordinal) > 0) {
                auto uuid = device.uuid.substr(4);
                std::erase(uuid, '-');
                listed_devices.push_back({static_cast<int>(listed_devices.size()),
                                          device.gpu->bus_id, uuid, device.name, node.gpu_spec});
                has_other_process_by_ordinal_.push_back(device.has_other_process);
            }
            ++ordinal;
        }
        return listed_devices;
    }

    std::unique_ptr<Device> open_device(const DeviceInfo& info) override {
        const auto& gpu =
            *std::ranges::find(simulation_->node.actual_topology.gpus, info.bus_id, &Gpu::bus_id);
        auto device = std::make_unique<SimDevice>(*simulation_, gpu.id,
                                                  has_other_process_by_ordinal_.at(info.ordinal));
        const auto lock = simulation_->acquire_lock();
        simulation_->get_clock() +=
            context_creation_seconds +
            (queue_creation_seconds * std::max(2, simulation_->options.queue_count));
        if (simulation_->node.faults.context_hang_gpu_ids.contains(gpu.id)) {
            block_thread();  // while holding the lock, as a driver would
        }
        if (simulation_->node.faults.context_failure_gpu_ids.contains(gpu.id)) {
            device->throw_error("uncorrectable ECC error encountered");
        }
        return device;
    }

private:
    Simulation* simulation_;
    std::vector<bool> has_other_process_by_ordinal_;
};

}  // namespace

bool SimDevice::is_called_from_remote_socket() const {
    return simulation_->get_thread_numa_node().package_id !=
           simulation_->interconnect.get_package_id(gpu_id_);
}

std::unique_lock<std::recursive_mutex> SimDevice::begin_call(double seconds) {
    auto lock = simulation_->acquire_lock();
    if (!simulation_->sticky_error.empty()) {
        throw_error(simulation_->sticky_error);
    }
    simulation_->get_clock() += seconds;
    return lock;
}

void SimDevice::throw_error(const std::string& reason) const {
    throw std::runtime_error("on " + simulation_->node.actual_topology.find_gpu(gpu_id_)->bus_id +
                             ": " + reason);
}

const SimEvent& SimDevice::get_own_event(const Event& event) const {
    const auto& sim_event = dynamic_cast<const SimEvent&>(event);
    if (sim_event.gpu_id != gpu_id_) {
        throw_error("invalid resource handle: the event belongs to another device");
    }
    return sim_event;
}

std::size_t SimDevice::get_free_bytes() {
    const auto lock = begin_call(20e-6);
    const auto& node = simulation_->node;
    const auto other_process_bytes = has_other_process_ ? node.gpu_spec.memory_bytes / 4 : 0;
    return node.gpu_spec.memory_bytes - other_process_bytes -
           simulation_->memory.count_allocated_bytes(gpu_id_, RegionKind::device);
}

Allocation SimDevice::allocate_memory(std::size_t bytes) {
    const auto lock = begin_call(200e-6);
    if (bytes > get_free_bytes()) {
        throw_error("out of memory");
    }
    auto memory = simulation_->make_allocation(
        simulation_->memory.allocate_region(bytes, RegionKind::device, gpu_id_));
    simulation_->peak_device_bytes =
        std::max(simulation_->peak_device_bytes,
                 simulation_->memory.count_allocated_bytes(gpu_id_, RegionKind::device));
    return memory;
}

Allocation SimDevice::pin_host_memory(std::byte* data, std::size_t bytes) {
    const auto lock = begin_call(touch_and_pin_seconds_per_byte * static_cast<double>(bytes));
    auto& region = simulation_->memory.get_region({data, bytes});
    if (region.kind != RegionKind::pageable) {
        throw_error("the memory is already pinned");
    }
    region.kind = RegionKind::pinned;
    return {
        data, [simulation = simulation_, &region](std::byte* /*data*/) {
            const auto unpin_lock = simulation->acquire_lock();
            if (region.pending_operation_count > 0) {
                simulation->set_sticky_error("memory was unpinned while queued work was using it");
            }
            region.kind = RegionKind::pageable;
        }};
}

Allocation SimDevice::allocate_pinned(std::size_t bytes, CachingMode /*caching_mode*/) {
    const auto lock =
        begin_call(500e-6 + (allocate_pinned_seconds_per_byte * static_cast<double>(bytes)));
    return simulation_->make_allocation(simulation_->memory.allocate_region(
        bytes, RegionKind::pinned, simulation_->get_thread_numa_node().id));
}

UnifiedMemorySupport SimDevice::get_unified_memory_support() {
    auto support = simulation_->node.unified_memory_support;
    if (support.is_xnack_enabled) {
        support.is_xnack_enabled = simulation_->options.should_enable_xnack.value_or(false);
        support.system_memory_mechanism = *support.is_xnack_enabled ? "HMM" : "";
    }
    return support;
}

Allocation SimDevice::allocate_managed(std::size_t bytes) {
    const auto lock = begin_call(300e-6 + (static_cast<double>(bytes) / 2.5e9));
    auto memory = simulation_->make_allocation(simulation_->memory.allocate_region(
        bytes, RegionKind::managed, simulation_->get_thread_numa_node().id));
    simulation_->peak_managed_bytes =
        std::max(simulation_->peak_managed_bytes,
                 simulation_->memory.count_allocated_bytes("", RegionKind::managed));
    return memory;
}

void SimDevice::set_memory_advice(MemoryBlock block, MemoryAdvice advice) {
    const auto lock = begin_call(20e-6);
    simulation_->memory.get_region(block).advice = advice;
}

std::unique_ptr<Stream> SimDevice::make_stream() {
    const auto lock = begin_call(50e-6);
    return make_sim_stream(
        *this, simulation_->scheduler.get_queue(
                   gpu_id_, stream_count_++ % std::max(2, simulation_->options.queue_count)));
}

std::unique_ptr<Event> SimDevice::make_event() {
    const auto lock = begin_call(1e-6);
    auto event = std::make_unique<SimEvent>();
    event->gpu_id = gpu_id_;
    return event;
}

double SimDevice::get_elapsed_seconds(const Event& start_event, const Event& end_event) {
    const auto lock = begin_call(0.5e-6);
    const auto get_timestamp = [&](const Event& event) {
        const auto& timestamp = get_own_event(event).timestamp;
        if (!timestamp || !*timestamp) {
            throw_error("the event has not completed");
        }
        return **timestamp;
    };
    return (get_timestamp(end_event) - get_timestamp(start_event)) *
           (simulation_->node.faults.bad_timer_gpu_ids.contains(gpu_id_) ? -1 : 1);
}

void SimDevice::open_gate() {
    const auto lock = simulation_->acquire_lock();
    gate_->open_time = gate_->open_time.value_or(simulation_->get_clock());
}

bool SimDevice::can_access_peer(const Device& peer) {
    return !simulation_->node.pairs_without_peer_access.contains(
        make_unordered_pair(gpu_id_, get_device_gpu_id(peer)));
}

bool SimDevice::set_peer_access(const Device& peer, bool should_enable) {
    const auto lock = begin_call(peer_access_seconds);
    const ComponentPair access_pair{gpu_id_, get_device_gpu_id(peer)};
    if (access_pair.first == access_pair.second) {
        return true;
    }
    if (should_enable &&
        std::ranges::count(simulation_->enabled_peer_access, gpu_id_, &ComponentPair::first) >=
            simulation_->node.max_peer_count) {
        return false;
    }
    if (!can_access_peer(peer)) {
        throw_error("peer access is not supported between these two devices");
    }
    if (should_enable ? !simulation_->enabled_peer_access.insert(access_pair).second
                      : simulation_->enabled_peer_access.erase(access_pair) == 0) {
        throw_error(should_enable ? "peer access is already enabled"
                                  : "peer access has not been enabled");
    }
    return true;
}

bool SimDevice::is_copy_staged_without_peer_access(const Device& peer) {
    return simulation_->node.vendor == Vendor::nvidia || !can_access_peer(peer);
}

std::unique_ptr<Backend> make_sim_backend(Simulation& simulation) {
    return std::make_unique<SimBackend>(simulation);
}

}  // namespace linkmeter::sim
