# Run by CPack on the installed files, before it packs them.
include(${CMAKE_CURRENT_LIST_DIR}/unit.cmake)
set(source ${CMAKE_CURRENT_LIST_DIR}/..)
set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
set(doc ${prefix}/share/doc/glim)

function(run)
    execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(follow_debian_policy)
    point_unit_at(${prefix} ${CPACK_PACKAGING_INSTALL_PREFIX}/bin/glim)
    file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)
    file(RENAME ${doc}/LICENSE ${doc}/copyright)
    string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
    file(WRITE ${doc}/changelog "glim (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
         "  * Release ${CPACK_PACKAGE_VERSION}.\n\n -- ${CPACK_PACKAGE_CONTACT}  ${date}\n")
    file(GLOB pages ${prefix}/share/man/man1/*.1)
    run(gzip -9 --no-name ${doc}/changelog ${pages})
    file(CREATE_LINK kubectl-glim.1.gz ${prefix}/share/man/man1/kubectl_complete-glim.1.gz SYMBOLIC)
endfunction()

function(make_self_contained)
    point_unit_at(${prefix} glim) # it may be unpacked anywhere, and systemd searches the usual places
    run(install -m 755 ${CPACK_GLIM_BUILD}/glim-self-contained ${prefix}/bin/glim)
    run(${source}/packaging/bundle.sh ${prefix}/lib/glim ${doc}/bundled ${CPACK_GLIM_BUILD}/glim)
    run(${prefix}/bin/glim --version)
endfunction()

if(NOT EXISTS ${prefix}/bin/glim)
    return() # a package of the source
elseif(CPACK_GENERATOR STREQUAL DEB)
    follow_debian_policy()
else()
    make_self_contained()
endif()
run(chmod -R go=u,go-w ${CPACK_TEMPORARY_DIRECTORY}) # whatever the umask
