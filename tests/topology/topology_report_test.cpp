#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "reports/formats/text.hpp"
#include "reports/topology/diagram.hpp"
#include "reports/topology/topology_report.hpp"
#include "tests/support/hwloc_fixtures.hpp"
#include "topology/topology_file.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

using namespace fixtures;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string render_topology_text(const Machine& machine) {
    return to_text(build_topology_document({.machine = machine}), false);
}

bool has_overlap(const Rect& a, const Rect& b) {
    return a.x < b.get_right() && b.x < a.get_right() && a.y < b.get_bottom() &&
           b.y < a.get_bottom();
}

std::vector<Rect> get_stroke_rects(const Diagram& diagram) {
    std::vector<Rect> strokes;
    for (const auto& edge : diagram.edges) {
        const double stroke_width = compute_edge_width(edge.links.front()->peak_bandwidth);
        for (std::size_t i = 1; i < edge.points.size(); ++i) {
            const auto [left, right] = std::minmax(edge.points[i - 1].x, edge.points[i].x);
            const auto [top, bottom] = std::minmax(edge.points[i - 1].y, edge.points[i].y);
            strokes.push_back(
                left == right
                    ? Rect{left - stroke_width / 2, top + 0.1, stroke_width, bottom - top - 0.2}
                    : Rect{left + 0.1, top - stroke_width / 2, right - left - 0.2, stroke_width});
        }
    }
    return strokes;
}

/// Checks that every GPU is drawn, and that each box and label is within bounds and overlaps
/// nothing.
void expect_no_diagram_overlap(const Run& run) {
    const auto diagram = build_diagram(run);
    EXPECT_EQ(std::ranges::count(diagram.boxes, BoxRole::gpu, &Box::role),
              std::ssize(run.machine.gpus));
    std::vector<Rect> content_rects;
    std::ranges::transform(diagram.boxes, std::back_inserter(content_rects), &Box::rect);
    for (const auto& edge : diagram.edges) {
        if (!edge.label_lines.empty()) {
            content_rects.push_back(edge.label_rect);
        }
    }
    auto occupied_rects = get_stroke_rects(diagram);
    for (const auto& rect : content_rects) {
        EXPECT_TRUE(std::ranges::none_of(
            occupied_rects, [&](const Rect& other) { return has_overlap(rect, other); }))
            << "at " << rect.x << ", " << rect.y;
        EXPECT_TRUE(rect.x >= 0 && rect.get_right() <= diagram.width &&
                    rect.get_bottom() <= diagram.height);
        occupied_rects.push_back(rect);
    }
}

void expect_fits_terminal_width(const Machine& machine) {
    for (const auto& line : split_string(render_topology_text(machine), "\n")) {
        EXPECT_LE(std::ranges::count_if(line, [](char c) { return (c & 0xC0) != 0x80; }), 100)
            << line;
    }
}

TEST(TopologyText, ShowsTreeLinksMatrixAndLegend) {
    auto host_spec = make_gpu_server(2, 4, h200, 63.015);
    host_spec.sockets[0].io_xml +=
        make_slot_xml(0x40, connectx, 31.5, make_os_device_xml("mlx5_0"));
    const auto text = render_topology_text(host_spec.load_machine());
    EXPECT_THAT(text, ContainsRegex("gpu2 +PCIe 5 x16 +63 +0000:14:00.0 +H200"));
    EXPECT_THAT(text, ContainsRegex("gpu0 +gpu1-3 +NVLink x6 +~150 +inferred"));
    EXPECT_THAT(text, ContainsRegex("gpu1 +NV6 ~150 +- +NV6 ~150"));
    EXPECT_THAT(text, ContainsRegex("numa1 +SYS ≤63 +SYS ≤63 +\\*PCI 63"));
    EXPECT_THAT(text, ContainsRegex("nic0 +CPU 31.5 +CPU 31.5 +SYS ≤31.5"));
    EXPECT_THAT(text, HasSubstr("SYS  across"));
    EXPECT_THAT(text, Not(HasSubstr("PXB")));
    EXPECT_THAT(text, Not(HasSubstr("DEGRADED")));
}

