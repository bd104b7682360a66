# The page: web/ joined into one document and compressed, for src/view/web/page_data.S to embed.
# Included, this file adds the build step. The step runs it as a script, with WEB and PAGE set.

if(NOT CMAKE_SCRIPT_MODE_FILE)
    set(page ${CMAKE_BINARY_DIR}/page.html)
    file(GLOB_RECURSE parts CONFIGURE_DEPENDS web/*.html web/*.css web/*.js)
    add_custom_command(
        OUTPUT ${page} ${page}.gz
        COMMAND ${CMAKE_COMMAND} -DWEB=${CMAKE_SOURCE_DIR}/web -DPAGE=${page} -P ${CMAKE_CURRENT_LIST_FILE}
        DEPENDS ${parts} ${CMAKE_CURRENT_LIST_FILE}
        VERBATIM)
    set_source_files_properties(src/view/web/page_data.S PROPERTIES
        OBJECT_DEPENDS ${page}.gz INCLUDE_DIRECTORIES ${CMAKE_BINARY_DIR})
    target_sources(core PRIVATE src/view/web/page_data.S)
    return()
endif()

cmake_minimum_required(VERSION 3.20)

# The files that follow `result`, end to end, without indentation and /** comments */.
function(join result)
    set(joined "\n")
    foreach(path ${ARGN})
        file(READ ${path} text)
        string(APPEND joined "${text}")
    endforeach()
    string(REGEX REPLACE "/\\*\\*[^*]*\\*+([^/*][^*]*\\*+)*/" "" joined "${joined}")
    string(REGEX REPLACE "\n[ \n]+" "\n" joined "${joined}")
    set(${result} "${joined}" PARENT_SCOPE)
endfunction()

# The SHA-256 of a text in Base64, which is how a Content-Security-Policy names what may run.
function(policy_hash result text)
    set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
    string(SHA256 hex "${text}")
    foreach(index RANGE 42)
        math(EXPR start "${index} / 2 * 3")
        string(SUBSTRING "${hex}00" ${start} 3 two_digits)
        math(EXPR value "(0x${two_digits} >> (6 - ${index} % 2 * 6)) & 63")
        string(SUBSTRING ${digits} ${value} 1 digit)
        string(APPEND hash ${digit})
    endforeach()
    set(${result} "sha256-${hash}=" PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE styles ${WEB}/*.css)
join(STYLE ${styles})
policy_hash(STYLE_HASH "${STYLE}")

# The modules become one, so their top-level names must differ. Only main.js does anything as it loads.
file(GLOB_RECURSE modules ${WEB}/*/*.js)
join(SCRIPT ${modules} ${WEB}/main.js)
string(REGEX REPLACE "\nimport [^;]*;" "" SCRIPT "${SCRIPT}")
string(REPLACE "\nexport " "\n" SCRIPT "${SCRIPT}")
policy_hash(SCRIPT_HASH "${SCRIPT}")

join(document ${WEB}/index.html)
string(STRIP "${document}" document)
string(CONFIGURE "${document}" document @ONLY)
file(WRITE ${PAGE} "${document}\n")
set(FILE ${PAGE})
include(${CMAKE_CURRENT_LIST_DIR}/gzip.cmake)
