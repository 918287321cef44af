#include "os/subprocess.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <stdexcept>

#include "tests/support/sandbox.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using EventKind = Subprocess::EventKind;

/// The script receives the socket's descriptor as $2.
std::filesystem::path write_helper_script(const Sandbox& sandbox, const std::string& body) {
    sandbox.write_file("helper", "#!/bin/bash\n" + body + "\n");
    auto script = std::filesystem::path(sandbox.get_path()) / "helper";
    std::filesystem::permissions(script, std::filesystem::perms::owner_all);
    return script;
}

TEST(Subprocess, WorkerMessagesArriveWholeAndInOrder) {
    const std::vector<std::string> messages{"", std::string("3:\0\n", 4), std::string(MiB, 'x')};
    Subprocess worker([&](const Subprocess::SendFunction& send_message) {
        for (const auto& message : messages) {
            send_message(message);
        }
    });
    for (const auto& expected : messages) {
        const auto [kind, message] = worker.receive_event(make_deadline(30));
        EXPECT_EQ(kind, EventKind::message);
        EXPECT_TRUE(message == expected);
    }
    EXPECT_EQ(worker.receive_event(make_deadline(30)).kind, EventKind::exited);
}

TEST(Subprocess, ReportsExitStatusAndLastOutputOnEveryTerminateCall) {
    Subprocess worker([](const Subprocess::SendFunction&) { throw std::runtime_error("no GPU"); });
    EXPECT_EQ(worker.receive_event(make_deadline(30)).kind, EventKind::exited);
    const auto description = worker.terminate_child(make_deadline(30));
    EXPECT_THAT(description, testing::Optional(testing::EndsWith(" 1: no GPU")));
    EXPECT_EQ(worker.terminate_child(make_deadline(30)), description);
}

TEST(Subprocess, ExchangesMessagesWithProgram) {
    const Sandbox sandbox;
    Subprocess helper(write_helper_script(sandbox, R"(exec head -c 7 <&"$2" >&"$2")"), 30);
    EXPECT_EQ(helper.send_message("hello"), std::nullopt);
    EXPECT_EQ(helper.receive_event(make_deadline(30)).message, "hello");
    EXPECT_EQ(helper.receive_event(make_deadline(30)).kind, EventKind::exited);
    EXPECT_EQ(helper.send_message("hello"), EventKind::exited);
}

TEST(Subprocess, TimesOutIfProgramNeitherReadsNorWrites) {
    const Sandbox sandbox;
    Subprocess helper(write_helper_script(sandbox, "exec sleep 100"), 1);
    EXPECT_EQ(helper.receive_event(make_deadline(0.01)).kind, EventKind::timeout);
    EXPECT_EQ(helper.send_message(std::string(64 * MiB, 'x')), EventKind::timeout);
}

}  // namespace
}  // namespace linkmeter
