file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(linkmeter-mpi ${sources})
linkmeter_group_sources(linkmeter-mpi)
target_link_libraries(linkmeter-mpi PRIVATE linkmeter_backend MPI::MPI_CXX)
