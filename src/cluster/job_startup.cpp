#include "cluster/job_startup.hpp"

#include <algorithm>

#include "cluster/nic_ports.hpp"
#include "launch/process_binding.hpp"

namespace linkmeter {

std::string select_rail_for_slot(const std::vector<std::string>& rails, int slot_index) {
    return slot_index <= std::ssize(rails) ? *(rails.end() - slot_index) : "";
}

RankTable join_job(MpiProcess& mpi_process, const Run& node_run, bool is_measuring_rank,
                   const std::string& rail, Deadline deadline) {
    if (const auto cpus = find_cpus_near_port(node_run.machine, rail);
        !cpus.empty() && node_run.machine.numa_nodes.size() > 1 &&
        (is_measuring_rank || !rail.empty())) {
        bind_process(mpi_process.get_pid(), cpus);
    }
    const auto gpus = find_gpus_near_port(node_run.machine, {});
    MessageFields command{
        "start", serialize_rank_info({node_run.host_name, is_measuring_rank, !gpus.empty(), rail}),
        gpus.empty() ? "" : get_name(gpus.front()->vendor)};
    if (!rail.empty()) {
        std::ranges::copy(make_rail_variables(rail), std::back_inserter(command));
    }
    const auto response = mpi_process.execute_command(command, deadline);
    if (const auto failure = mpi::decode_failure(response)) {
        throw ConnectionLostError(failure->reason.message);
    }
    return parse_rank_table(response);
}

}  // namespace linkmeter
