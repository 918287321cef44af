# One build as a tarball, a .deb and an RPM. `make package` makes that build with an old glibc and
# its own libraries, so the packages need nothing else.
set(CPACK_GENERATOR TGZ DEB RPM)
set(CPACK_PACKAGE_FILE_NAME linkmeter-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Bandwidth, latency and GPU health checks for compute nodes")
set(CPACK_PACKAGE_DESCRIPTION "linkmeter maps a node's sockets, memory, GPUs and links, measures
each data path, compares it with its theoretical peak, and identifies faulty components.")
set(CPACK_PACKAGE_VENDOR linkmeter)
set(CPACK_PACKAGE_CONTACT "The linkmeter project")
set(CPACK_STRIP_FILES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/PackageKind.cmake)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")

# Automatic dependencies would include ROCm and MPI, which most nodes lack.
set(CPACK_RPM_PACKAGE_AUTOREQPROV OFF)
set(CPACK_RPM_PACKAGE_REQUIRES "glibc >= 2.28")
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/share/man /usr/share/man/man1
    /usr/share/bash-completion /usr/share/bash-completion/completions)
# Other packages bundle the same libraries, so their build-id links would conflict.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none")
set(CPACK_RPM_COMPRESSION_TYPE gzip)
set(CPACK_PACKAGE_RELOCATABLE OFF)
include(CPack)
