# What `cmake --install` installs, and the making of the man pages and completions.
include(GNUInstallDirs)

file(GLOB describe_sources CONFIGURE_DEPENDS packaging/describe/*.c)
add_executable(glim-describe ${describe_sources})
target_link_libraries(glim-describe core)
target_link_options(glim-describe PRIVATE -s) # it links in half the time

set(described ${CMAKE_BINARY_DIR}/described)
set(completion ${CMAKE_SOURCE_DIR}/packaging/completion)
file(GLOB completion_parts ${completion}/*)
add_custom_command(
    OUTPUT ${described}/kubectl_complete-glim
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${described}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${described}/man1
    COMMAND glim-describe ${described}
    COMMAND ${CMAKE_COMMAND} -E cat ${described}/glim.table ${completion}/candidates.sh ${completion}/glim.sh
            > ${described}/glim.bash
    COMMAND ${CMAKE_COMMAND} -E cat ${described}/kubectl-glim.table ${completion}/candidates.sh
            ${completion}/kubectl_complete.sh > ${described}/kubectl_complete-glim
    DEPENDS glim-describe ${completion_parts}
    COMMENT "Writing the man pages and completions"
    VERBATIM)
add_custom_target(described ALL DEPENDS ${described}/kubectl_complete-glim)

install(TARGETS glim)
install(FILES ${CMAKE_BINARY_DIR}/kubectl-glim TYPE BIN)
install(PROGRAMS ${described}/kubectl_complete-glim TYPE BIN)
install(DIRECTORY ${described}/man1 TYPE MAN)

set(data ${CMAKE_INSTALL_DATADIR})
install(FILES ${described}/glim.bash DESTINATION ${data}/bash-completion/completions RENAME glim)
install(FILES ${completion}/kubectl-glim.sh DESTINATION ${data}/bash-completion/completions RENAME kubectl-glim)
install(FILES ${described}/_glim ${completion}/_kubectl-glim DESTINATION ${data}/zsh/site-functions)
install(FILES ${described}/glim.fish ${completion}/kubectl-glim.fish DESTINATION ${data}/fish/vendor_completions.d)

install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# systemd looks in lib/, whatever the libraries' folder is called. The prefix is known only when installing.
install(FILES packaging/glim-flight@.service DESTINATION lib/systemd/system)
install(CODE "
    include([[${CMAKE_CURRENT_LIST_DIR}/unit.cmake]])
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
    get_filename_component(glim [[${CMAKE_INSTALL_BINDIR}/glim]] ABSOLUTE BASE_DIR \"\${prefix}\")
    point_unit_at(\"\$ENV{DESTDIR}\${prefix}\" \"\${glim}\")")
