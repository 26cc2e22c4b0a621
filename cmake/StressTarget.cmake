# `cmake --build --preset tsan --target run-stress` runs the stress programs with that preset's
# sanitizer options.
set(RECONQ_STRESS_SECONDS 10 CACHE STRING "How long the run-stress target runs each program")
add_custom_target(run-stress
  COMMAND reconq-stress --seconds ${RECONQ_STRESS_SECONDS}
  COMMAND reconq-stress-tiny --seconds ${RECONQ_STRESS_SECONDS}
  USES_TERMINAL VERBATIM)
