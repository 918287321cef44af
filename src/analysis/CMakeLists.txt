linkmeter_library(analysis OPTIMIZE 2 PUBLIC linkmeter_topology)
