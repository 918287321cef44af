# Sets LINKMETER_HAVE_CUDA, and with it enables the CUDA language.
set(LINKMETER_CUDA AUTO CACHE STRING "Build the CUDA module: AUTO, ON (or fail) or OFF")
if(NOT LINKMETER_CUDA)
    linkmeter_report("CUDA module" out "LINKMETER_CUDA is OFF")
    return()
endif()

find_program(CMAKE_CUDA_COMPILER nvcc
    HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NOT CMAKE_CUDA_COMPILER)
    linkmeter_report_missing("CUDA module" LINKMETER_CUDA
        "no nvcc is in CUDA_HOME, CUDA_PATH, PATH or /usr/local/cuda")
    return()
endif()

# By default, nvcc takes the first g++ on PATH, which may be too old for C++20.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER} CACHE FILEPATH "nvcc's host compiler")
endif()

# Machine code for each major architecture, and PTX for future ones.
set(CMAKE_CUDA_ARCHITECTURES all-major CACHE STRING "NVIDIA architectures to compile for")
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
    linkmeter_report_missing("CUDA module" LINKMETER_CUDA
        "${CMAKE_CUDA_COMPILER} is ${CMAKE_CUDA_COMPILER_VERSION}, and C++20 needs CUDA 12")
    return()
endif()
find_package(CUDAToolkit REQUIRED)

# CMake before 3.25.2 does not know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)

set(LINKMETER_HAVE_CUDA TRUE)
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
linkmeter_report("CUDA module" in
    "${CMAKE_CUDA_COMPILER} ${CMAKE_CUDA_COMPILER_VERSION}, for ${architectures}")
