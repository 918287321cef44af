# Sets NVML_INCLUDE_DIR and ROCM_SMI_INCLUDE_DIR, each false if that telemetry is out. Only the
# headers are needed: the libraries are opened at run time.

# A CUDA build without NVML cannot read link state, so it must be requested explicitly.
if(NOT DEFINED LINKMETER_NVML)
    if(LINKMETER_HAVE_CUDA)
        set(LINKMETER_NVML ON)
    else()
        set(LINKMETER_NVML AUTO)
    endif()
endif()

# While this file exists, scripts/configure.sh tries to fetch the header.
set(nvml_marker ${PROJECT_BINARY_DIR}/nvml-required)
file(REMOVE ${nvml_marker})
file(GLOB fetched_nvml ${PROJECT_SOURCE_DIR}/.env/nvml/targets/*/include)
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${CUDAToolkit_INCLUDE_DIRS} PATHS ${fetched_nvml})
if(NOT LINKMETER_NVML)
    set(NVML_INCLUDE_DIR "")
    linkmeter_report(NVML out "LINKMETER_NVML is OFF")
elseif(NVML_INCLUDE_DIR)
    linkmeter_report(NVML in "${NVML_INCLUDE_DIR}/nvml.h")
elseif(LINKMETER_NVML STREQUAL AUTO AND NOT LINKMETER_HAVE_CUDA)
    linkmeter_report(NVML out "there is no CUDA toolkit, and no nvml.h elsewhere")
else()
    file(TOUCH ${nvml_marker})
    set(advice "  nvml.h was not found. Without it linkmeter has NO TELEMETRY from NVIDIA GPUs: it cannot
  read their link state, clocks or error counts, or detect other processes on them. To get it:
    - put micromamba, mamba or conda on PATH and run make again, or
    - install NVIDIA's cuda-nvml-dev package for this toolkit, or
    - name its directory: make CMAKE_ARGS=-DNVML_INCLUDE_DIR=/path/to/include
  To build without it: make NVML=OFF, or cmake -DLINKMETER_NVML=OFF
")
    if(NOT LINKMETER_NVML STREQUAL AUTO)
        message(FATAL_ERROR "${advice}")
    endif()
    linkmeter_report(NVML out "nvml.h was not found: see the warning below")
    linkmeter_warn("${advice}")
endif()

set(LINKMETER_ROCM_SMI AUTO CACHE STRING "Build ROCm SMI telemetry: AUTO, ON (or fail) or OFF")
find_path(ROCM_SMI_INCLUDE_DIR rocm_smi/rocm_smi.h
    HINTS ${ROCM_ROOT} ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include)
if(NOT LINKMETER_ROCM_SMI)
    set(ROCM_SMI_INCLUDE_DIR "")
    linkmeter_report("ROCm SMI" out "LINKMETER_ROCM_SMI is OFF")
elseif(ROCM_SMI_INCLUDE_DIR)
    linkmeter_report("ROCm SMI" in "${ROCM_SMI_INCLUDE_DIR}/rocm_smi/rocm_smi.h")
else()
    linkmeter_report_missing("ROCm SMI" LINKMETER_ROCM_SMI "rocm_smi/rocm_smi.h was not found")
    if(LINKMETER_HAVE_HIP)
        linkmeter_warn("  rocm_smi.h was not found. Without it linkmeter has NO TELEMETRY from AMD GPUs.
  Install ROCm's rocm-smi-lib or Debian's librocm-smi-dev, and run make again.
")
    endif()
endif()
