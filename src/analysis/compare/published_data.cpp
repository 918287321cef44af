// Every value is taken from its cited source; values without a source are omitted. The sources
// write memory sizes as GB and KB, but mean GiB and KiB.

#include "analysis/compare/published_node.hpp"
#include "analysis/compare/rate_classifier.hpp"
#include "model/component_id.hpp"

namespace linkmeter {
namespace {

using enum SpecField;

constexpr Publication pearson_talk{
    "C. Pearson, Bigger GPUs and Bigger Nodes, 2018",
    "https://github.com/cwpearson/website2/blob/57bfa8df81/static/pdf/2018_bw.pdf"};
constexpr Publication pearson_thesis{
    "C. Pearson's MS thesis, 2018",
    "https://github.com/cwpearson/ms-thesis/blob/8fe9f47660/figures/x86-kepler-bw.svg"};
constexpr Publication icpe_paper{
    "Pearson et al., ICPE 2019",
    "https://github.com/cwpearson/website2/blob/57bfa8df81/static/pdf/20190410_pearson_icpe.pdf"};
constexpr Publication pmbs_paper{
    "Siefert et al., Latency and Bandwidth Microbenchmarks of US DOE Systems, PMBS 2023",
    "https://github.com/cwpearson/website2/blob/57bfa8df81/static/pdf/20231113_siefert_pmbs.pdf"};
constexpr Publication summit_guide{
    "OLCF, Summit User Guide",
    "https://github.com/olcf/olcf-user-docs/blob/2745903177/systems/summit_user_guide.rst"};
constexpr Publication frontier_guide{
    "OLCF, Frontier User Guide",
    "https://github.com/olcf/olcf-user-docs/blob/2745903177/systems/frontier_user_guide.rst"};
constexpr Publication frontier_data{
    "C. Pearson, Comm|Scope results from Frontier",
    "https://github.com/cwpearson/frontier-gpu-bandwidth/tree/27ae69b230/results"};
constexpr Publication sierra_talk{"B. de Supinski, Sierra: The LLNL IBM CORAL System, 2017",
                                  "https://www.slideshare.net/slideshow/sierra-overview/121012911"};
constexpr Publication ibm_diagnostics{
    "IBM, sample output of p2pBandwidthLatencyTest in CAST's diagnostics",
    "https://github.com/IBM/CAST/tree/315963e0cd/hcdiag/src/tests/p2pBandwidthLatencyTest"};
constexpr Publication mlperf_a100{
    "NVIDIA's description of a DGX A100 for MLPerf Inference v3.0",
    "https://github.com/mlcommons/inference_results_v3.0/blob/dad59af09e/"
    "closed/NVIDIA/systems/DGX-A100_A100-SXM-80GBx8_TRT.json"};
constexpr Publication mlperf_h100{
    "NVIDIA's description of a DGX H100 for MLPerf Inference v4.1",
    "https://github.com/mlcommons/inference_results_v4.1/blob/a2f5d66d17/"
    "closed/NVIDIA/systems/DGX-H100_H100-SXM-80GBx8_TRT.json"};
constexpr Publication bekman_networks{
    "S. Bekman, Machine Learning Engineering: networks",
    "https://github.com/stas00/ml-engineering/blob/744d01e18b/network/README.md"};
constexpr Publication bekman_accelerators{
    "S. Bekman, Machine Learning Engineering: accelerators",
    "https://github.com/stas00/ml-engineering/blob/744d01e18b/compute/accelerator/README.md"};
constexpr Publication alex_guide{"NHR@FAU, the Alex cluster",
                                 "https://hpc.fau.de/systems-services/"
                                 "systems-documentation-instructions/clusters/alex-cluster/"};
constexpr Publication h100_notes{"G. Lockwood, notes on the H100",
                                 "https://glennklockwood.com/garden/processors/h100"};
constexpr Publication gpu_table{"Ultrasonics Sonochemistry 99, 106546, table 3",
                                "https://pmc.ncbi.nlm.nih.gov/articles/PMC10448217/table/t0015"};
constexpr Publication bede_guide{
    "Bede's documentation: hardware",
    "https://bede-documentation.readthedocs.io/en/latest/hardware/index.html"};
constexpr Publication alps_drawing{
    "CSCS, drawing of an Alps GH200 node",
    "https://github.com/eth-cscs/cscs-docs/blob/80abed138e/docs/images/alps/gh200-schematic.svg"};
constexpr Publication gh200_report{"A user's report in nvbandwidth's tracker, 2024",
                                   "https://github.com/NVIDIA/nvbandwidth/issues/23"};

constexpr const char* source_count_remark = "as counted by the source";
constexpr const char* babelstream_remark = "the best of BabelStream's five kernels";
constexpr const char* non_dgx_remark =
    "measured on eight such GPUs with NVSwitches; the source does not identify the node as a DGX";

Result make_copy_case(const std::string& source_id, const std::string& destination_id,
                      Method method) {
    const bool is_peer_copy = is_gpu_id(source_id) && is_gpu_id(destination_id);
    return {.probe = is_peer_copy ? ProbeId::peer : ProbeId::host_device,
            .source = source_id,
            .destination = destination_id,
            .method = method,
            .memory = is_peer_copy ? MemoryKind::device : MemoryKind::pinned,
            .metric = Metric::copy,
            .unit = Unit::gigabytes_per_second};
}

Result make_launch_case() {
    return {.probe = ProbeId::gpu,
            .method = Method::kernel,
            .metric = Metric::launch_latency,
            .unit = Unit::nanoseconds};
}

PublishedNode make_blue_waters_node() {
    return {.name = "@blue-waters",
            .description = "An XK node of Blue Waters at NCSA",
            .specs = {{cpu_model, "AMD64", &pearson_talk},
                      {socket_count, 1., &pearson_talk},
                      {threads_per_socket, 32., &pearson_talk, source_count_remark},
                      {fp_units_per_socket, 16., &pearson_talk},
                      {host_memory, 32., &pearson_talk},
                      {gpu_model, "K20X", &pearson_talk},
                      {gpu_count, 1., &pearson_talk},
                      {gpus_per_socket, 1., &pearson_talk},
                      {gpu_memory, 6., &pearson_talk},
                      {sm_count, 15., &pearson_talk, source_count_remark},
                      {blocks_per_sm, 16., &pearson_talk},
                      {shared_memory_per_sm, 48., &pearson_talk},
                      {registers_per_sm, 64., &pearson_talk},
                      {fp32_peak, 3.94, &pearson_talk},
                      {gpu_memory_peak, 250., &pearson_talk},
                      {host_memory_peak, 51.2, &pearson_thesis,
                       "for a representative node of this type"}},
            .host_link = {LinkKind::pcie, {2, 16}, 8, &pearson_talk},
            .caveats = {"on an unnamed AMD64 machine, Pearson's talk reports demand paging at "
                        "30-70% of the explicit copy bandwidth, and prefetch at 50-95%"}};
}

PublishedNode make_summit_node() {
    return {.name = "@summit",
            .description = "A node of Summit at Oak Ridge: IBM AC922 with six GPUs",
            .specs = {{cpu_model, "POWER9", &pearson_talk},
                      {socket_count, 2., &pearson_talk},
                      {cores_per_socket, 22., &summit_guide},
                      {threads_per_socket, 88., &pearson_talk},
                      {fp_units_per_socket, 22., &pearson_talk},
                      {host_memory, 512., &pearson_talk},
                      {gpu_model, "V100", &pearson_talk},
                      {gpu_count, 6., &pearson_talk},
                      {gpus_per_socket, 3., &pearson_talk},
                      {gpu_memory, 16., &pearson_talk},
                      {sm_count, 80., &pearson_talk},
                      {blocks_per_sm, 32., &pearson_talk},
                      {shared_memory_per_sm, 96., &pearson_talk},
                      {registers_per_sm, 64., &pearson_talk},
                      {gpu_l2_cache, 6., &summit_guide},
                      {fp32_peak, 15., &pearson_talk, "OLCF's guide gives 15.7 TFLOP/s per GPU"},
                      {fp64_peak, 7.8, &summit_guide},
                      {gpu_memory_peak, 900., &pearson_talk}},
            .host_link = {LinkKind::nvlink, {2, 2}, 50, &pearson_talk},
            .peer_links = {{LinkKind::nvlink,
                            {2, 2},
                            50,
                            &pearson_talk,
                            "",
                            {{0, 1}, {0, 2}, {1, 2}, {3, 4}, {3, 5}, {4, 5}}}},
            .rates = {{make_mean_h2d_d2h_quantity(), 44.88, &pmbs_paper},
                      {make_best_gpu_memory_quantity(), 786, &pmbs_paper, babelstream_remark},
                      {make_launch_case(), 4840, &pmbs_paper}},
            .caveats = {
                "on an unnamed POWER9 machine, Pearson's talk reports demand paging at 30% of the "
                "explicit copy bandwidth, and prefetch at 50-80%, limited by one CPU thread"}};
}

PublishedNode make_sierra_node() {
    constexpr const char* same_gpu_remark = "V100 value, as published for Summit";
    constexpr const char* same_model_remark =
        "measured on an AC922 with four V100, not on Sierra itself";
    return {.name = "@sierra",
            .description = "A node of Sierra at Livermore: IBM AC922 with four GPUs",
            .specs = {{cpu_model, "POWER9", &sierra_talk},
                      {socket_count, 2., &sierra_talk},
                      {host_memory, 256., &sierra_talk},
                      {gpu_model, "V100", &pmbs_paper},
                      {gpu_count, 4., &sierra_talk},
                      {gpus_per_socket, 2., &icpe_paper},
                      {gpu_memory, 16., &sierra_talk},
                      {sm_count, 80., &pearson_talk, same_gpu_remark},
                      {blocks_per_sm, 32., &pearson_talk, same_gpu_remark},
                      {shared_memory_per_sm, 96., &pearson_talk, same_gpu_remark},
                      {registers_per_sm, 64., &pearson_talk, same_gpu_remark},
                      {gpu_l2_cache, 6., &summit_guide, same_gpu_remark},
                      {fp32_peak, 15., &pearson_talk, same_gpu_remark},
                      {fp64_peak, 7., &sierra_talk},
                      {gpu_memory_peak, 900., &pmbs_paper}},
            .host_link = {LinkKind::nvlink, {2, 3}, 75, &icpe_paper},
            .peer_links = {{LinkKind::nvlink, {2, 3}, 75, &icpe_paper, "", {{0, 1}, {2, 3}}}},
            .rates = {{make_mean_h2d_d2h_quantity(), 63.4, &pmbs_paper},
                      {make_copy_case("numa0", "gpu0", Method::copy_engine), 72, &icpe_paper,
                       same_model_remark},
                      {make_copy_case("numa1", "gpu0", Method::copy_engine), 41, &icpe_paper,
                       same_model_remark},
                      {make_copy_case("gpu0", "gpu1", Method::copy_engine), 68.46, &ibm_diagnostics,
                       same_model_remark},
                      {make_copy_case("gpu0", "gpu2", Method::copy_engine), 29.1, &ibm_diagnostics,
                       same_model_remark},
                      {make_best_gpu_memory_quantity(), 861, &pmbs_paper, babelstream_remark},
                      {make_launch_case(), 4130, &pmbs_paper}}};
}

/// The P2P copies are classified as pushes: HIP uses the source GPU's copy engine on any stream.
PublishedNode make_frontier_node() {
    const auto* guide = &frontier_guide;
    return {
        .name = "@frontier",
        .description = "A node of Frontier at Oak Ridge. Each die of its four MI250X is a GPU",
        .specs = {{cpu_model, "EPYC, 3rd generation", guide},
                  {socket_count, 1., guide},
                  {cores_per_socket, 64., guide},
                  {threads_per_socket, 128., guide},
                  {host_memory, 512., guide},
                  {nic_count, 4., guide},
                  {drive_count, 2., guide},
                  {gpu_model, "MI250X die", guide},
                  {gpu_count, 8., guide},
                  {gpus_per_socket, 8., guide},
                  {gpu_memory, 64., guide},
                  {sm_count, 110., guide},
                  {shared_memory_per_sm, 64., guide},
                  {fp64_peak, 23.9, guide},
                  {gpu_memory_peak, 1600., guide}},
        .host_link = {LinkKind::xgmi, {0, 1}, 36, guide},
        .peer_links = {{LinkKind::xgmi, {0, 4}, 200, guide, "", {{0, 1}, {2, 3}, {4, 5}, {6, 7}}},
                       {LinkKind::xgmi, {0, 2}, 100, guide, "", {{0, 6}, {2, 4}}},
                       {LinkKind::xgmi,
                        {0, 1},
                        50,
                        guide,
                        "",
                        {{0, 2}, {1, 3}, {1, 5}, {3, 7}, {4, 6}, {5, 7}}}},
        .gpu_numa_indices = {3, 3, 1, 1, 0, 0, 2, 2},
        .rates = {{make_mean_h2d_d2h_quantity(), 24.87, &pmbs_paper},
                  {make_copy_case("numa0", "gpu0", Method::copy_engine), 28.3, &frontier_data},
                  {make_copy_case("gpu0", "numa0", Method::copy_engine), 25.2, &frontier_data},
                  {make_copy_case("gpu0", "gpu1", Method::copy_engine), 50.9, &frontier_data},
                  {make_copy_case("gpu0", "gpu6", Method::copy_engine), 50.9, &frontier_data},
                  {make_copy_case("gpu0", "gpu2", Method::copy_engine), 37, &frontier_data},
                  {make_copy_case("gpu0", "gpu1", Method::kernel), 152.1, &frontier_data},
                  {make_copy_case("gpu0", "gpu6", Method::kernel), 77.2, &frontier_data},
                  {make_copy_case("gpu0", "gpu2", Method::kernel), 38.8, &frontier_data},
                  {make_best_gpu_memory_quantity(), 1336, &pmbs_paper, babelstream_remark},
                  {make_launch_case(), 1510, &pmbs_paper}}};
}

PublishedNode make_dgx_a100_node() {
    return {.name = "@dgx-a100",
            .description = "NVIDIA DGX A100 with 80 GB GPUs",
            .specs = {{cpu_model, "EPYC 7742", &mlperf_a100},
                      {socket_count, 2., &mlperf_a100},
                      {cores_per_socket, 64., &mlperf_a100},
                      {host_memory, 2048., &mlperf_a100},
                      {gpu_model, "A100 SXM", &mlperf_a100},
                      {gpu_count, 8., &mlperf_a100},
                      {gpu_memory, 80., &mlperf_a100},
                      {sm_count, 108., &bekman_accelerators},
                      {shared_memory_per_sm, 164., &gpu_table},
                      {gpu_l2_cache, 40., &bekman_accelerators},
                      {fp32_peak, 19.5, &bekman_accelerators},
                      {fp64_peak, 9.7, &alex_guide},
                      {gpu_memory_peak, 2000., &bekman_accelerators}},
            .host_link = {LinkKind::pcie,
                          {4, 16},
                          31.5,
                          &pmbs_paper,
                          "A100 link, as published for Perlmutter, where it is rounded to 32 GB/s"},
            .peer_links = {{LinkKind::nvlink, {3, 12}, 300, &bekman_networks}},
            .rates = {{make_copy_case("gpu0", "gpu1", Method::copy_engine), 274, &bekman_networks,
                       non_dgx_remark}}};
}

PublishedNode make_dgx_h100_node() {
    return {.name = "@dgx-h100",
            .description = "NVIDIA DGX H100",
            .specs = {{cpu_model, "Xeon Platinum 8480C", &mlperf_h100},
                      {socket_count, 2., &mlperf_h100},
                      {cores_per_socket, 56., &mlperf_h100},
                      {host_memory, 2048., &mlperf_h100},
                      {nic_count, 10., &mlperf_h100},
                      {gpu_model, "H100 SXM", &mlperf_h100},
                      {gpu_count, 8., &mlperf_h100},
                      {gpu_memory, 80., &mlperf_h100},
                      {sm_count, 132., &bekman_accelerators},
                      {shared_memory_per_sm, 228., &gpu_table},
                      {gpu_l2_cache, 50., &bekman_accelerators},
                      {fp32_peak, 67., &bekman_accelerators},
                      {fp64_peak, 33.5, &h100_notes},
                      {gpu_memory_peak, 3350., &bekman_accelerators}},
            .host_link = {LinkKind::pcie, {5, 16}, 63, &mlperf_h100},
            .peer_links = {{LinkKind::nvlink, {4, 18}, 450, &bekman_networks}},
            .rates = {{make_copy_case("gpu0", "gpu1", Method::copy_engine), 376, &bekman_networks,
                       non_dgx_remark}}};
}

PublishedNode make_gh200_node() {
    constexpr const char* low_value_remark = "the reporter considered this value too low";
    return {.name = "@gh200",
            .description = "One NVIDIA GH200 with 480 GB of host memory and 96 GB of HBM",
            .specs = {{cpu_model, "Grace", &bede_guide},
                      {socket_count, 1., &bede_guide},
                      {cores_per_socket, 72., &bede_guide},
                      {host_memory, 480., &bede_guide},
                      {gpu_model, "H100", &bede_guide},
                      {gpu_count, 1., &bede_guide},
                      {gpus_per_socket, 1., &bede_guide},
                      {gpu_memory, 96., &bede_guide},
                      {shared_memory_per_sm, 228., &gpu_table},
                      {fp32_peak, 67., &bekman_accelerators},
                      {gpu_memory_peak, 4000., &bekman_accelerators}},
            .host_link = {LinkKind::c2c, {}, 450, &alps_drawing},
            .rates = {{make_copy_case("numa0", "gpu0", Method::copy_engine), 346, &gh200_report,
                       low_value_remark},
                      {make_copy_case("numa0", "gpu0", Method::kernel), 342, &gh200_report,
                       low_value_remark}}};
}

}  // namespace

std::vector<PublishedNode> list_published_nodes() {
    return {make_blue_waters_node(), make_summit_node(),   make_sierra_node(), make_frontier_node(),
            make_dgx_a100_node(),    make_dgx_h100_node(), make_gh200_node()};
}

}  // namespace linkmeter