TEST(TopologyText, MergesIdenticalDrivesUnlessDegraded) {
    std::string slots;
    for (int drive_index = 0; drive_index < 6; ++drive_index) {
        slots += make_bridge_xml(2 + 2 * drive_index,
                                 make_device_xml(make_bus_id(3 + 2 * drive_index), nvme, 7.88));
    }
    auto machine = make_single_socket_node(make_host_bridge_xml(2, slots)).load_machine();
    EXPECT_THAT(render_topology_text(machine), HasSubstr("nvme0-5"));
    machine.links.back().max_mode = {4, 4};
    machine.links.back().idle_mode = {4, 2};
    EXPECT_THAT(render_topology_text(machine), HasSubstr("nvme0-4"));
    EXPECT_THAT(render_topology_text(machine), HasSubstr("DEGRADED"));
    EXPECT_THAT(to_svg(build_diagram({.machine = machine})), HasSubstr("! marks a fault"));
}

TEST(TopologyText, ListsEachLinkOfRoute) {
    const auto machine = make_gpu_server(2, 2, t4, 15.75).load_machine();
    const auto text = to_text({build_route_section(machine, "numa0", "gpu1")}, false);
    EXPECT_THAT(text, ContainsRegex("cpu0 +cpu1 +socket link +\\?"));
    EXPECT_THAT(text, ContainsRegex("cpu1 +gpu1 +PCIe 3 x16 +15.8 +0000:11:00.0 .*bottleneck"));
    EXPECT_THROW(build_route_section(machine, "numa0", "gpu2"), InputError);
}

TEST(TopologyFormats, EscapesSpecialCharactersInNames) {
    linkmeter::Run run{.host_name = "<b>\"a\\N\"&lt;\n\033[2J",
                       .machine = make_gpu_server(1, 1, t4, 0).load_machine()};
    run.machine.gpus[0].name = run.host_name;
    EXPECT_THAT(to_svg(build_diagram(run)), HasSubstr("&#60;b&#62;&#34;a\\N&#34;&#38;lt;??[2J"));
    EXPECT_THAT(to_svg(build_diagram(run)), Not(HasSubstr("<b>")));
    EXPECT_THAT(to_dot(run), HasSubstr(R"(<b>\"a\\N\"&amp;lt;??[2J)"));
    EXPECT_THAT(to_text(build_topology_document(run), false), Not(HasSubstr("\033")));
}

TEST(TopologyFormats, DotHasEveryLink) {
    const linkmeter::Run run{.machine = make_gpu_server(2, 8, h200, 63).load_machine()};
    for (const auto& link : run.machine.links) {
        EXPECT_THAT(to_dot(run),
                    HasSubstr(fmt::format("\"{}\" -- \"{}\"", link.endpoint_a, link.endpoint_b)));
    }
}

TEST(TopologyFormats, DiagramHasNoOverlapAndFasterEdgesAreWider) {
    for (const char* gpu_type : {t4, v100, h200, gh200, mi250x, mi300x}) {
        for (const int gpu_count : {1, 4, 6, 8, 16}) {
            for (const char* cpu_model : {"POWER9", "EPYC 7A53"}) {
                SCOPED_TRACE(fmt::format("{} x {} on {}", gpu_count, gpu_type, cpu_model));
                auto host_spec = make_gpu_server(2, gpu_count, gpu_type, 15.75);
                host_spec.cpu_model = cpu_model;
                host_spec.io_xml = make_slot_xml(0x50, connectx, 31.5);
                const auto machine = host_spec.load_machine();
                expect_no_diagram_overlap({.machine = machine});
                expect_fits_terminal_width(machine);
            }
        }
    }
    EXPECT_LT(compute_edge_width(15.75), compute_edge_width(63));
    EXPECT_LT(compute_edge_width(63), compute_edge_width(450));
}

/// Uses hwloc exports of real machines, which are stored outside the repository.
class RealMachines : public testing::Test {
protected:
    static std::filesystem::path get_data_directory() {
        return LINKMETER_SOURCE_DIR "/../shared/data/hwloc";
    }
    static Machine load_machine(const std::string& file) {
        return load_topology_file(get_data_directory() / file).machine;
    }

