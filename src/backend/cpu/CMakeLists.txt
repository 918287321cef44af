linkmeter_library(cpu PUBLIC linkmeter_topology PRIVATE PkgConfig::hwy Threads::Threads)
# Highway includes this file again for each instruction set.
set_source_files_properties(line_kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
