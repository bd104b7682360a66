# CPack's .deb and tarball. Both start from what is installed, and finish_package.cmake makes them differ.

# The tarball's glim. It names no loader, and starts the one beside it: see packaging/bootstrap.c.
include(CheckLinkerFlag)
check_linker_flag(C -Wl,--no-dynamic-linker HAVE_NO_DYNAMIC_LINKER)
if(HAVE_NO_DYNAMIC_LINKER)
    add_executable(glim-self-contained src/cli/main.c packaging/bootstrap.c)
    set_source_files_properties(packaging/bootstrap.c PROPERTIES COMPILE_OPTIONS "-ffreestanding;-fno-stack-protector")
    target_link_libraries(glim-self-contained core)
    # Unlike a RUNPATH, an RPATH also holds for the libraries' own libraries.
    target_link_options(glim-self-contained PRIVATE ${SMALL} -s -Wl,--no-dynamic-linker,--entry=bootstrap
                        -Wl,--disable-new-dtags)
    set_target_properties(glim-self-contained PROPERTIES INSTALL_RPATH $ORIGIN/../lib/glim BUILD_WITH_INSTALL_RPATH ON)
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME glim-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The glim authors <glim@example.org>" CACHE STRING "The maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "debugger for Go, C, C++ and Rust programs in production")
set(CPACK_PACKAGE_DESCRIPTION
"glim shows the calls of a running program in the words of its source:
arguments, results, locals and latency. It works through eBPF, and does not
stop, rebuild or change the program. It also traces system calls, profiles,
and runs bpftrace's scripts. Its kubectl plugin does the same for pods.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/finish_package.cmake)
set(CPACK_GLIM_BUILD ${CMAKE_BINARY_DIR})
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "^${CMAKE_SOURCE_DIR}/build[^/]*/")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, kubernetes-client")
# dpkg-shlibdeps goes by symbols, and misses these.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libbpf1 (>= 1:1.1)")
if(HAVE_PACKED_RELOCATIONS)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libc6 (>= 2.36)")
endif()
include(CPack)
