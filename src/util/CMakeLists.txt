linkmeter_library(util PUBLIC fmt::fmt PRIVATE nlohmann_json::nlohmann_json)
