linkmeter_library(model OPTIMIZE 2 PUBLIC linkmeter_os PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson)
