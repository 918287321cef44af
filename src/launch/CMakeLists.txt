linkmeter_library(launch OPTIMIZE 1 PUBLIC linkmeter_analysis linkmeter_run)
