cmake_minimum_required(VERSION 3.20)
project(glim VERSION 0.1.0 LANGUAGES C ASM)

option(GLIM_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(GLIM_FUZZ "With clang and GLIM_SANITIZE: build the fuzzers" OFF)
set(GLIM_TESTS AUTO CACHE STRING "Build the unit tests, and fail on warnings: ON, OFF, or AUTO if cmocka is there")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libbpf>=1.1 libdw libelf liblzma libzstd libmicrohttpd)
find_library(ZYDIS Zydis REQUIRED)
find_library(DEFLATE deflate REQUIRED)
find_library(IBERTY iberty REQUIRED)
find_program(CLANG NAMES clang REQUIRED)
find_program(LLVM_STRIP NAMES llvm-strip REQUIRED)
if(GLIM_TESTS STREQUAL AUTO)
    pkg_check_modules(CMOCKA QUIET cmocka)
    set(GLIM_TESTS "${CMOCKA_FOUND}")
endif()

add_compile_definitions(_GNU_SOURCE GLIM_VERSION="${PROJECT_VERSION}")
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wstrict-prototypes;-Wmissing-prototypes;-Wvla>")
if(GLIM_TESTS)
    add_compile_options($<$<COMPILE_LANGUAGE:C>:-Werror>)
endif()
if(GLIM_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -Og -g1)
    add_link_options(-fsanitize=address,undefined)
else()
    add_compile_options(-fstack-protector-strong)
    add_link_options(-Wl,-z,relro,-z,now,--as-needed)
endif()
if(GLIM_FUZZ)
    add_compile_options("$<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link;-Wno-missing-field-initializers>")
endif()

# The BPF programs, which object.S embeds. They need only the compiler's own headers and the kernel's UAPI.
foreach(source src/engine/bpf/machine.bpf.c src/engine/bpf/syscalls/syscalls.bpf.c)
    get_filename_component(name ${source} NAME_WE)
    set(object ${CMAKE_BINARY_DIR}/${name}.bpf.o)
    add_custom_command(
        OUTPUT ${object}.gz
        BYPRODUCTS ${object}
        COMMAND ${CLANG} -target bpf -mcpu=v3 -std=gnu11 -ffreestanding -O2 -g -Wall -Werror
                -fdebug-prefix-map=${CMAKE_SOURCE_DIR}=. -I${CMAKE_SOURCE_DIR}/src
                -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -MD -MF ${object}.d -MT ${object}.gz
                -c ${CMAKE_SOURCE_DIR}/${source} -o ${object}
        COMMAND ${LLVM_STRIP} --strip-debug ${object} # BTF stays
        COMMAND ${CMAKE_COMMAND} -DFILE=${object} -P ${CMAKE_SOURCE_DIR}/cmake/gzip.cmake
        DEPENDS ${source}
        DEPFILE ${object}.d
        VERBATIM)
    list(APPEND BPF_OBJECTS ${object}.gz)
endforeach()
set_source_files_properties(src/engine/bpf/object.S PROPERTIES
    OBJECT_DEPENDS "${BPF_OBJECTS}" INCLUDE_DIRECTORIES ${CMAKE_BINARY_DIR})

include(cmake/uapi_lists.cmake)

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER SOURCES EXCLUDE REGEX "\\.bpf\\.c$|/cli/main\\.c$")
add_library(core STATIC ${SOURCES} src/engine/bpf/object.S)
target_include_directories(core PUBLIC src PRIVATE ${UAPI_LISTS})
target_link_libraries(core PUBLIC PkgConfig::LIBRARIES ${ZYDIS} ${DEFLATE} ${IBERTY} ${CMAKE_DL_LIBS} Threads::Threads m)

include(cmake/page.cmake)

add_executable(glim src/cli/main.c)
# From an archive, the linker would take either of two functions with one name, and say nothing.
target_link_libraries(glim -Wl,--whole-archive core -Wl,--no-whole-archive)
file(CREATE_LINK glim ${CMAKE_BINARY_DIR}/kubectl-glim SYMBOLIC)
if(NOT GLIM_SANITIZE)
    include(cmake/small.cmake)
    include(cmake/install.cmake)
    include(cmake/packages.cmake)
endif()

add_executable(glim-floor bench/floor.c)
target_link_libraries(glim-floor core)

if(GLIM_TESTS)
    enable_testing()
    pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
    file(GLOB UNIT_TESTS CONFIGURE_DEPENDS tests/unit/test_*.c)
    foreach(source ${UNIT_TESTS})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_compile_options(${name} PRIVATE -g -O2 -fomit-frame-pointer)
        target_link_libraries(${name} core PkgConfig::CMOCKA)
        set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY unit)
        add_test(NAME ${name} COMMAND ${name})
    endforeach()

    # Every build compiles the fuzzers, so that they keep up with the code.
    file(GLOB FUZZERS CONFIGURE_DEPENDS tests/fuzz/*.c)
    foreach(source ${FUZZERS})
        get_filename_component(name ${source} NAME_WE)
        if(GLIM_FUZZ)
            add_executable(fuzz_${name} ${source})
            target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
        else()
            add_library(fuzz_${name} OBJECT ${source})
        endif()
        target_link_libraries(fuzz_${name} core)
    endforeach()
endif()
