#include "backend/gpu/device_description.hpp"
#include "backend/gpu/gpu_device.hpp"

namespace linkmeter::gpu {
namespace {

class GpuBackend final : public Backend {
public:
    std::string get_runtime_version() override { return format_runtime_version(); }

    std::vector<DeviceInfo> list_devices() override {
        int device_count = 0;
        const auto error = GPU(GetDeviceCount)(&device_count);
        if (error == GPU(ErrorNoDevice)) {
            clear_error(error);
            return {};
        }
        check_status(error, "initializing", format_runtime_version());
        std::vector<DeviceInfo> devices(device_count);
        for (int ordinal = 0; ordinal < device_count; ++ordinal) {
            devices[ordinal] = describe_device(ordinal);
        }
        return devices;
    }

    std::unique_ptr<Device> open_device(const DeviceInfo& device_info) override {
        return std::make_unique<GpuDevice>(device_info);
    }
};

}  // namespace
}  // namespace linkmeter::gpu

extern "C" [[gnu::visibility("default")]] const linkmeter::BackendModule* linkmeter_backend() {
    using linkmeter::BackendModule;
    static constexpr BackendModule module{
        .interface_version = BackendModule::current_interface_version,
        .create_backend = []() -> linkmeter::Backend* { return new linkmeter::gpu::GpuBackend; }};
    return &module;
}
