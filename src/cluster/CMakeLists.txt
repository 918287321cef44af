linkmeter_library(cluster OPTIMIZE 1 PUBLIC linkmeter_launch)
