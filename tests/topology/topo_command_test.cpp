#include <gmock/gmock.h>

#include "model/run_file.hpp"
#include "tests/support/hwloc_fixtures.hpp"
#include "topology/discovery.hpp"
#include "util/text.hpp"

namespace linkmeter {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class TopoCommand : public testing::Test, public Sandbox {
protected:
    TopoCommand() {
        write_file("node.xml", fixtures::make_gpu_server(2, 4, fixtures::h200, 63).to_xml());
        write_file("empty.xml", "");
    }

    /// Returns the exit code. Writes stdout and stderr to the files "out" and "err".
    int run_topo(const std::string& arguments) {
        return run_shell("linkmeter topo " + arguments + " >out 2>err").exit_code;
    }
};

TEST_F(TopoCommand, WritesEveryFormat) {
    ASSERT_EQ(run_topo("--input node.xml -o %h.svg -o node.dot -o node.json"), 0)
        << read_file("err");
    EXPECT_THAT(read_file("out"), HasSubstr("Routes to gpu0-3"));
    EXPECT_THAT(read_file("node7.svg"), StartsWith("<svg"));
    EXPECT_THAT(read_file("node.dot"), StartsWith("graph"));
    EXPECT_EQ(parse_run(read_file("node.json")).machine.gpus.size(), 4U);
    ASSERT_EQ(run_topo("--input node.xml --route gpu0,gpu3"), 0);
    EXPECT_THAT(read_file("out"), StartsWith("Route from gpu0 to gpu3  peak ~150 GB/s"));
}

TEST_F(TopoCommand, WarnsWhenExportHasNoPciDevices) {
    write_file("bare.xml", fixtures::make_gpu_server(1, 0, fixtures::h200, 63).to_xml());
    for (const std::string command : {"topo", "advise"}) {
        EXPECT_THAT(run_shell("linkmeter " + command + " -i bare.xml").standard_output,
                    HasSubstr("contains no PCI devices"));
    }
}

TEST_F(TopoCommand, DiscoversLocalNodeWithoutResults) {
    ASSERT_EQ(run_topo("--format json"), 0) << read_file("err");
    const auto run = parse_run(read_file("out"));
    EXPECT_EQ(run.machine.packages, discover_live_machine().packages);
    EXPECT_TRUE(run.results.empty());
}

TEST_F(TopoCommand, InvalidInputPrintsOneLineAndExitsWith3) {
    for (const auto& [arguments, cause] :
         {std::pair{"--input empty.xml", "empty.xml: the file is empty"},
          {"--input none.xml", "none.xml: No such file"},
          {"--input .", "Is a directory"},
          {"--input ''", "name is empty"},
          {"--input node.xml --route gpu0", "two components"},
          {"--input node.xml --route gpu0,gpu9", "'gpu9'"},
          {"--input node.xml --format png", "unknown format"}}) {
        EXPECT_EQ(run_topo(arguments), 3) << arguments;
        EXPECT_EQ(read_file("out"), "");
        EXPECT_THAT(split_string(read_file("err"), "\n"), testing::ElementsAre(HasSubstr(cause)));
    }
}

}  // namespace
}  // namespace linkmeter
