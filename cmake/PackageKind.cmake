# CPack reads this for each package format. A .deb or an RPM knows where it will be installed.
if(CPACK_GENERATOR MATCHES "DEB|RPM")
    set(CPACK_SET_DESTDIR ON)
    set(CPACK_INSTALL_PREFIX /usr)
endif()
