linkmeter_library(topology OPTIMIZE 2 PUBLIC linkmeter_model linkmeter_os PRIVATE PkgConfig::hwloc)
