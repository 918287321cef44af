#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/hwloc_fixtures.hpp"
#include "tests/support/text_edits.hpp"
#include "topology/discovery.hpp"
#include "topology/topology_file.hpp"
#include "util/errors.hpp"

namespace linkmeter {
namespace {

using namespace fixtures;
using testing::HasSubstr;

class TopologyFile : public testing::Test {
protected:
    linkmeter::Run load_xml(const std::string& content) {
        directory_.write_file("node.xml", content);
        return load_topology_file(directory_.get_path() / "node.xml");
    }

    std::string get_load_error(const std::string& content) {
        try {
            load_xml(content);
        } catch (const InputError& error) {
            EXPECT_THAT(error.what(), HasSubstr("node.xml: "));
            EXPECT_THAT(error.what(), testing::Not(HasSubstr("\n")));
            return error.what();
        }
        return "no error";
    }

    static std::string make_valid_xml() { return make_gpu_server(2, 4, h200, 63.015).to_xml(); }

private:
    Sandbox directory_;
};

TEST_F(TopologyFile, IgnoresEncodingLineEndingsAndComments) {
    const auto expected = load_xml(make_valid_xml());
    EXPECT_EQ(expected.host_name, "node7");
    EXPECT_EQ(expected.machine, parse_hwloc_xml(make_valid_xml()).machine);
    for (const auto& variant :
         {"\xEF\xBB\xBF" + replace_all(make_valid_xml(), "\n", "\r\n"),
          encode_utf16(make_valid_xml()), "\n  " + make_valid_xml() + "\n\n$ ",
          replace_all(make_valid_xml(), "\n", ""),
          replace_all(make_valid_xml(), "</object>", "</object><!-- a > b -->")}) {
        EXPECT_EQ(load_xml(variant), expected);
    }
}

TEST_F(TopologyFile, RejectsInvalidFileWithReason) {
    EXPECT_THAT(get_load_error(""), HasSubstr("empty"));
    EXPECT_THAT(get_load_error(make_valid_xml().substr(0, make_valid_xml().size() / 2)),
                HasSubstr("truncated"));
    EXPECT_THAT(get_load_error(make_valid_xml().substr(0, 20)), HasSubstr("truncated"));
    EXPECT_THAT(get_load_error("<system version=\"1\">\n</system>\n"), HasSubstr("NCCL"));
    EXPECT_THAT(get_load_error("{\"schema\": 1}"), HasSubstr("not XML"));
    EXPECT_THAT(get_load_error("\x1F\x8B\x08"), HasSubstr("compressed"));
    EXPECT_THAT(get_load_error(replace_all(make_valid_xml(), "</object>", "</other>")),
                HasSubstr("cannot parse"));
    EXPECT_THAT(get_load_error(replace_all(make_valid_xml(), "\"2.0\"", "\"9.0\"")),
                HasSubstr("requires hwloc 9"));
    EXPECT_THAT(get_load_error(make_gpu_server(1, 65, t4, 0).to_xml()),
                HasSubstr("65 GPUs; the limit is 64"));
    EXPECT_THROW(load_topology_file("/no/such/node.xml"), InputError);
}

TEST_F(TopologyFile, RejectsFileThatCrashesHwloc) {
    EXPECT_THAT(get_load_error(replace_all(make_valid_xml(), "complete_cpuset", "other")),
                testing::AnyOf(HasSubstr("crashes hwloc"), HasSubstr("hwloc cannot parse")));
}

TEST_F(TopologyFile, RejectsExternalEntities) {
    const Sandbox other_directory;
    other_directory.write_file("name.txt", "elsewhere");
    const auto entity = fmt::format("[<!ENTITY name SYSTEM \"file://{}/name.txt\">]",
                                    other_directory.get_path().string());
    EXPECT_THAT(
        get_load_error(replace_all(replace_all(make_valid_xml(), "SYSTEM \"hwloc2.dtd\"", entity),
                                   "node7", "&name;")),
        HasSubstr("entities"));
}

}  // namespace
}  // namespace linkmeter
