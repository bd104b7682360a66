# Link options that make the executable smaller. SMALL holds those that work here.
include(CheckCSourceRuns)
include(CMakePushCheckState)

# A linker may offer packed relocations where the C library cannot load them.
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LINK_OPTIONS -Wl,--fatal-warnings,-z,pack-relative-relocs)
check_c_source_runs("int zero, *volatile pointer = &zero; int main(void) { return *pointer; }" HAVE_PACKED_RELOCATIONS)
cmake_pop_check_state()

set(SMALL -Wl,--gc-sections)
if(HAVE_PACKED_RELOCATIONS)
    list(APPEND SMALL -Wl,-z,pack-relative-relocs)
endif()
target_link_options(glim PRIVATE ${SMALL})
