# shellcheck shell=bash
# shellcheck source=scripts/stress_checks/explore.sh
source scripts/stress_checks/explore.sh

build_freeze() { build_explore; }

run_freeze() { explore_parts freeze; }
