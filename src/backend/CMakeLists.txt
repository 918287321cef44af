linkmeter_library(backend PUBLIC linkmeter_telemetry)
add_subdirectory(cpu)
add_subdirectory(telemetry)
add_subdirectory(gpu)
