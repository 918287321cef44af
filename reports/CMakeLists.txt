linkmeter_library(reports OPTIMIZE 2 PUBLIC linkmeter_analysis PRIVATE nlohmann_json::nlohmann_json)
