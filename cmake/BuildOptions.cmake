if(RECONQ_SANITIZE)
  add_compile_options(-fsanitize=${RECONQ_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${RECONQ_SANITIZE})
endif()

# The language level and warnings of reconq's own targets. No warning flag reaches users.
function(reconq_own_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion
    # For the 16-byte compare-and-swap, which only the very first x86-64 processors lack.
    $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-mcx16>
    # g++ warns that TSan does not model moodycamel's fences; tsan.supp covers them.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>
    $<$<BOOL:${RECONQ_WERROR}>:-Werror>)
endfunction()

# Compiles a target's sources as one translation unit, so their private names must differ. Most of
# the time for a file goes on headers and templates, and this spends it once.
function(reconq_unity_build target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${RECONQ_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)
  # g++ takes each included source for a header that others may include too.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()
