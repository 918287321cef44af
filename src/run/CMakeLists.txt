linkmeter_library(run OPTIMIZE 2 PUBLIC linkmeter_probes linkmeter_platform)
target_compile_definitions(linkmeter_run PRIVATE LINKMETER_VERSION="${PROJECT_VERSION}")
