# What `cmake --install` and `cpack` deliver. Nothing installed names the prefix, so it can be chosen
# at install time, and the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

get_directory_property(programs CAIRN_PROGRAMS)
install(TARGETS ${programs})

# The manual pages come from running the programs, which a cross-build cannot do.
if(NOT CMAKE_CROSSCOMPILING)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/man)
  foreach(program ${programs})
    set(page ${PROJECT_BINARY_DIR}/man/${program}.1)
    set(generator ${PROJECT_SOURCE_DIR}/packaging/make-man-page)
    add_custom_command(OUTPUT ${page} COMMAND ${generator} $<TARGET_FILE:${program}> ${page}
                       DEPENDS ${program} ${generator} ${generator}.awk VERBATIM)
    list(APPEND pages ${page})
  endforeach()
  add_custom_target(man_pages ALL DEPENDS ${pages})
  install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

install(FILES packaging/cairn.conf packaging/cairn-group.conf packaging/sentinel.conf
              packaging/cairn-alerts.yml packaging/nutcracker.yml
        DESTINATION ${CMAKE_INSTALL_DATADIR}/cairn)
install(FILES packaging/cairn.service DESTINATION lib/systemd/system)
install(DIRECTORY docs/ TYPE DOC)
install(FILES CHANGELOG.md TYPE DOC)

install(TARGETS cairn cairn_static EXPORT cairn INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/cairn.h TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cairn)
install(EXPORT cairn NAMESPACE cairn:: FILE cairnConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(cairnConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cairnConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN CAIRN_LIBRARY_FLAGS " " pc_private_libraries)
configure_file(packaging/cairn.pc.in cairn.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cairn.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The cairn project")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A server that keeps every acknowledged write, its recovery tools, and libcairn.")
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "redis-tools, nutcracker")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA packaging/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
