linkmeter_library(import OPTIMIZE 2 PUBLIC linkmeter_topology PRIVATE nlohmann_json::nlohmann_json)
