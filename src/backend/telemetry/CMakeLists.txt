# Only the headers are needed: the libraries are opened at run time.
add_library(linkmeter_telemetry_headers INTERFACE)
foreach(library NVML ROCM_SMI)
    if(${library}_INCLUDE_DIR)
        target_include_directories(linkmeter_telemetry_headers
            SYSTEM INTERFACE ${${library}_INCLUDE_DIR})
        target_compile_definitions(linkmeter_telemetry_headers INTERFACE LINKMETER_HAS_${library})
    endif()
endforeach()

linkmeter_library(telemetry OPTIMIZE 1 PUBLIC linkmeter_model linkmeter_os PRIVATE linkmeter_telemetry_headers)