    void SetUp() override {
        if (!std::filesystem::exists(get_data_directory())) {
            GTEST_SKIP() << "no hwloc exports in " << get_data_directory();
        }
    }

    static void expect_peak_for_all_pairs(const Machine& machine, double expected_peak) {
        for (const auto& a : machine.gpus) {
            for (const auto& b : machine.gpus) {
                EXPECT_EQ(require_route(machine, a.id, b.id).peak_bandwidth.value_or(0),
                          a.id == b.id ? 0 : expected_peak);
            }
        }
    }

    static nlohmann::json summarize_machine(const Machine& machine) {
        int core_count = 0;
        for (const auto& package : machine.packages) {
            core_count += package.core_count;
        }
        nlohmann::json summary{{"packages", machine.packages.size()},
                               {"cores", core_count},
                               {"gpus", nlohmann::json::object()}};
        for (const auto& numa_node : machine.numa_nodes) {
            summary["numa_nodes"].push_back(numa_node.get_os_index());
        }
        for (const auto& gpu : machine.gpus) {
            summary["gpus"][gpu.bus_id]["vendor"] = get_name(gpu.vendor);
            for (const auto& id : gpu.numa_node_ids) {
                summary["gpus"][gpu.bus_id]["numa"].push_back(
                    machine.find_numa_node(id)->get_os_index());
            }
        }
        return summary;
    }
};

TEST_F(RealMachines, MatchExpectedInventoryAndRenderWithoutOverlap) {
    const auto expected_summaries =
        nlohmann::json::parse(std::ifstream(get_data_directory() / "facts.json"));
    ASSERT_FALSE(expected_summaries.empty());
    for (const auto& entry : expected_summaries.items()) {
        SCOPED_TRACE(entry.key());
        try {
            const auto machine = load_machine(entry.key());
            EXPECT_EQ(summarize_machine(machine).dump(), entry.value().dump());
            EXPECT_TRUE(std::ranges::none_of(machine.links, &Link::is_degraded));
            expect_no_diagram_overlap({.machine = machine});
            expect_fits_terminal_width(machine);
        } catch (const InputError& error) {
            EXPECT_THAT(error.what(), ContainsRegex("v3.xml: .*requires hwloc 2.10"));
        }
    }
}

TEST_F(RealMachines, MatchPublishedLinkBandwidths) {
    expect_peak_for_all_pairs(load_machine("dgx2-16xv100-nvswitch.v2.xml"), 150);
    expect_peak_for_all_pairs(load_machine("turin-4xh200-nvml.v2.xml"), 150);
    expect_peak_for_all_pairs(load_machine("aws-p5-8xh100.v2.xml"), 450);
    for (const auto& [file, expected_link] :
         {std::pair{"minsky-p8-4xp100-nvlink.v2.xml", "NVLink x2 40"},
          {"coral-ea-p8-4xp100.v1.xml", "NVLink x2 40"},
          {"lassen-p9-4xv100.v2.xml", "NVLink x3 75"},
          {"tioga-4xmi250x.v2.xml", "Infinity Fabric 36"},
          {"aws-p5-8xh100.v2.xml", "PCIe 5 x16 63"},
          {"aws-g4dn-metal-8xt4.v2.xml", "PCIe 3 x16 15.75"},
          {"vm-1xh200.v2.xml", "PCIe 5 x16 63"}}) {
        const auto machine = load_machine(file);
        const auto route = require_route(machine, "numa0", "gpu0");
        EXPECT_EQ(fmt::format("{} {}", describe_link(*route.bottleneck), *route.peak_bandwidth),
                  expected_link)
            << file;
    }
    const auto tioga = load_machine("tioga-4xmi250x.v2.xml");
    EXPECT_EQ(std::ranges::count(tioga.links, 100, &Link::peak_bandwidth), 2);
    EXPECT_EQ(std::ranges::count(tioga.links, 200, &Link::peak_bandwidth), 4);
    EXPECT_EQ(std::ranges::count(tioga.links, 50, &Link::peak_bandwidth), 6);
}

}  // namespace
}  // namespace linkmeter
