#include <gmock/gmock.h>

#include "model/run_file.hpp"
#include "store/criteria_sources.hpp"
#include "tests/support/sandbox.hpp"
#include "tests/support/two_socket_run.hpp"
#include "util/errors.hpp"
#include "util/utc_time.hpp"

namespace linkmeter {
namespace {

auto match_input_error(const std::string& expected_message) {
    return testing::ThrowsMessage<InputError>(testing::HasSubstr(expected_message));
}

/// ASCII `text` as UTF-8 with a BOM and CRLF, as UTF-16LE and as UTF-16BE.
std::vector<std::string> make_encoding_variants(const std::string& text) {
    std::string utf8_crlf_text = "\xEF\xBB\xBF";
    std::string utf16le_text = "\xFF\xFE";
    std::string utf16be_text = "\xFE\xFF";
    for (const char character : text) {
        utf8_crlf_text += character == '\n' ? " \t\r\n\t" : std::string(1, character);
        utf16le_text += {character, '\0'};
        utf16be_text += {'\0', character};
    }
    return {utf8_crlf_text, utf16le_text, utf16be_text};
}

std::vector<std::string> load_config_clauses(const std::string& config) {
    const Sandbox sandbox;
    sandbox.write_file("site.toml", config);
    return load_criteria({.config_paths = {sandbox.get_path() / "site.toml"}}, false).clause_texts;
}

TEST(RunFileEncoding, AcceptsSupportedEncodingsAndNamesOthers) {
    const Sandbox sandbox;
    const auto load_content = [&](const std::string& content) {
        sandbox.write_file("run.json", content);
        return load_run(sandbox.get_path() / "run.json");
    };
    for (const auto& variant : make_encoding_variants(to_json(make_two_socket_run()))) {
        EXPECT_TRUE(load_content(variant) == make_two_socket_run());
    }
    EXPECT_THAT([&] { load_content("\xFF\xFE{"); }, match_input_error("UTF-16"));
    EXPECT_THAT([&] { load_content("\x1F\x8B\x08"); }, match_input_error("gunzip"));
}

TEST(ConfigFileInput, AcceptsSupportedEncodingsAndRejectsEmptyFile) {
    for (const auto& variant : make_encoding_variants("# site\nrequire = [\n'h2d >= 50',\n]\n")) {
        EXPECT_THAT(load_config_clauses(variant), testing::ElementsAre("h2d >= 50"));
    }
    EXPECT_THAT([] { load_config_clauses("\r\n"); }, match_input_error("no settings found"));
    EXPECT_THAT([] { load_config_clauses("baseline = ''"); }, match_input_error("not empty"));
}

TEST(ConfigFileInput, RejectsInputThatWouldCrashParser) {
    EXPECT_THAT([] { load_config_clauses("[>]"); }, match_input_error("line 1"));
    std::string key;
    for (int level = 0; level < 400'000; ++level) {
        key += "a.";
    }
    EXPECT_THAT([&] { load_config_clauses(key + "b = 1"); },
                match_input_error("limit of 4096 dots"));
    EXPECT_THAT([&] { load_config_clauses(key.substr(0, 8192) + "b = 1"); },
                match_input_error("invalid setting 'a'"));
}

TEST(TimestampInput, ParsesSameInstantInEveryTimeZone) {
    for (const char* text : {"2027-01-02T03:00:00Z", "2027-01-02 03:00:00+00:00",
                             "2027-01-02T08:30:00+05:30", "2027-01-01T22:00:00-0500"}) {
        EXPECT_EQ(parse_time(text), 1'798'858'800) << text;
    }
    EXPECT_FALSE(parse_time("2027-01-02 03:00:00"));
}

}  // namespace
}  // namespace linkmeter
