#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "model/json_types.hpp"
#include "model/run_fields.hpp"
#include "model/run_file.hpp"
#include "os/file_input.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace linkmeter {
namespace {

using Json = nlohmann::json;
using Messages = std::vector<std::string>;

Json read_json(const std::filesystem::path& path) {
    return Json::parse(read_input_file(LINKMETER_SOURCE_DIR / path, 64 * MiB));
}

/// Compares the bind_fields declarations with the JSON schema.
class SchemaValidator {
public:
    explicit SchemaValidator(Json schema) : root_(std::move(schema)) {
        check_type<Run>(root_, "run", false);
    }

    [[nodiscard]] const Messages& get_errors() const { return errors_; }

private:
    struct FieldVisitor {
        SchemaValidator* validator;
        Json unvisited_properties;
        std::string path;
        Json required_keys = Json::array();

        template <class T>
        void visit_field(const char* key, bool is_nullable) {
            const auto field_path = path + "." + key;
            if (validator->expect_condition(unvisited_properties.contains(key), field_path,
                                            "is not in the schema")) {
                validator->expect_condition(unvisited_properties[key].contains("description"),
                                            field_path, "has no description");
                validator->check_type<T>(unvisited_properties[key], field_path, is_nullable);
                unvisited_properties.erase(key);
            }
        }
        template <class T>
        void operator()(const char* key, T& /*value*/) {
            visit_field<T>(key, false);
        }
        template <class T>
        void bind_always(const char* key, T& /*value*/) {
            visit_field<T>(key, json::is_instance_of<T, std::optional>);
        }
        void bind_required(const char* key, auto& value) {
            required_keys.push_back(key);
            bind_always(key, value);
        }
    };

    bool expect_condition(bool condition, const std::string& path, const std::string& message) {
        if (!condition) {
            errors_.push_back(path + " " + message);
        }
        return condition;
    }

    template <class T>
    void check_object(const Json& rule, const std::string& path) {
        FieldVisitor visitor{this, rule.value("properties", Json::object()), path};
        T value;
        bind_fields(visitor, value);
        expect_condition(rule.value("required", Json::array()) == visitor.required_keys, path,
                         "should require " + visitor.required_keys.dump());
        for (const auto& extra_property : visitor.unvisited_properties.items()) {
            expect_condition(false, path + "." + extra_property.key(), "is only in the schema");
        }
    }

    template <class T>
    void check_type(const Json& schema, const std::string& path, bool is_nullable) {
        const auto& rule =
            schema.contains("$ref")
                ? root_.at(Json::json_pointer(schema["$ref"].get<std::string>().substr(1)))
                : schema;
        const auto expect_type = [&](const char* type) {
            const auto expected = is_nullable ? Json::array({type, "null"}) : Json(type);
            return expect_condition(rule.value("type", Json()) == expected, path,
                                    "should be " + expected.dump());
        };
        using json::is_instance_of;
        if constexpr (is_instance_of<T, std::optional>) {
            check_type<typename T::value_type>(schema, path, is_nullable);
        } else if constexpr (std::same_as<T, bool>) {
            expect_type("boolean");
        } else if constexpr (std::integral<T>) {
            path == "run.schema"
                ? expect_condition(rule.value("const", 0) == run_schema_version, path,
                                   fmt::format("should be {}", run_schema_version))
                : expect_type("integer");
        } else if constexpr (std::floating_point<T>) {
            expect_type("number");
        } else if constexpr (std::is_enum_v<T>) {
            const Json names = list_enum_names<T>();
            expect_condition(rule.value("enum", Json()) == names, path,
                             "should be one of " + names.dump());
        } else if constexpr (std::same_as<T, std::string> || std::same_as<T, CpuSet> ||
                             std::same_as<T, ComponentId> || is_instance_of<T, OpenEnum>) {
            expect_type("string");
        } else if constexpr (is_instance_of<T, std::vector>) {
            expect_type("array");
            check_type<typename T::value_type>(rule.value("items", Json::object()), path + "[]",
                                               false);
        } else if constexpr (is_instance_of<T, std::map>) {
            expect_type("object");
            check_type<typename T::mapped_type>(rule.value("additionalProperties", Json::object()),
                                                path + ".*", false);
        } else if (expect_type("object")) {
            check_object<T>(rule, path);
        }
    }

    Json root_;
    Messages errors_;
};

TEST(Schema, HasExactlyTheFieldsOfTheCode) {
    EXPECT_THAT(SchemaValidator(read_json("docs/run-file.schema.json")).get_errors(),
                testing::IsEmpty())
        << "update docs/run-file.schema.json and docs/run-file.md";
}

TEST(Schema, ValidatorDetectsMismatches) {
    auto schema = read_json("docs/run-file.schema.json");
    auto& definitions = schema["$defs"];
    definitions["gpu_point"]["properties"].erase("errors");
    definitions["link"]["properties"]["peak"]["type"] = "number";
    definitions["numa_node"]["properties"]["kind"]["enum"].erase(1);
    definitions["xid"].erase("required");
    definitions["cache"]["properties"]["ways"] = {{"type", "integer"}};
    EXPECT_THAT(SchemaValidator(schema).get_errors(),
                testing::UnorderedElementsAre(
                    "run.soak.gpus[].points[].errors is not in the schema",
                    R"(run.machine.links[].peak should be ["number","null"])",
                    testing::StartsWith("run.machine.numa_nodes[].kind should be one of"),
                    R"(run.health[].xids[] should require ["code"])",
                    "run.machine.packages[].caches[].ways is only in the schema"));
}

TEST(ReleasedRunFiles, RoundTripWithoutLoss) {
    int file_count = 0;
    for (const auto& file :
         std::filesystem::recursive_directory_iterator(LINKMETER_SOURCE_DIR "/tests/fixtures")) {
        if (const auto extension = file.path().extension();
            extension == ".json" || extension == ".normal" || extension == ".look") {
            ++file_count;
            auto differences = Json::diff(read_json(file), Json::parse(to_json(load_run(file))));
            // Ignore added fields, because this version may write fields that the release did not.
            std::erase_if(differences.get_ref<Json::array_t&>(),
                          [](const Json& difference) { return difference["op"] == "add"; });
            EXPECT_EQ(differences.dump(), "[]") << file;
        }
    }
    EXPECT_GT(file_count, 0);
}

TEST(ReleasedRunFiles, KeepFieldValues) {
    const auto run = load_run(LINKMETER_SOURCE_DIR "/tests/fixtures/h200-0.1.0.json");
    EXPECT_FALSE(run.is_simulated);
    EXPECT_EQ(run.outcome, Outcome::complete);
    EXPECT_EQ(run.machine.gpus.at(0).spec->sm_count, 132);
    EXPECT_EQ(run.machine.find_uplink("gpu0")->peak_bandwidth, 63);
    EXPECT_EQ(run.health.at(0).error_counts.at("pcie_replay"), 2);
    EXPECT_EQ(describe_case(run.results.at(16)),
              "host_device numa0 -> gpu0 copy_engine pinned copy 64 MiB");
    EXPECT_EQ(run.results.at(16).value, 55.432);
}

}  // namespace
}  // namespace linkmeter
